"""Kohonen maps, trained in batches: each cell moves to the mean of the rows in and around it."""

from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import lean_kernel
from duckmine.features.distance import squared_distances
from duckmine.models.clusters.assigning import Assignment
from duckmine.models.clusters.population import GatheredPopulation
from duckmine.models.clusters.segments import Segments, numbered
from duckmine.models.contract import Decide, Schema, Training

# The neighbourhood's radius, in cells, in the last epochs: next cells then pull with under 0.1% of a cell's own weight.
_LAST_RADIUS = 0.25
_SHRINKING_SHARE = 0.7
_UNFOLDING_ROWS = 20_000
_CELLS_AROUND = 13  # The cell itself, and those up to two steps away


def learn(training: Training) -> "Map":
    population = GatheredPopulation(training)
    width, height, epochs = (training.options[name] for name in ("width", "height", "epochs"))
    population.check_clusters("width times height", width * height)
    grid = np.array([(column, row) for row in range(height) for column in range(width)], np.float64)
    sample, apart = population.sample(_UNFOLDING_ROWS), squared_distances(grid, grid)
    cells, found = _flat_map(sample.astype(np.float64), grid), Assignment(sample, training.workers)
    around = np.ascontiguousarray(np.argsort(apart, axis=1, kind="stable")[:, :_CELLS_AROUND])
    shrinking = np.geomspace(_LAST_RADIUS, max(width, height, 3) / 3, max(1, int(epochs * _SHRINKING_SHARE)))[::-1]
    for epoch in range(epochs):
        radius = shrinking[min(epoch, len(shrinking) - 1)]
        # While the neighbourhood is wide, each cell averages so many rows that a sample does as well as all.
        if (radius < 1 or epoch == epochs - 1) and len(found.points) < len(population):
            found = population.assignment()
        found.move_to(cells, f"epoch {epoch + 1}")
        pull = np.exp(-np.minimum(apart / (2 * radius**2), 600))
        cells = np.einsum("ab,bc->ac", pull, found.sums) / np.einsum("ab,b->a", pull, found.sizes)[:, None]
        if len(shrinking) - 1 <= epoch and len(sample) == len(population):
            _trade(sample, found.labels, cells, found.sizes.copy(), around)
    state = {"space": population.space.stored, "centres": cells, "sizes": found.sizes, "width": width}
    schema = numbered(training.schema, len(grid))
    return Map(schema, state | {"sizes": _sizes(Map(schema, state), training)})


def _sizes(model: Segments, training: Training) -> Array:
    """Counted as `predict` assigns: an empty cell may all but coincide with the next, which float32 cannot settle."""
    counts = []

    def count(_: slice, matrix: Array) -> None:
        counts.append(np.bincount(model.choices(matrix, Decide()), minlength=len(model.sizes)))

    training.cases.each_stored_batch(model.schema.features, count, training.workers)
    return np.sum(counts, axis=0)


@lean_kernel
def _trade(points: Array, labels: Array, cells: Array, sizes: Array, around: Array) -> None:
    """Hartigan's step: a row goes to a cell nearby if that lowers the sum of squares once both cells have moved.

    Batches alone leave cells empty or ill-placed when each has few rows.
    """
    for row in range(len(points)):
        own, best, least = labels[row], -1, np.inf
        for cell in around[own]:
            square = 0.0
            for place in range(points.shape[1]):
                square += (points[row, place] - cells[cell, place]) ** 2
            cost = square * sizes[cell] / (sizes[cell] + (-1 if cell == own else 1))
            if cost < least:
                best, least = cell, cost
        if best != own and sizes[own] > 1:
            for cell, change in ((np.int64(own), -1), (np.int64(best), 1)):
                sizes[cell] += change
                for place in range(points.shape[1]):
                    cells[cell, place] += change * (points[row, place] - cells[cell, place]) / sizes[cell]


def _flat_map(points: Array, grid: Array) -> Array:
    """The grid laid on the plane of most spread, its longer side along the first direction."""
    mean = points.mean(axis=0)
    variances, directions = np.linalg.eigh(np.einsum("ra,rb->ab", points[:2000] - mean, points[:2000] - mean))
    cells = np.tile(mean, (len(grid), 1))
    for rank, side in enumerate(np.argsort(-grid[-1], kind="stable")[: len(mean)], 1):
        direction = directions[:, -rank] * np.sign(directions[np.abs(directions[:, -rank]).argmax(), -rank])
        spread = np.sqrt(max(variances[-rank], 0) / min(len(points), 2000))
        cells += np.outer((2 * grid[:, side] - grid[-1, side]) / max(grid[-1, side], 1), direction * spread)
    return cells


class Map(Segments):
    """Its cells are numbered row by row."""

    def __init__(self, schema: Schema, state: dict[str, Any]) -> None:
        super().__init__(schema, state)
        self._width = state["width"]
        if self._width < 1 or len(self.sizes) % self._width:
            raise ValueError("its cells make no grid")

    def summary(self) -> str:
        return f"{self._width} by {len(self.sizes) // self._width} cells, {np.count_nonzero(self.sizes):,} with rows"

    def heading(self, cluster: int) -> str:
        return f"row {cluster // self._width + 1}, column {cluster % self._width + 1}, {super().heading(cluster)}"


restore = Map
