"""Methods that see one series at a time. Each gives forecasts by series, origin and step ahead."""

from itertools import product

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import lean_kernel, routine
from duckmine.compute.workers import Workers
from duckmine.forecasting.history import History

_LEVEL_RATES = (0.02, 0.1, 0.2, 0.35, 0.55, 0.8, 1.0)
# Pairs of a rate and a damping; the first is no trend at all.
_TRENDS = ((0.0, 0.0), (0.0, 1.0), (0.03, 0.99), (0.15, 0.92))
_SEASON_RATES = (0.05, 0.25, 0.5)
ADDED, MULTIPLIED = 1, 2
_STEPS_PER_PIECE = 20_000_000


def naive(history: History, origins: Array, horizon: int, workers: Workers) -> Array:
    return history.filled[:, origins - 1, None].repeat(horizon, axis=2)


def seasonal_naive(history: History, origins: Array, horizon: int, workers: Workers) -> Array:
    """A series that is younger than a season repeats its last value."""
    places = origins[:, None] - history.season + np.arange(horizon) % history.season
    repeated = history.at(np.arange(len(history.values))[:, None, None], places)
    return np.where(np.isnan(repeated), naive(history, origins, horizon, workers), repeated)


def smoothing(history: History, origins: Array, horizon: int, workers: Workers) -> Array:
    """Holt-Winters smoothing, averaged over a grid of settings by how well each predicted up to the origin."""
    seasons = [(0, 0.0), *(product((ADDED, MULTIPLIED), _SEASON_RATES) if history.season > 1 else ())]
    grid = np.array([(rate, *trend, *season) for rate, trend, season in product(_LEVEL_RATES, _TRENDS, seasons)])
    result = np.full((len(history.values), len(origins), horizon), np.nan)
    size = max(1, min(250, _STEPS_PER_PIECE // (len(grid) * (history.length + len(origins) * horizon))))

    def work(first: int) -> None:
        paths, losses = np.empty((len(grid), len(origins), horizon)), np.empty((len(grid), len(origins)))
        for series in range(first, min(first + size, len(result))):
            start, indices = int(history.starts[series]), np.empty(history.season)
            _smooth(history.values[series, start:], grid, origins - start, indices, paths, losses, result[series])

    workers.map(work, range(0, len(result), size), "smoothing")
    return result


@lean_kernel
def _smooth(
    values: Array, grid: Array, origins: Array, indices: Array, paths: Array, losses: Array, result: Array
) -> None:
    for setting in range(len(grid)):
        _follow(values, grid[setting], origins, indices, paths[setting], losses[setting])
    for origin in range(len(origins)):
        least, total = np.inf, 0.0
        for setting in range(len(grid)):
            least = min(least, losses[setting, origin])
        if least < np.inf:
            for step in range(result.shape[1]):
                result[origin, step] = 0.0
            for setting in range(len(grid)):
                weight = np.exp(least - losses[setting, origin])
                if weight > 1e-6:
                    total += weight
                    for step in range(result.shape[1]):
                        result[origin, step] += weight * paths[setting, origin, step]
            for step in range(result.shape[1]):
                result[origin, step] /= total


@routine
def _follow(values: Array, setting: Array, origins: Array, indices: Array, paths: Array, losses: Array) -> None:
    """One pass. Each origin gets a forecast and a penalised log loss, which is infinite if the setting is unfit."""
    level_rate, trend_rate, damping, kind, season_rate = setting[0], setting[1], setting[2], setting[3], setting[4]
    season, level, trend, squares, scored, origin = len(indices), values[0], 0.0, 0.0, 0, 0
    for at in range(len(origins)):
        losses[at] = np.inf
        origin += origins[at] < 1
    for place in range(origins[len(origins) - 1]):
        value, phase = values[place], place % season
        if kind == MULTIPLIED and value <= 0:
            return
        if kind and place < season:
            indices[phase] = value
            if place == season - 1:
                level = _open_season(indices, kind)
        else:
            trend *= damping
            level += trend
            index = indices[phase] if kind else 0.0
            if kind == MULTIPLIED and not (level > 0 and index > 0):
                return
            if place and not np.isnan(value):
                miss = value - (level * index if kind == MULTIPLIED else level + index)
                # Settings are compared on the same times, and seasonal ones predict nothing in the first season.
                if place == season:
                    squares, scored = 0.0, 0
                squares, scored = squares + miss * miss, scored + 1
                # The rates start high, so that early states are plain averages and not one noisy value.
                rate = max(level_rate, 1 / (place + 1))
                move = rate * (miss / index if kind == MULTIPLIED else miss)
                level += move
                trend += max(trend_rate, 1 / place) * move if damping else 0.0
                if kind:
                    gap = (value / level if kind == MULTIPLIED else value - level) - index
                    indices[phase] += max(season_rate, 1 / (place // season + 1)) * gap
        if origins[origin] == place + 1:
            if scored >= 4 or not (kind or damping):
                fit = 0.5 * scored * np.log(squares + 1e-300)
                losses[origin] = 0.5 * (fit + 2.0 * (damping > 0) + 2.0 * (kind > 0))
                ahead, slope = level, trend
                for step in range(paths.shape[1]):
                    slope *= damping
                    ahead += slope
                    index = indices[(place + 1 + step) % season] if kind else 0.0
                    paths[origin, step] = ahead * index if kind == MULTIPLIED else ahead + index
            origin += 1


@routine
def _open_season(indices: Array, kind: float) -> float:
    """Turn the first season's values into indices, and give their mean."""
    total = indices[0]
    for phase in range(1, len(indices)):
        if np.isnan(indices[phase]):
            indices[phase] = indices[phase - 1]
        total += indices[phase]
    mean = total / len(indices)
    for phase in range(len(indices)):
        indices[phase] = indices[phase] / mean if kind == MULTIPLIED else indices[phase] - mean
    return mean
