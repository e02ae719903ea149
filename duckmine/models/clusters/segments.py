"""The predictor of every clustering: a row joins the cluster of its nearest prototype."""

from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import kernel
from duckmine.features.distance import Space, place_points, squared_distances, squared_errors
from duckmine.features.sql_steps import SqlSteps
from duckmine.models.clusters.assigning import Centres, nearest_centres
from duckmine.models.clusters.profiles import Profiles
from duckmine.models.contract import Decide, Part, Predictor, Schema

# Added to squared distances, so that a row on a prototype divides by no zero.
_TINY = 1e-60
_CELLS_AT_ONCE = 2**20


def numbered(schema: Schema, clusters: int) -> Schema:
    return replace(schema, labels=[str(number) for number in range(1, clusters + 1)])


def largest_first(centres: Array, sizes: Array) -> Array:
    """The clusters by size, and those of one size by their centres."""
    return np.lexsort([*centres.T[::-1], -sizes])


@kernel
def _owners_and_doubts(
    matrix: Array, placing: tuple[Array, ...], owners: Array, centres: Array, packed: Array, rounding: np.float32
) -> tuple[Array, Array]:
    """One kernel, since DuckDB's threads lose more in passing the GIL to and fro than each step takes."""
    points = np.empty((len(matrix), centres.shape[1]), np.float32)
    place_points(matrix, placing, points)
    nearest, margins = nearest_centres(points, centres, packed, rounding)
    chosen, unsure, count = np.empty(len(nearest), np.int64), np.empty(len(nearest) + 1, np.int64), 0
    for row in range(len(nearest)):
        chosen[row], unsure[count] = owners[nearest[row]], row
        count += margins[row] <= 0
    return chosen, unsure[:count]


class Segments(Predictor):
    """The prototypes are the centres, unless the state has `prototypes` and the cluster of each in `owners`.

    A row's outputs are its memberships: shares in inverse proportion to its squared distance from each cluster.
    """

    def __init__(self, schema: Schema, state: dict[str, Any]) -> None:
        super().__init__(schema, state)
        self.space = Space(schema.features, state["space"])
        self.centres, self.sizes, count = state["centres"], state["sizes"], len(schema.labels)
        prototypes, owners = state.get("prototypes", self.centres), state.get("owners", np.arange(count))
        if not (
            self.centres.shape == (count, self.space.width)
            and self.sizes.shape == (count,)
            and prototypes.shape == (len(owners), self.space.width)
            and np.array_equal(np.unique(owners), np.arange(count))
            and (np.abs(prototypes) < 1e16).all()
        ):
            raise ValueError("its clusters do not match its columns")
        order = np.argsort(owners, kind="stable")
        self._prototypes, self._owners = prototypes[order].astype(np.float64), owners[order]
        self._firsts = np.searchsorted(self._owners, np.arange(count + 1))
        self._centres = Centres.of(self._prototypes)
        self.middle = np.average(self.centres, axis=0, weights=self.sizes)

    @cached_property
    def profiles(self) -> Profiles:
        return Profiles(self.space, self.centres, self.middle)

    def summary(self) -> str:
        return f"{len(self.sizes):,} cluster(s) of {self.sizes.min():,} to {self.sizes.max():,} rows"

    def outputs(self, matrix: Array) -> Array:
        points, step = self.space.points(matrix), max(1, _CELLS_AT_ONCE // len(self._prototypes))
        closeness = np.empty((len(points), len(self.sizes)))
        for first in range(0, len(points), step):
            squares = squared_distances(points[first : first + step], self._prototypes)
            if len(self._prototypes) > len(self.sizes):
                squares = np.minimum.reduceat(squares, self._firsts[:-1], axis=1)
            closeness[first : first + step] = 1 / (squares + _TINY)
        return closeness / np.einsum("rc->r", closeness)[:, None]

    def choices(self, matrix: Array, decide: Decide) -> Array:
        chosen, unsure = _owners_and_doubts(self.space.bent(matrix), self.space.placing, self._owners, *self._centres)
        if len(unsure):
            chosen[unsure] = decide(self.outputs(matrix[unsure]))
        return chosen

    def distances(self, matrix: Array, chosen: Array) -> Array:
        """From each row to the centre of its cluster."""
        return np.sqrt(squared_errors(self.space.points(matrix), self.centres, chosen))

    def sql(self, steps: SqlSteps) -> list[str]:
        columns, squares = self.space.sql(steps), []
        constants = [list(map(steps.literal, row)) for row in self.space.sql_constants(self._prototypes).tolist()]
        square = partial(self.space.squared_sql, columns, steps=steps)
        for first, end in pairwise(self._firsts):
            points = constants[first:end]
            squares.append(square(points[0]) if len(points) == 1 else steps.least_over(points, square))
        closeness = steps.add(f"1e0 / ({square} + {steps.literal(_TINY)})" for square in squares)
        [total] = steps.add([steps.total(closeness)])
        return [f"{each} / {total}" for each in closeness]

    def contributions(self, matrix: Array, chosen: Array) -> Array:
        """How much nearer, in squared distance, the row is to its cluster's centre than to the average row."""
        points = self.space.points(matrix)
        return self.space.by_feature(np.square(points - self.middle) - np.square(points - self.centres[chosen]))

    def importances(self) -> Array:
        return self.space.by_feature(np.einsum("k,kc->c", self.sizes, np.square(self.centres - self.middle)))

    def heading(self, cluster: int) -> str:
        return f"{self.sizes[cluster] / self.sizes.sum():.1%} of rows"

    def describe(self, decide: Decide) -> list[Part]:
        profiles, parts = self.profiles, []
        for cluster, size in enumerate(self.sizes.tolist()):
            words = f"{self.heading(cluster)}: {profiles.distinction(cluster)}"
            parts.append(Part("cluster", cluster + 1, words, cluster, size, value=size / self.sizes.sum()))
        for cluster, size in enumerate(self.sizes.tolist()):
            parts += [
                Part("profile", cluster + 1, trait.words, cluster, size, trait.share, trait.value)
                for trait in profiles.traits(cluster)
            ]
        return parts
