"""Series side by side on one timeline. Whatever is derived for a time uses no later value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.forecasting.timeline import Timeline


@dataclass(frozen=True)
class History:
    """An origin is a count of known times: from origin `n`, the first forecast is for place `n`."""

    values: Array
    """A row for each series. NaN before its start and in its gaps."""
    timeline: Timeline
    season: int
    """1 for none."""

    @property
    def length(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def starts(self) -> Array:
        return np.isnan(self.values).argmin(axis=1)

    @cached_property
    def filled(self) -> Array:
        """A gap takes the value a season before, or else the last one. Before its start a series is still NaN."""
        filled = self.values.copy()
        gaps = np.isnan(filled) & (np.arange(self.length) > self.starts[:, None])
        for place in np.flatnonzero(gaps.any(axis=0)).tolist():
            rows = np.flatnonzero(gaps[:, place])
            earlier = filled[rows, place - (self.season if place >= self.season else 1)]
            filled[rows, place] = np.where(np.isnan(earlier), filled[rows, place - 1], earlier)
        return filled

    def at(self, series: Array, places: Array) -> Array:
        """Filled values; NaN before the series starts."""
        return np.where(places >= 0, self.filled[series, np.maximum(places, 0)], np.nan)

    @cached_property
    def unit(self) -> Array:
        """For each series and time, the usual size of a change: mostly of late, partly ever. NaN if it never moved."""
        changes = np.abs(np.diff(self.filled, axis=1, prepend=np.nan))
        changes[np.isnan(self.values)] = np.nan
        ever, recent = trailing_mean(changes, self.length), trailing_mean(changes, max(12, self.season))
        return np.where(ever > 0, 0.8 * np.where(np.isnan(recent), ever, recent) + 0.2 * ever, np.nan)

    def bounded(self, forecasts: Array, origins: Array) -> Array:
        """Forecasts by series, origin and step ahead. A series that has never been negative stays so."""
        never_negative = ~np.logical_or.accumulate(self.values < 0, axis=1)[:, origins - 1, None]
        return np.where(never_negative, np.maximum(forecasts, 0), forecasts)


def trailing_mean(values: Array, window: int) -> Array:
    """Of the known values among the last `window` of each row, at each place."""
    sums, counts = np.nancumsum(values, axis=1), np.cumsum(~np.isnan(values), axis=1)
    for totals in (sums, counts):
        totals[:, window:] -= totals[:, :-window].copy()
    return ratio(sums, counts)


def ratio(amounts: Array, counts: Array) -> Array:
    """NaN where `counts` is not positive."""
    return amounts / np.where(counts > 0, counts, np.nan)


def known_mean(values: Array, axis: int | tuple[int, ...]) -> Array:
    """`np.nanmean`, without its warning where nothing is known."""
    return ratio(np.nansum(values, axis=axis), np.sum(~np.isnan(values), axis=axis))
