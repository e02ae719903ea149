"""The task of `forecast`: from points to series, through backtests, to rows."""

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, nulls, to_arrow, to_doubles, to_struct, to_text, view
from duckmine.compute.gathering import Gathering
from duckmine.compute.workers import Workers
from duckmine.errors import Error
from duckmine.forecasting import backtests, classic
from duckmine.forecasting.history import History
from duckmine.forecasting.lagged import Lagged
from duckmine.forecasting.queries import OWN_METHODS
from duckmine.forecasting.seasons import find_season
from duckmine.forecasting.timeline import Timeline

MOST_CELLS = 20_000_000
_LARGEST_VALUE = 1e100
_FEWEST_VALUES_FOR_AN_ESTIMATOR = 60


class Forecast(Gathering):
    def compute(self, workers: Workers) -> pa.Array:
        options, horizon = self.options, self.options["horizon"]
        series, times, values = self._points()
        usable = np.isfinite(values)
        if not usable.any():
            raise Error("source has no row with both a time and a value; pass a table that has some.")
        left_out = np.bincount(series[~usable], minlength=series.max() + 1)
        timeline = Timeline.of(times[usable], options["dated"], options["step"])
        grid, notes = self._grid(series[usable], timeline.places(times[usable]), values[usable], left_out)
        # A series with no value still gets its rows, with NULLs and a note.
        present = ~np.isnan(grid).all(axis=1)
        season = options["season"] or find_season(grid[present], timeline.usual_seasons())
        history = History(grid[present], timeline, season)
        if season > history.length:
            raise Error(f"season is {season:,}, but the history has only {history.length:,} steps; lower it.")

        columns, methods = np.full((3, len(grid), horizon), np.nan), np.full(len(grid), None, object)
        columns[:, present], methods[present] = self._extend(history, workers)
        shape = f"Step {timeline}, {f'season {season}' if season > 1 else 'no season'}."
        if timeline.ends_early(times[usable]):
            shape += " The last period looks unfinished; if it is, filter it out."
        for number in np.flatnonzero(present & np.isnan(columns[1, :, 0])).tolist():
            notes[number].append("Too little history for an interval.")
        owner = np.arange(len(grid)).repeat(horizon)
        return to_struct(
            series=to_arrow(owner),
            time=to_arrow(np.tile(timeline.times(history.length + np.arange(horizon)), len(grid))),
            **{
                name: to_doubles(each.ravel())
                for name, each in zip(("forecast", "lower", "upper"), columns, strict=True)
            },
            method=to_text(methods.tolist()).take(to_arrow(owner)),
            notes=to_text([" ".join([shape, *each]) for each in notes]).take(to_arrow(owner)),
        )

    def _points(self) -> tuple[Array, Array, Array]:
        """Sorted, so that sums do not depend on the order of the rows. The value is NaN if it or the time is NULL."""
        if not self.batches("source"):
            raise Error("source has no rows; pass a table that has some.")
        series, times, amounts = pa.concat_arrays(self.batches("source")).flatten()
        values = np.where(nulls(times) | nulls(amounts), np.nan, view(amounts, np.float64))
        if (huge := values[np.isfinite(values) & (np.abs(values) > _LARGEST_VALUE)]).size:
            raise Error(f"value holds {huge.max():g}, past the limit of {_LARGEST_VALUE:g}; divide the column.")
        order = np.argsort(values)
        return view(series, np.int64)[order], view(times, np.int64)[order], values[order]

    def _grid(self, series: Array, places: Array, values: Array, left_out: Array) -> tuple[Array, list[list[str]]]:
        """A row of values for each series, and notes on what was done to it."""
        options, count, length = self.options, len(left_out), int(places.max()) + 1
        if count * (length + 6 * options["horizon"]) > MOST_CELLS:
            raise Error(
                f"source has {count:,} series of {length:,} steps, and horizon is {options['horizon']:,}, which is "
                f"past the limit of {MOST_CELLS:,} values; use a longer step, a shorter horizon or fewer series."
            )
        cells = series * length + places
        rows = np.bincount(cells, minlength=count * length).reshape(count, length)
        grid = np.bincount(cells, values, count * length).reshape(count, length)
        sums = options["repeats"] == "sum"
        grid = np.where(rows > 0, grid if sums else grid / np.maximum(rows, 1), np.nan)
        gaps = (rows == 0) & np.logical_or.accumulate(rows > 0, axis=1)
        # Rows that had to be added up are events, and a period without one had none. A stray duplicate
        # does not make them so.
        events = sums and np.count_nonzero(rows > 1) > 0.05 * np.count_nonzero(rows)
        zeros = options["gaps"] == "zero" or (options["gaps"] == "auto" and events)
        if zeros:
            grid[gaps] = 0
        counted = {
            "Left out {:,} row(s) without a time or a finite value.": left_out,
            f"{'Summed' if sums else 'Averaged'} the rows of {{:,}} repeated time(s).": (rows > 1).sum(axis=1),
            f"Took {{:,}} missing time(s) as {'zero' if zeros else 'unknown'}.": gaps.sum(axis=1),
        }
        return grid, [
            [note.format(counts[number]) for note, counts in counted.items() if counts[number]]
            for number in range(count)
        ]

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
