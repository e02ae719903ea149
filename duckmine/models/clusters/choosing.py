"""How good a clustering is, and which number of clusters to take."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, to_doubles, to_struct
from duckmine.compute.workers import Workers
from duckmine.features.distance import squared_distances, squared_errors, squared_lengths
from duckmine.models import methods
from duckmine.models.clusters.population import GatheredPopulation, Population
from duckmine.models.clusters.segments import Segments
from duckmine.models.contract import Training
from duckmine.models.fitted import Fitted
from duckmine.models.metrics import Metric
from duckmine.models.training import Train, learn_schema

SILHOUETTE_ROWS, _JUDGED_ROWS, _BATCH_ROWS = 2000, 100_000, 8192
_MOST_CHOSEN = 10
# A cluster with a smaller share of the rows holds outliers: it is no segment, and it costs a tenth of the score.
_LEAST_SHARE, _OUTLIER_COST = 0.02, 0.9
# Halving scores best on almost any shapeless cloud. It is taken only if it is this clear, or this far ahead.
_CLEAR_HALVES, _HALVES_LEAD = 0.55, 1.5


class Clustering(NamedTuple):
    centres: Array
    sizes: Array
    labels: Array
    """Of the first cases, in their order."""


class Silhouette:
    """Measured on the first SILHOUETTE_ROWS of some points in random order."""

    def __init__(self, points: Array) -> None:
        sample = points[:SILHOUETTE_ROWS]
        self._distances = np.sqrt(squared_distances(sample, sample))

    def __call__(self, labels: Array, counted: Array | None = None) -> float:
        """`counted` tells for each cluster whether to include its rows. NaN with fewer than two clusters."""
        labels = labels[: len(self._distances)]
        kept = np.arange(len(labels)) if counted is None else np.flatnonzero(counted[labels])
        _, own, sizes = np.unique(labels[kept], return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            return np.nan
        totals = np.array([self._distances[kept[own == each]].sum(axis=0)[kept] for each in range(len(sizes))])
        cells = own, np.arange(len(own))
        inside = totals[cells] / np.maximum(sizes[own] - 1, 1)
        totals[cells] = np.inf
        outside = (totals / sizes[:, None]).min(axis=0)
        return float(np.mean((sizes[own] > 1) * (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)))


def usable_k(population: Population, cluster: Callable[[int], Clustering], notes: list[str]) -> int:
    """The number of clusters whose segments, outliers aside, have the best silhouette."""
    most = population.most_clusters(min(_MOST_CHOSEN, max(2, len(population) // 2)))
    silhouette = Silhouette(population.sample(SILHOUETTE_ROWS))
    halves: list[tuple[float, int]] = []
    finer: list[tuple[float, int]] = []
    for k in range(2, most + 1):
        _, sizes, labels = cluster(k)
        segments = sizes >= _LEAST_SHARE * sizes.sum()
        if not np.isnan(score := silhouette(labels, segments)):
            (halves if segments.sum() == 2 else finer).append((score * _OUTLIER_COST ** (~segments).sum(), -k))
    if halves and finer and max(halves)[0] < min(_CLEAR_HALVES, _HALVES_LEAD * max(finer)[0]):
        halves = []
    if not halves + finer:
        notes.append(
            f"No k up to {_MOST_CHOSEN} gives two segments of a usable size; set k, or try another scale or method."
        )
        return min(2, most)
    k = -max(halves + finer)[1]
    notes.append(f"Chose k = {k} among 2 to {most}, for distinct segments of a usable size; choose_k compares them.")
    return k


def evaluate(model: Fitted, matrix: Array, workers: Workers) -> list[Metric]:
    """The baseline is one cluster, around the average training row."""
    segments = model.predictor
    assert isinstance(segments, Segments)

    def measure(first: int) -> tuple[float, float]:
        rows = matrix[first : first + _BATCH_ROWS]
        own = np.square(segments.distances(rows, segments.choices(rows, model.decide)))
        return own.sum(), squared_lengths(segments.space.points(rows) - segments.middle).sum()

    inertia, total = np.sum(workers.map(measure, range(0, len(matrix), _BATCH_ROWS)), axis=0)
    sample = matrix[:SILHOUETTE_ROWS]
    silhouette = Silhouette(segments.space.points(sample))(segments.choices(sample, model.decide))
    return [Metric("inertia", inertia, total), Metric("silhouette", silhouette, 0.0)]


class ChooseK(Train):
    def compute(self, workers: Workers) -> pa.Array:
        plan, cases = self.options, self.examples("source", []).cases
        schema = learn_schema(plan, cases, [], workers, plan["notes"])
        training = Training(plan["options"], schema, workers, [], cases, np.zeros(0))
        population = GatheredPopulation(training)
        population.check_clusters("max_k", plan["max_k"])
        cluster = methods.method(plan["method"]).clusterer(population, training, plan["max_k"])
        sample = population.sample(_JUDGED_ROWS)
        silhouette, rows = Silhouette(sample), []
        for k in range(plan["min_k"], plan["max_k"] + 1):
            centres, sizes, labels = cluster(k)
            within = np.sqrt(squared_errors(sample, centres, labels)).mean()
            between = np.sqrt(squared_distances(centres, centres)).sum() / (k * (k - 1)) if k > 1 else np.nan
            rows.append((k, within, between, silhouette(labels), sizes.min()))
        names = ("k", "within", "between", "silhouette", "smallest_cluster")
        return to_struct(**dict(zip(names, map(to_doubles, np.array(rows).T), strict=True)))
