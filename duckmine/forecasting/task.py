"""The task of `forecast`: from points to series, through backtests, to rows."""

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, to_arrow, to_doubles, to_struct, to_text
from duckmine.compute.gathering import Gathering
from duckmine.compute.workers import Workers
from duckmine.errors import Error
from duckmine.forecasting import backtests, classic
from duckmine.forecasting.gridding import as_grid, points
from duckmine.forecasting.history import History
from duckmine.forecasting.lagged import Lagged
from duckmine.forecasting.queries import OWN_METHODS
from duckmine.forecasting.seasons import find_season
from duckmine.forecasting.timeline import Timeline

_FEWEST_VALUES_FOR_AN_ESTIMATOR = 60


class Forecast(Gathering):
    def compute(self, workers: Workers) -> pa.Array:
        options, horizon = self.options, self.options["horizon"]
        series, times, values = points(self.batches("source"))
        usable = np.isfinite(values)
        if not usable.any():
            raise Error("source has no row with both a time and a value; pass a table that has some.")
        left_out = np.bincount(series[~usable], minlength=series.max() + 1)
        timeline = Timeline.of(times[usable], options["dated"], options["step"])
        grid, notes = as_grid(series[usable], timeline.places(times[usable]), values[usable], left_out, options)
        # A series with no value still gets its rows, with NULLs and a note.
        present = ~np.isnan(grid).all(axis=1)
        season = options["season"] or find_season(grid[present], timeline.usual_seasons())
        history = History(grid[present], timeline, season)
        if season > history.length:
            raise Error(f"season is {season:,}, but the history has only {history.length:,} steps; lower it.")

        past = min(options["history"], history.length)
        columns, methods = np.full((4, len(grid), past + horizon), np.nan), np.full(len(grid), None, object)
        columns[:3, present, past:], methods[present] = self._extend(history, workers)
        columns[3, :, :past] = grid[:, history.length - past :]
        shape = f"Step {timeline}, {f'season {season}' if season > 1 else 'no season'}."
        if timeline.ends_early(times[usable]):
            shape += " The last period looks unfinished; if it is, filter it out."
        for number in np.flatnonzero(present & np.isnan(columns[1, :, past])).tolist():
            notes[number].append("Too little history for an interval.")
        owner = np.arange(len(grid)).repeat(past + horizon)
        return to_struct(
            series=to_arrow(owner),
            time=to_arrow(np.tile(timeline.times(history.length + np.arange(-past, horizon)), len(grid))),
            **{
                name: to_doubles(each.ravel())
                for name, each in zip(("forecast", "lower", "upper", "actual"), columns, strict=True)
            },
            method=to_text(methods.tolist()).take(to_arrow(owner)),
            notes=to_text([" ".join([shape, *each]) for each in notes]).take(to_arrow(owner)),
        )

    def _extend(self, history: History, workers: Workers) -> tuple[Array, Array]:
        """The forecast, lower and upper bound by series and step, and each series' method."""
        horizon = self.options["horizon"]
        origins = backtests.choose_origins(history, horizon)
        candidates = self._candidates(history, origins, workers)
        paths = [history.bounded(each, origins) for each in candidates.values()]
        misses = [backtests.errors(history, origins, each) for each in paths]
        chosen = backtests.choose(origins, misses)
        forecast = np.choose(chosen[:, None], [each[:, -1] for each in paths])
        width = backtests.half_widths(history, origins, np.choose(chosen[:, None, None], misses), self.options["level"])
        lower = history.bounded((forecast - width)[:, None], origins[-1:])[:, 0]
        return np.array([forecast, lower, forecast + width]), np.array([*candidates], object)[chosen]

    def _candidates(self, history: History, origins: Array, workers: Workers) -> dict[str, Array]:
        method, plan, horizon = self.options["method"], self.options["estimator"], self.options["horizon"]
        own = [name for name in OWN_METHODS if method in (name, "auto")]
        if method == "auto" and history.season == 1:
            own.remove("seasonal_naive")  # It would be naive.
        found = {name: getattr(classic, name)(history, origins, horizon, workers) for name in own}
        enough = np.count_nonzero(~np.isnan(history.values)) >= _FEWEST_VALUES_FOR_AN_ESTIMATOR
        if plan and (method != "auto" or enough):
            found[name := plan["method"]] = Lagged(plan, history).forecasts(origins, horizon, workers)
            if method == "auto":
                found[f"smoothing+{name}"] = (found["smoothing"] + found[name]) / 2
        return found
