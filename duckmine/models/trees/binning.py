"""Features as small integers, so that a split is found by counting and not by sorting.

Bin 0 is a missing value. A category's bin is its code plus one. A number is in bin `b` if
`edges[b - 2] < x <= edges[b - 1]`.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duckmine.compute.arrays import Array, starts
from duckmine.compute.jit import helper, kernel, lean_kernel
from duckmine.compute.workers import Workers
from duckmine.features.cases import Cases, column_spans
from duckmine.features.feature import Feature

_SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Binned:
    features: Sequence[Feature]
    edges: list[Array]
    """Empty for a category. The last edge of a number is the largest double."""
    by_column: Array
    by_row: Array
    """The same bins, transposed: a row's features then share a cache line."""

    @property
    def offsets(self) -> Array:
        """Where each feature's bins start in a histogram."""
        return starts([1 + len(edges) + len(f.categories) for f, edges in zip(self.features, self.edges, strict=True)])

    def of_other_cases(self, cases: Cases, workers: Workers) -> Array:
        """Their bins, by row."""
        columns = np.ascontiguousarray(cases.matrix(self.features, workers).T)
        return np.column_stack(list(map(_bins_of, columns, self.edges)))


def bin_cases(cases: Cases, features: Sequence[Feature], max_bins: int, workers: Workers, last_use: bool) -> Binned:
    """A feature with up to `max_bins` values keeps them all apart. `last_use` frees each raw column when done."""
    by_column = np.empty((len(features), len(cases)), np.uint16)
    edges = [np.zeros(0)] * len(features)

    def bin_column(span: slice) -> None:
        matrix, order = cases.encode_unordered(features[span])
        if last_use:
            cases.release(features[span.start].column)
        for place, strided in enumerate(matrix.T, span.start):
            values = np.ascontiguousarray(strided)
            if not features[place].is_category:
                sample = values[:_SAMPLE_ROWS] if order is None else values[order[:_SAMPLE_ROWS]]
                edges[place] = _edges(values, sample, max_bins)
            bins = _bins_of(values, edges[place])
            by_column[place] = bins if order is None else bins.take(order, mode="clip")

    workers = workers.sized_for(len(cases))
    workers.map(bin_column, column_spans(features), "binning columns")
    by_row = np.empty(by_column.shape[::-1], np.uint16)
    workers.map(lambda rows: _transpose(by_column, rows.start, rows.stop, by_row), workers.slices(len(cases)))
    return Binned(features, edges, by_column, by_row)


def _edges(values: Array, sample: Array, max_bins: int) -> Array:
    ordered = _sorted_known(sample)
    steps = np.flatnonzero(ordered[1:] != ordered[:-1])
    if len(values) > _SAMPLE_ROWS and len(steps) < max_bins:
        # Few values, so each will have its bin, and the sample may have missed a rare one.
        ordered = _sorted_known(values)
        steps = np.flatnonzero(ordered[1:] != ordered[:-1])
    if len(steps) >= max_bins:
        # Three quarters of the cuts are quantiles. The rest close in on the extremes, by rank and by value,
        # so that a handful of outlying rows can be split off.
        cuts = ordered[np.linspace(0, len(ordered) - 1, max_bins * 3 // 4).astype(np.int64)[1:-1]]
        if len(ordered) < len(values) and len(values) > _SAMPLE_ROWS:
            tails = values[(values < cuts[0]) | (values > cuts[-1])]
            ordered = np.sort(np.concatenate([tails, ordered[(ordered >= cuts[0]) & (ordered <= cuts[-1])]]))
        ranks = np.geomspace(1, max(2, len(values) // len(cuts)), max_bins // 12).astype(np.int64)
        ranks = ranks[ranks < len(ordered)]
        gaps = np.diff(ordered / 2)
        widest = np.argpartition(gaps, -(max_bins // 12))[-(max_bins // 12) :]
        cuts = np.concatenate([cuts, ordered[ranks - 1], ordered[-ranks - 1], ordered[widest]])
        # A value common enough to be a quantile is cut off on both sides.
        common = cuts[1:][cuts[1:] == cuts[:-1]]
        steps = np.concatenate([np.searchsorted(ordered, cuts, "right"), np.searchsorted(ordered, common)]) - 1
        steps = np.unique(steps[(steps >= 0) & (steps < len(ordered) - 1)])
    return np.append(_round_between(ordered[steps], ordered[steps + 1]), sys.float_info.max)


def _sorted_known(values: Array) -> Array:
    ordered = np.sort(values)
    return ordered[: np.searchsorted(ordered, np.nan)]


def _round_between(lower: Array, upper: Array) -> Array:
    """A number of few digits near the middle of each gap, so that a rule reads `x <= 2.45`."""
    with np.errstate(all="ignore"):
        middle, digits = lower / 2 + upper / 2, -np.floor(np.log10(upper / 4 - lower / 4))
        power = 10.0 ** np.abs(digits)
        rounded = np.where(digits > 0, np.rint(middle * power) / power, np.rint(middle / power) * power)
    return np.where((lower <= rounded) & (rounded < upper), rounded + 0.0, lower)


@helper
def _cell(value: float, start: float, scale: float, cells: int) -> np.uint32:
    place = (value - start) * scale
    return np.uint32(min(place, cells - 1.0) if place > 0 else 0.0)


@kernel
def _bins_of(values: Array, edges: Array) -> Array:
    """A fine grid over the bulk of the edges leaves most values one comparison away from their bin."""
    bins = np.empty(len(values), np.uint16)
    if len(edges) == 0:
        for row in range(len(values)):
            bins[row] = np.uint16(values[row] + 1) if values[row] >= 0 else 0
        return bins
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
    return bins


@lean_kernel
def _transpose(by_column: Array, first: int, last: int, by_row: Array) -> None:
    for block in range(first, last, 256):
        for feature in range(len(by_column)):
            for row in range(np.uint64(block), np.uint64(min(block + 256, last))):
                by_row[row, feature] = by_column[feature, row]
