"""The training rows as points, which every way of clustering starts from."""

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.errors import Error
from duckmine.features.cases import columns_of
from duckmine.features.distance import Space
from duckmine.features.encoder import Encoder
from duckmine.features.source import Batch, CaseSource
from duckmine.models.clusters.assigning import Assignment, ClusterSums
from duckmine.models.contract import Brief, Training


class Population:
    """Wherever the rows lie."""

    def __init__(self, cases: CaseSource, brief: Brief) -> None:
        self.space = Space.learn(brief.schema.features, cases, brief.options, brief.workers, brief.notes)
        self._cases, self._workers = cases, brief.workers

    def __len__(self) -> int:
        return len(self._cases)

    def sample(self, rows: int) -> Array:
        """The float32 points of the first cases."""
        return self.space.points(self._cases.first(rows).matrix(self.space.features, self._workers), np.float32)

    def assignment(self) -> ClusterSums:
        """Of all the points."""
        raise NotImplementedError

    def most_clusters(self, wanted: int) -> int:
        """`wanted`, or the number of distinct rows if that is less."""
        if len(distinct(self.sample(4 * wanted + 100))[0]) >= wanted:
            return wanted
        space, encoder = self.space, Encoder(self.space.features)

        def enough(*points: Array) -> Array:
            return distinct(np.concatenate(points))[0][:wanted]

        def of_batch(batch: Batch) -> Array:
            return enough(space.points(encoder.encode(batch.inputs), np.float32))

        return len(self._cases.fold(columns_of(space.features), of_batch, enough, self._workers))

    def check_clusters(self, parameter: str, wanted: int) -> None:
        if (most := self.most_clusters(wanted)) < wanted:
            raise Error(
                f"{parameter} asks for {wanted:,} clusters, but source has only {most:,} distinct row(s); "
                f"ask for at most {most:,}."
            )


class GatheredPopulation(Population):
    """`points` lie in the order of arrival. Whatever an order could change must use `sample` or `order`."""

    def __init__(self, training: Training) -> None:
        super().__init__(training.cases, training)
        self.points, self.order = self.space.points_as_stored(training.cases, training.workers), training.cases.order

    def sample(self, rows: int) -> Array:
        return self.points[self.order[:rows]]

    def assignment(self) -> Assignment:
        return Assignment(self.points, self._workers)


def distinct(points: Array) -> tuple[Array, Array]:
    """The different points, in an order of their own, and the place of each point among them."""
    rows = (points + 0.0).view(f"V{points.shape[1] * points.itemsize}")[:, 0]  # Adding 0 turns -0 into 0.
    _, first, places = np.unique(rows, return_index=True, return_inverse=True)
    return points[first], places


def weighted_means(points: Array, sizes: Array, labels: Array) -> Array:
    sums = np.zeros((labels.max() + 1, points.shape[1]))
    np.add.at(sums, labels, points * sizes[:, None])
    return sums / np.bincount(labels, sizes)[:, None]
