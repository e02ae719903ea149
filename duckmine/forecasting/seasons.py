"""Finding the length of the season that a table's series share."""

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.forecasting.history import known_mean, ratio

_MOST_SERIES = 500
# A longer season must repeat this much better than a shorter one, of which it may be a mere multiple.
_MARGIN = 0.1


def find_season(values: Array, usual: list[int]) -> int:
    """One of the calendar's `usual` seasons on fair evidence, or any other on strong evidence. 1 for none."""
    values = values[:: -(-len(values) // _MOST_SERIES)]
    longest = values.shape[1] // 2
    if longest < 2:
        return 1
    # Changes show a sharp season on a wandering level, and detrended values a smooth one under noise.
    curves = [_autocorrelation(each) for each in (np.diff(values, axis=1), _detrended(values))]
    chance = 1 / np.sqrt(np.count_nonzero(~np.isnan(values)))
    for seasons, least in (
        (usual, max(0.1, 2 * chance)),
        (list(range(2, min(longest, 400) + 1)), max(0.3, 4 * chance)),
    ):
        best, strength = 1, least - _MARGIN
        for season in (each for each in seasons if each <= longest):
            found = max(_strength(curve, season, exact=season not in usual) for curve in curves)
            if found > strength + _MARGIN:
                best, strength = season, found
        if best > 1:
            return best
    return 1


def _strength(curve: Array, season: int, exact: bool) -> float:
    """The correlation a season apart, as far as it rises from a trough before. If `exact`, only at a peak."""
    if exact and curve[season] < curve[season - 1 : season + 2].max():
        return 0.0
    return float(min(curve[season], curve[season] - curve[1:season].min()))


def _autocorrelation(values: Array) -> Array:
    """By lag, averaged over the series that vary."""
    centred = np.nan_to_num(values - known_mean(values, 1)[:, None])
    centred[np.abs(centred) <= 1e-9 * known_mean(np.abs(values), 1)[:, None]] = 0  # Rounding errors repeat too.
    power = np.abs(np.fft.rfft(centred, 2 * values.shape[1])) ** 2
    sums = np.fft.irfft(power)[:, : values.shape[1]]
    return np.nan_to_num(known_mean(ratio(sums, sums[:, :1]), 0))


def _detrended(values: Array) -> Array:
    places = np.where(np.isnan(values), np.nan, np.arange(values.shape[1]))
    places -= known_mean(places, 1)[:, None]
    slopes = np.nan_to_num(ratio(known_mean(places * values, 1), known_mean(places**2, 1)))
    return values - slopes[:, None] * places
