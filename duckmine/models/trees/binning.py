"""Features as small integers, so that a split is found by counting and not by sorting.

Bin 0 is a missing value. A category's bin is its code plus one. A number is in bin `b` if
`edges[b - 2] < x <= edges[b - 1]`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duckmine.compute.arrays import Array, starts
from duckmine.compute.jit import helper, kernel, lean_kernel
from duckmine.compute.transposing import transposed
from duckmine.compute.workers import Workers
from duckmine.features.cases import Cases, column_spans
from duckmine.features.feature import Feature
from duckmine.models.trees.cutting import SAMPLE_ROWS, Cutter


@dataclass(frozen=True)
class Bins:
    features: Sequence[Feature]
    edges: list[Array]
    """Empty for a category. The last edge of a number is the largest double."""

    @property
    def offsets(self) -> Array:
        """Where each feature's bins start in a histogram."""
        return starts([1 + len(edges) + len(f.categories) for f, edges in zip(self.features, self.edges, strict=True)])

    def of_matrix(self, matrix: Array) -> Array:
        """The bins of some rows, by row."""
        return np.column_stack(list(map(_bins_of, np.ascontiguousarray(matrix.T), self.edges)))


@dataclass(frozen=True)
class Binned(Bins):
    by_column: Array
    by_row: Array
    """The same bins, transposed: a row's features then share a cache line."""

    @property
    def has_missing(self) -> Array:
        return self.by_column.min(axis=1) == 0


def bin_cases(cases: Cases, features: Sequence[Feature], max_bins: int, workers: Workers, last_use: bool) -> Binned:
    """`last_use` frees each raw column when done."""
    by_column = np.empty((len(features), len(cases)), np.uint16)
    edges = [np.zeros(0)] * len(features)

    def bin_column(span: slice) -> None:
        matrix, order = cases.encode_unordered(features[span])
        if last_use:
            cases.release(features[span.start].column)
        for place, strided in enumerate(matrix.T, span.start):
            workers.checkpoint()
            values = np.ascontiguousarray(strided)
            if not features[place].is_category:
                sample = values[:SAMPLE_ROWS] if order is None else values[order[:SAMPLE_ROWS]]
                cutter = Cutter(sample, len(values), max_bins)
                edges[place] = cutter.edges(cutter.notable(values))
            if order is None:
                _fill_bins(values, edges[place], by_column[place])
            else:
                _gather(_bins_of(values, edges[place]), order, by_column[place])

    workers = workers.sized_for(len(cases))
    workers.map(bin_column, column_spans(features), "binning columns")
    return Binned(features, edges, by_column, transposed(by_column, workers))


def _bins_of(values: Array, edges: Array) -> Array:
    bins = np.empty(len(values), np.uint16)
    _fill_bins(values, edges, bins)
    return bins


@helper
def _cell(value: float, start: float, scale: float, cells: int) -> np.uint32:
    place = (value - start) * scale
    return np.uint32(min(place, cells - 1.0) if place > 0 else 0.0)


@kernel
def _fill_bins(values: Array, edges: Array, bins: Array) -> None:
    """A fine grid over the bulk of the edges leaves most values one comparison away from their bin."""
    if len(edges) == 0:
        for row in range(len(values)):
            bins[row] = np.uint16(values[row] + 1) if values[row] >= 0 else 0
        return
    cells, outer = min(16 * len(edges), 16_384), len(edges) // 8
    start = edges[outer]
    scale = min(0.5 * cells / (edges[max(outer, len(edges) - 2 - outer)] - start), 1e300)
    start -= 0.25 * cells / max(scale, 1e-290)
    edges_before = np.zeros(cells + 1, np.uint16)
    for edge in edges:
        edges_before[_cell(edge, start, scale, cells) + 1] += 1
    for cell in range(cells):
        edges_before[cell + 1] += edges_before[cell]
    for row in range(len(values)):
        value = values[row]
        at = _cell(value, start, scale, cells)
        low, count = np.uint64(edges_before[at]), np.int64(edges_before[at + 1] - edges_before[at])
        while count > 1:
            half = count >> 1
            low += np.uint64(half * (edges[low + np.uint64(half - 1)] < value))
            count -= half
        bins[row] = (low + np.uint64(1 + (edges[low] < value))) * np.uint64(value == value)


@lean_kernel
def _gather(bins: Array, order: Array, gathered: Array) -> None:
    """NumPy's `take` would first widen `order`."""
    for place in range(len(order)):
        gathered[place] = bins[order[place]]
