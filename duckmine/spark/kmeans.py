"""k-means on Spark: each pass adds up the clusters' sums of every block."""

import operator
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from pyspark import RDD

from duckmine.compute.arrays import Array
from duckmine.compute.workers import Workers
from duckmine.features.distance import squared_lengths
from duckmine.features.encoder import Encoder
from duckmine.models.clusters.assigning import Assignment, ClusterSums, summing_unit
from duckmine.models.clusters.kmeans import segments_of
from duckmine.models.clusters.population import Population
from duckmine.models.contract import Brief, Predictor
from duckmine.spark.cases import SpreadCases

Found = TypeVar("Found")


def learn(cases: SpreadCases, brief: Brief) -> Predictor:
    return segments_of(_SpreadPopulation(cases, brief), brief)


class _SpreadPopulation(Population):
    _cases: SpreadCases

    def assignment(self) -> ClusterSums:
        space, encoder = self.space, Encoder(self.space.features)
        points = self._cases.converted(lambda block: space.points(encoder.encode(block.rows.inputs), np.float32))
        longest = points.map(lambda each: float(squared_lengths(each).max())).treeReduce(max)
        return _SpreadSums(points, summing_unit(longest, len(self)))


class _SpreadSums(ClusterSums):
    def __init__(self, points: RDD[Array], unit: float) -> None:
        super().__init__(unit)
        self._points = points

    def move_to(self, centres: Array, activity: str = "") -> None:
        self.centres = centres
        self.totals = self._pass(operator.attrgetter("totals"), operator.add)

    def farthest(self) -> tuple[float, tuple[float, ...]]:
        return self._pass(Assignment.farthest, max)

    def _pass(self, read: Callable[[Assignment], Found], merge: Callable[[Found, Found], Found]) -> Found:
        centres, unit = self.centres, self.unit

        def assign(points: Array) -> Found:
            found = Assignment(points, Workers(), unit)
            found.move_to(centres)
            return read(found)

        return self._points.map(assign).treeReduce(merge)
