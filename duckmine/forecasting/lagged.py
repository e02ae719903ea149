"""Forecasting through any estimator: one model for all series and all steps ahead, from lags and the calendar.

Values are measured from the series' recent level, in units of its usual change. So series of any size share a model,
and a trend is a steady change, which even a tree can extend.
"""

from typing import Any

import numpy as np

from duckmine.compute.arrays import Array, to_doubles
from duckmine.compute.workers import Workers
from duckmine.features.cases import Cases
from duckmine.features.inputs import Input
from duckmine.forecasting.history import History, trailing_mean
from duckmine.models.fitted import Fitted
from duckmine.models.training import Examples, fit

_LAGS = 6
_MOST_EXAMPLES, _FEWEST_EXAMPLES = 30_000, 10
_BACKTEST_FITS = 3
_ROWS_PER_PIECE = 100_000
# In units of the usual change, per step ahead: one freak value must not own the squared error.
_LARGEST_CHANGE = 5.0


class Lagged:
    def __init__(self, plan: dict[str, Any], history: History) -> None:
        """`plan` is the estimator's, for a regression."""
        self._plan, self._history = plan, history
        self._level = trailing_mean(history.filled, max(4, history.season))
        self._long_level = trailing_mean(history.filled, 3 * max(4, history.season))

    def forecasts(self, origins: Array, horizon: int, workers: Workers) -> Array:
        """By series, origin and step ahead. The last origin, and each run of the others, gets a model of its past."""
        history, count = self._history, len(self._history.values)
        result = np.empty((count, len(origins), horizon))
        runs = [*np.array_split(np.arange(len(origins) - 1), _BACKTEST_FITS), np.array([len(origins) - 1])]

        def work(run: Array) -> None:
            alone = workers.alone()
            model = self._fit(int(origins[run[0]]), horizon, alone)
            total = count * len(run) * horizon
            for first in range(0, total, _ROWS_PER_PIECE):
                cells = np.arange(first, min(first + _ROWS_PER_PIECE, total))
                series, places, steps = np.unravel_index(cells, (count, len(run), horizon))
                last = origins[run[places]] - 1
                if isinstance(model, Fitted):
                    matrix = _cases(self._inputs(series, last, steps + 1)).matrix(model.schema.features, alone)
                    changes = model.outputs_of_many(matrix, alone)[:, 0]
                else:
                    changes = np.full(len(cells), model)
                unit = np.nan_to_num(history.unit[series, last])
                result[series, run[places], steps] = self._level[series, last] + changes * unit

        workers.map(work, [run for run in runs if len(run)], f"backtesting {self._plan['method']}")
        return result

    def _fit(self, origin: int, horizon: int, workers: Workers) -> Fitted | float:
        """From the times before `origin`. Where there is nothing to learn, the one change to predict."""
        history = self._history
        series, last = np.nonzero(~np.isnan(history.unit[:, : origin - 1]))
        reach, chance = max(1, min(horizon, origin - 1)), np.random.default_rng(self._plan["options"]["seed"])
        cells = chance.choice(len(series) * reach, min(len(series) * reach, 3 * _MOST_EXAMPLES), replace=False)
        series, last, ahead = series[cells // reach], last[cells // reach], cells % reach + 1
        usable = np.flatnonzero(last + ahead < origin)
        usable = usable[~np.isnan(history.values[series[usable], (last + ahead)[usable]])][:_MOST_EXAMPLES]
        series, last, ahead = series[usable], last[usable], ahead[usable]
        changes = (history.values[series, last + ahead] - self._level[series, last]) / history.unit[series, last]
        limit = _LARGEST_CHANGE * np.sqrt(ahead) + ahead + history.season / 2
        changes = np.clip(changes, -limit, limit)
        if len(changes) < _FEWEST_EXAMPLES or np.ptp(changes) < 1e-9:
            return float(changes.mean()) if len(changes) else 0.0
        inputs = self._inputs(series, last, ahead)
        plan = self._plan | {"inputs": [Input(name, "number", "DOUBLE", chosen=True) for name in inputs]}
        return fit(plan, Examples(_cases(inputs, target=changes), changes), workers, [], last_use=True)

    def _inputs(self, series: Array, last: Array, ahead: Array) -> dict[str, Array]:
        """What is known at place `last` about the place `ahead` steps later."""
        history, season = self._history, self._history.season
        level, unit = self._level[series, last], history.unit[series, last]

        def relative(places: Array) -> Array:
            return (history.at(series, places) - level) / unit

        inputs = {f"lag {lag}": relative(last - lag) for lag in range(_LAGS)}
        inputs |= {"ahead": ahead, "drift": (level - self._long_level[series, last]) / unit, "level": level / unit}
        if season > 1:
            back = season * -(-ahead // season)
            for number in range(2):
                # Where the series went from its level at this point of an earlier season.
                then = last - back - number * season
                earlier = np.where(then >= 0, self._level[series, np.maximum(then, 0)], np.nan)
                inputs[f"move {number}"] = (history.at(series, then + ahead) - earlier) / unit
            inputs |= {"season": relative(last + ahead - back), "season before": relative(last - season)}
            angle = 2 * np.pi * ((last + ahead) % season) / season
            inputs |= {"sine": np.sin(angle), "cosine": np.cos(angle)}
        return inputs | history.timeline.calendar(last + ahead, history.length)


def _cases(inputs: dict[str, Array], **roles: Array) -> Cases:
    columns = {name: to_doubles(values) for name, values in inputs.items()}
    return Cases.as_given(columns, **{name: to_doubles(values) for name, values in roles.items()})
