"""Hierarchical clustering: a tree of merges over the rows, or over summaries of them, cut into k clusters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.models.clusters import kmeans, linking
from duckmine.models.clusters.assigning import Assignment
from duckmine.models.clusters.choosing import Clustering, usable_k
from duckmine.models.clusters.population import GatheredPopulation, distinct, weighted_means
from duckmine.models.clusters.segments import Segments, largest_first, numbered
from duckmine.models.contract import Decide, Part, Schema, Training

MOST_EXACT_ROWS, SUMMARIES = 5000, 1000
_SUMMARY_SAMPLE, _SUMMARY_ITERATIONS = 50_000, 8
# SciPy knows no weights, so summaries are repeated in proportion to their sizes, to about this many.
_COPIES = 3000


class _Tree:
    def __init__(self, population: GatheredPopulation, training: Training, least_leaves: int) -> None:
        linkage = training.options["linkage"]
        if len(population) <= MOST_EXACT_ROWS:
            leaves, self.leaf_of = distinct(population.sample(len(population)))
            self.leaves = leaves.astype(np.float64)
            copies = self.sizes = np.bincount(self.leaf_of)
        else:
            count = population.most_clusters(max(SUMMARIES, least_leaves))
            self.leaves, self.sizes, self.leaf_of = _summaries(population, training, count)
            copies = np.maximum(1, np.round(self.sizes * _COPIES / len(population))).astype(np.int64)
            training.notes.append(
                f"With more than {MOST_EXACT_ROWS:,} rows, k-means first gathered them into {count:,} small groups, "
                "which the hierarchy joins."
            )
        if linkage == "divisive":
            self.merges, self.heights = linking.divide(self.leaves, self.sizes, training.workers)
        else:
            self.merges, self.heights = linking.agglomerate(self.leaves, self.sizes, copies, linkage)

    def owners(self, k: int) -> Array:
        """Each leaf's cluster once the last k - 1 merges are undone."""
        count = len(self.leaves)
        tops = np.arange(2 * count - 1)
        for step in range(count - k - 1, -1, -1):
            tops[self.merges[step]] = tops[count + step]
        owners = np.unique(tops[:count], return_inverse=True)[1]
        order = largest_first(weighted_means(self.leaves, self.sizes, owners), np.bincount(owners, self.sizes))
        return np.argsort(order)[owners]

    def cut(self, k: int) -> Clustering:
        owners = self.owners(k)
        sizes = np.bincount(owners, self.sizes).astype(np.int64)
        return Clustering(weighted_means(self.leaves, self.sizes, owners), sizes, owners[self.leaf_of])


def _summaries(population: GatheredPopulation, training: Training, count: int) -> tuple[Array, Array, Array]:
    sample = population.sample(_SUMMARY_SAMPLE)
    start, read = sample[:0], 0
    while len(start) < count and read < len(population):
        training.workers.checkpoint()
        end = (read // _SUMMARY_SAMPLE + 1) * _SUMMARY_SAMPLE if read else min(2 * count, _SUMMARY_SAMPLE)
        rows, read = np.concatenate([start, population.points[population.order[read:end]]]), end
        start = rows[np.sort(np.unique(distinct(rows)[1], return_index=True)[1])[:count]]
    start = start.astype(np.float64)
    if read <= _SUMMARY_SAMPLE:
        trial = Assignment(sample, training.workers)
        kmeans.iterate(trial, start, _SUMMARY_ITERATIONS, 0.0)
        start = trial.centres
    found = population.assignment()
    kmeans.iterate(found, start, 0, 0.0)
    return found.centres, found.sizes, found.labels[population.order]


def clusterer(population: GatheredPopulation, training: Training, most: int) -> Callable[[int], Clustering]:
    return _Tree(population, training, most).cut


def learn(training: Training) -> "Hierarchy":
    population, k = GatheredPopulation(training), training.options["k"]
    population.check_clusters("k", k or 1)
    tree = _Tree(population, training, k or 1)
    k = k or usable_k(population, tree.cut, training.notes)
    centres, sizes, _ = tree.cut(k)
    state = {
        "space": population.space.stored,
        "centres": centres,
        "sizes": sizes,
        "prototypes": tree.leaves,
        "owners": tree.owners(k),
        "leaf_sizes": tree.sizes,
        "merges": tree.merges,
        "heights": tree.heights,
    }
    return Hierarchy(numbered(training.schema, k), state)


class Hierarchy(Segments):
    def __init__(self, schema: Schema, state: dict[str, Any]) -> None:
        super().__init__(schema, state)
        count, merges = len(state["owners"]), state["merges"]
        if (
            merges.shape != (count - 1, 2)
            or (len(state["heights"]), len(state["leaf_sizes"])) != (count - 1, count)
            or ((merges < 0) | (merges >= count + np.arange(count - 1)[:, None])).any()
        ):
            raise ValueError("its merges make no tree")

    def describe(self, decide: Decide) -> list[Part]:
        """After the clusters, the merges from the last to the first."""
        sizes, clusters = self.state["leaf_sizes"].tolist(), [[owner] for owner in self.state["owners"].tolist()]
        merges = []
        for step, (left, right) in enumerate(self.state["merges"].tolist()):
            sizes.append(sizes[left] + sizes[right])
            clusters.append(sorted({*clusters[left], *clusters[right]}))
            if len(clusters[-1]) == 1:
                inside = clusters[-1][0]
                words = f"within cluster {inside + 1}: {sizes[left]:,} and {sizes[right]:,} row(s)"
            else:
                inside, sides = np.nan, sorted([clusters[left], clusters[right]])
                words = " with ".join("cluster " + "+".join(str(each + 1) for each in side) for side in sides)
            merges.append(Part("merge", step + 1, words, inside, sizes[-1], value=self.state["heights"][step]))
        return super().describe(decide) + merges[::-1]


restore = Hierarchy
