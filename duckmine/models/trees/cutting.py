"""Where to cut a number into bins, from a sample of it and a bounded few of its other values."""

import sys

import numpy as np

from duckmine.compute.arrays import Array

SAMPLE_ROWS = 50_000
_MOST_NOTED = 8192


class Cutter:
    """A feature with up to `max_bins` values keeps them all apart.

    A sample misses rare values and extremes. `notable` picks those from any share of the rows, and `fewer` keeps
    the picks of several shares as few, and the same, as one share's would be.
    """

    def __init__(self, sample: Array, rows: int, max_bins: int) -> None:
        self._sample, self._rows, self._max_bins = _sorted_known(sample), rows, max_bins
        self._values = _distinct(self._sample)
        self._has_few_values = len(self._values) <= max_bins
        self._cuts = self._values if self._has_few_values else self._quantiles(self._sample)

    def notable(self, values: Array) -> Array:
        if self._rows <= SAMPLE_ROWS:
            return values[:0]
        if self._has_few_values:
            return self.fewer(np.setdiff1d(_distinct(_sorted_known(values)), self._values, assume_unique=True))
        return self.fewer(values[(values < self._cuts[0]) | (values > self._cuts[-1])])

    def fewer(self, notable: Array) -> Array:
        notable = np.sort(notable)
        if self._has_few_values:
            notable = _distinct(notable)
            scrambled = (notable + 0.0).view(np.uint64).byteswap() * np.uint64(0x9E3779B97F4A7C15)
            return notable[scrambled <= np.sort(scrambled)[:_MOST_NOTED].max(initial=0)]
        low, high = np.split(notable, [np.searchsorted(notable, self._cuts[0])])
        return np.append(low[:_MOST_NOTED], high[-_MOST_NOTED:])

    def edges(self, notable: Array) -> Array:
        """The last is the largest double."""
        ordered, cuts = self._sample, self._cuts
        if self._has_few_values:
            ordered = np.sort(np.append(ordered, notable)) if len(notable) else ordered
            if len(values := _distinct(ordered)) <= self._max_bins:
                return np.append(_round_between(values[:-1], values[1:]), sys.float_info.max)
            cuts = self._quantiles(ordered)
        elif len(notable):
            low, high = np.split(notable, [np.searchsorted(notable, cuts[0])])
            inner = (ordered > low.max(initial=-np.inf)) & (ordered < high.min(initial=np.inf))
            ordered = np.concatenate([low, ordered[inner], high])
        # Three quarters of the cuts are quantiles. The rest close in on the extremes, by rank and by value,
        # so that a handful of outlying rows can be split off.
        farthest, each = min(max(2, self._rows // len(cuts)), _MOST_NOTED), self._max_bins // 12
        ranks = np.geomspace(1, farthest, each).astype(np.int64)
        ranks = ranks[ranks < len(ordered)]
        widest = np.argpartition(np.diff(ordered / 2), -each)[-each:]
        cuts = np.concatenate([cuts, ordered[ranks - 1], ordered[-ranks - 1], ordered[widest]])
        # A value common enough to be a quantile is cut off on both sides.
        common = cuts[1:][cuts[1:] == cuts[:-1]]
        steps = np.concatenate([np.searchsorted(ordered, cuts, "right"), np.searchsorted(ordered, common)]) - 1
        steps = np.unique(steps[(steps >= 0) & (steps < len(ordered) - 1)])
        return np.append(_round_between(ordered[steps], ordered[steps + 1]), sys.float_info.max)

    def _quantiles(self, ordered: Array) -> Array:
        return ordered[np.linspace(0, len(ordered) - 1, self._max_bins * 3 // 4).astype(np.int64)[1:-1]]


def _sorted_known(values: Array) -> Array:
    ordered = np.sort(values)
    return ordered[: np.searchsorted(ordered, np.nan)]


def _distinct(ordered: Array) -> Array:
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def _round_between(lower: Array, upper: Array) -> Array:
    """A number of few digits near the middle of each gap, so that a rule reads `x <= 2.45`."""
    with np.errstate(all="ignore"):
        middle, digits = lower / 2 + upper / 2, -np.floor(np.log10(upper / 4 - lower / 4))
        power = 10.0 ** np.abs(digits)
        rounded = np.where(digits > 0, np.rint(middle * power) / power, np.rint(middle / power) * power)
    return np.where((lower <= rounded) & (rounded < upper), rounded, lower) + 0.0
