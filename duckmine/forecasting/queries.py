"""The query of `forecast`."""

import re
from typing import Any

from duckmine.database.runs import TaskKind
from duckmine.database.sources import Column, Table
from duckmine.database.text import render
from duckmine.errors import Error
from duckmine.features.inputs import WHOLE, is_number_type

OWN_METHODS = ("naive", "seasonal_naive", "smoothing")

# A step is some months, or some microseconds.
_DAY = 86_400_000_000
STEPS = {
    "second": (False, 1_000_000),
    "minute": (False, 60_000_000),
    "hour": (False, 3_600_000_000),
    "day": (False, _DAY),
    "week": (False, 7 * _DAY),
    "month": (True, 1),
    "quarter": (True, 3),
    "year": (True, 12),
}

_RESULT_NAMES = ("time", "forecast", "lower", "upper", "method", "notes")
_FORECAST = TaskKind(
    "forecast",
    "duckmine.forecasting.task:Forecast",
    "series BIGINT, time BIGINT, forecast DOUBLE, lower DOUBLE, upper DOUBLE, method VARCHAR, notes VARCHAR, "
    "actual DOUBLE",
)


def forecast(table: Table, owner: str, options: dict[str, Any]) -> str:
    time, value = table.column("time", options["time"]), table.column("value", options["value"])
    series = table.column("series", options["series"]) if options["series"] else None
    if not is_number_type(value.type):
        raise Error(f"value names {value.name!r}, which is {value.type}; cast it to a number.")
    if series and series.name.lower() in (*_RESULT_NAMES, *["actual"] * bool(options["history"])):
        raise Error(f"series names {series.name!r}, which is also a column of the result; rename it.")
    if series in (time, value) or time == value:
        repeated = time if time in (series, value) else value
        raise Error(f"time, value and series name {repeated.name!r} twice; give each its own column.")
    to_number, from_number = _time_conversions(time, options["step"])
    dated = not re.fullmatch(WHOLE, time.type)
    return render(
        "forecast",
        scan=table.scan,
        series=f"__dm_row.{series.quoted}" if series else "0",
        time=to_number,
        value=value.quoted,
        series_column=f"s.series AS {series.quoted}," if series else "",
        result_time=from_number,
        actual=", f.actual" if options["history"] else "",
        run=_FORECAST.query(owner, options | {"dated": dated}, {"source": render("forecast_points")}),
    )


def _time_conversions(time: Column, step: str | None) -> tuple[str, str]:
    """SQL from the column to a BIGINT, and from `f.time` back."""
    column = f"__dm_row.{time.quoted}"
    if re.fullmatch(WHOLE, time.type):
        if step:
            raise Error(f"step is {step!r}, but time {time.name!r} holds plain numbers; leave step out.")
        return f"CAST({column} AS BIGINT)", "f.time"
    if not time.type.startswith(("DATE", "TIMESTAMP")) or time.is_list:
        raise Error(f"time names {time.name!r}, which is {time.type}; cast it to a date, a timestamp or an integer.")
    if time.type == "DATE" and step in ("second", "minute", "hour"):
        raise Error(f"step is {step!r}, but time {time.name!r} holds dates; use 'day' or a longer step.")
    back = "make_timestamptz(f.time)" if "ZONE" in time.type else f"CAST(make_timestamp(f.time) AS {time.type})"
    return f"CASE WHEN isfinite({column}) THEN epoch_us({column}) END", back
