"""Forecasting the past from earlier origins, to choose a method and to measure how wrong it is."""

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.forecasting.history import History, known_mean, ratio

_MOST_ORIGINS, _FEWEST_ORIGINS, _CELLS = 48, 6, 150_000
# A series' own backtests count as much as all the others' once they span this many horizons.
_CHOICE_EVIDENCE, _WIDTH_EVIDENCE = 8.0, 4.0
_CAUTION = 1.5


def choose_origins(history: History, horizon: int) -> Array:
    """Spread over the later half of the history at most. The last one is the present."""
    length = history.length
    earliest = max((length + 1) // 2, length - max(8 * horizon, 2 * history.season, 48))
    earliest = max(earliest, min(2 * history.season, length - horizon))
    count = min(_MOST_ORIGINS, max(_FEWEST_ORIGINS, _CELLS // (len(history.values) * horizon)))
    spacing = max(1, -(-(length - earliest) // count))
    # Origins a season apart would all try the same part of it.
    while history.season > 1 and np.gcd(spacing, history.season) > 1:
        spacing += 1
    return np.append(np.arange(earliest, length, spacing), length)


def errors(history: History, origins: Array, forecasts: Array) -> Array:
    """By series, past origin and step ahead: the size of the miss in units of the usual change. NaN if not known."""
    places = origins[:-1, None] + np.arange(forecasts.shape[2])
    actual = np.where(places < history.length, history.values[:, np.minimum(places, history.length - 1)], np.nan)
    return np.abs(actual - forecasts[:, :-1]) / history.unit[:, origins[:-1] - 1, None]


def choose(origins: Array, misses: list[Array]) -> Array:
    """For each series, the place of the best candidate by its own errors and the others'. The first wins a tie."""
    own = np.array([known_mean(each, (1, 2)) for each in misses]) + 1e-9
    own = ratio(own, own.mean(axis=0))
    pooled = np.nan_to_num(known_mean(own, 1), nan=1.0)[:, None]
    evidence = _horizons_tried(origins, misses[0])
    trust = evidence / (evidence + _CHOICE_EVIDENCE)
    return np.round(np.nan_to_num(own, nan=1.0) ** trust * pooled ** (1 - trust), 6).argmin(axis=0)


def half_widths(history: History, origins: Array, misses: Array, level: float) -> Array:
    """By series and step ahead: the `level` quantile of the errors, after scaling them by series and by step."""
    horizon, known = misses.shape[2], ~np.isnan(misses)
    # A series that never moved has no unit of its own.
    unit = history.unit[:, -1]
    young = np.count_nonzero(~np.isnan(history.values), axis=1) < 3
    unit = np.where(np.isnan(unit), np.where(young, np.nan, 0.0), unit)[:, None]
    if not known.any():
        return np.where(unit == 0, 0.0, np.nan).repeat(horizon, axis=1)
    if not (misses > 0).any():
        # A series' first move is a miss that no unit could measure, so its perfect backtests prove nothing.
        unit = np.where(np.isnan(history.unit[:, origins[0] - 1, None]) & (unit > 0), np.nan, unit)
    # The last value of a series that has gone quiet is further from the future.
    silence = np.isnan(history.values[:, ::-1]).argmin(axis=1)[:, None]
    steps = np.arange(1, horizon + 1)
    power = _growth(misses)
    scaled = misses / steps**power
    evidence, own = _horizons_tried(origins, misses), known_mean(scaled, (1, 2))
    trust, typical = evidence / (evidence + _WIDTH_EVIDENCE), np.nanmedian(own)
    size = trust * np.nan_to_num(own) + (1 - trust) * typical + 1e-12
    quantile = np.quantile((scaled / size[:, None, None])[known], level)
    # A few overlapping backtests have not seen all that can go wrong, and they also chose the method.
    caution = 1 + _CAUTION / np.sqrt(evidence.sum()) * np.sqrt(-np.log10(1 - level)) / 2
    reach = steps**power * ((steps + silence) / steps) ** max(power, 0.25)
    return caution * quantile * size[:, None] * reach * unit


def _growth(misses: Array) -> float:
    """The power of the step ahead that errors grow by. It leans to a random walk's where few steps were tried."""
    capped = np.minimum(misses, np.nanquantile(misses, 0.99))
    sizes, counts = known_mean(capped, (0, 1)), np.sum(~np.isnan(misses), axis=(0, 1))
    tried = np.flatnonzero(sizes > 0)
    if len(tried) < 2:
        return 0.5
    x, y, weights = np.log(tried + 1), np.log(sizes[tried]), counts[tried] / counts[tried].sum()
    x -= (weights * x).sum()
    slope = np.clip((weights * x * y).sum() / (weights * x * x).sum(), 0, 1)
    share = len(tried) / len(sizes)
    return float(share * slope + (1 - share) * max(slope, 0.5))


def _horizons_tried(origins: Array, misses: Array) -> Array:
    """For each series, about how many of its backtests do not overlap."""
    spacing = origins[1] - origins[0] if len(origins) > 1 else 1
    return (~np.isnan(misses)).any(axis=2).sum(axis=1) * min(1.0, spacing / misses.shape[2])
