"""The page of a forecast."""

import altair as alt
from duckdb import DuckDBPyRelation

from duckmine.database.text import identifier
from duckmine.features.inputs import is_number_type
from duckmine.report import tables
from duckmine.report.charts import (
    BLUE,
    INK,
    NUMBER,
    WIDE,
    chart,
    choice,
    only,
    sized,
    summarised,
    tips,
)
from duckmine.report.page import Figure, Page

MOST_SERIES, MOST_POINTS = 100, 20_000


def page(result: DuckDBPyRelation) -> Page:
    at = result.columns.index("time")
    series, dated = result.columns[0] if at else None, not is_number_type(str(result.types[at]))
    has_history = "actual" in result.columns[at:]
    points = summarised(
        result,
        "report_forecast",
        series=f"r.{identifier(series)}" if series else "''",
        at="epoch_ms(r.time)" if dated else "r.time",
        actual="r.actual" if has_history else "NULL",
        most_series=MOST_SERIES,
        most_points=MOST_POINTS,
    )
    named = {point["place"]: point for point in points}
    base = (
        chart(
            {key: point[key] for key in ("place", "at", "time", "actual", "forecast", "lower", "upper")}
            for point in points
        )
        .transform_filter("datum.place == chosen" if series else "true")
        .encode(x=_time_axis(dated, sorted({point["at"] for point in points})))
    )
    past, ahead = base.transform_filter("datum.forecast === null"), base.transform_filter("datum.forecast !== null")
    few = len(points) <= 120 * len(named)
    y = alt.Y("forecast:Q", axis=alt.Axis(title=None, tickCount=6)).scale(zero=False)
    band = ahead.mark_area(color=BLUE, opacity=0.18)
    if sum(point["forecast"] is not None for point in points) <= len(named):
        band = ahead.mark_rule(color=BLUE, opacity=0.3, strokeWidth=10)  # One step makes no area.
    # It joins the last known value to the first forecast.
    link = base.transform_calculate(value="datum.forecast === null ? datum.actual : datum.forecast")
    history = [
        link.mark_line(color=BLUE, strokeDash=[3, 3], strokeWidth=1).encode(y="value:Q"),
        past.mark_line(color=INK, strokeWidth=1.5).encode(y="actual:Q"),
        past.mark_circle(color=INK, size=22 if few else 6, opacity=1).encode(
            y="actual:Q", tooltip=tips(time="", actual=NUMBER)
        ),
    ]
    drawing = alt.layer(
        band.encode(y="lower:Q", y2="upper:Q"),
        *(history if has_history else []),
        ahead.mark_line(color=BLUE, strokeWidth=2.5).encode(y=y),
        ahead.mark_circle(color=BLUE, size=45 if few else 12, opacity=1).encode(
            y=y, tooltip=tips(time="", forecast=NUMBER, lower=NUMBER, upper=NUMBER)
        ),
        ahead.transform_window(step="row_number()")
        .transform_filter("datum.step == 1")
        .transform_lookup("place", alt.LookupData(chart(map(_remark, named.values())).data, "place", ["remark"]))
        .mark_text(align="left", baseline="bottom", dy=-8, color="#5f6b7a", limit=WIDE - 80)
        .encode(x=alt.value(0), y=alt.value(0), text="remark:N"),
    )
    if series:
        drawing = drawing.add_params(choice(series, [point["series"] for point in named.values()]))
    caption = "The forecast is blue, inside its interval"
    caption += ", and the past is black." if has_history else ". To see the past too, call forecast with history := 60."
    caption += only(len(named), points[0]["all_series"], "series with the largest forecasts")
    rows = (
        result.filter("actual IS NULL AND forecast IS NOT NULL").project("* EXCLUDE (actual)")
        if has_history
        else result
    )
    rows = rows.project(f"* REPLACE ({', '.join(tables.as_text(name) for name in (series, 'time') if name)})")
    figures = [
        Figure("What comes next", caption, sized(drawing, 340, WIDE), wide=True),
        tables.table("The forecasts", rows.project("* EXCLUDE (notes)"), "first rows"),
    ]
    return Page(f"Forecast by {series}" if series else "Forecast", figures=figures)


def _remark(point: dict[str, object]) -> dict[str, object]:
    return {"place": point["place"], "remark": f"Method: {point['method']}. {point['notes'] or ''}"}


def _time_axis(dated: bool, times: list[int]) -> alt.X:
    if not dated:
        return alt.X("at:Q", axis=alt.Axis(title="Time", format="d", tickMinStep=1)).scale(
            zero=False, nice=False, padding=12
        )
    formats = {
        "month": "%b %Y",
        "quarter": "%b %Y",
        "year": "%Y",
        "week": "%d %b",
        "date": "%d %b",
        "hours": "%H:%M",
        "minutes": "%H:%M",
    }
    axis = alt.Axis(title=None, format=formats, tickCount=min(len(times), 10), labelFlush=False)
    return alt.X("at:T", axis=axis).scale(type="utc", padding=12)
