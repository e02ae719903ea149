"""What the charts share. Users' text is always a value in the data: no field or expression is made from it."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import altair as alt
from duckdb import DuckDBPyRelation

from duckmine.database.text import render

Record = dict[str, Any]

BLUE, ORANGE, GREY, INK = "#3572b0", "#e8833a", "#9aa5b1", "#1f2933"
COLOURS = (BLUE, ORANGE, "#3f9e6c", "#c8504f", "#8a6bbe", "#3fb0bd", "#c9a227", "#d67ab1")
LOW_TO_HIGH = (BLUE, "#f7f7f7", "#d9661f")
HALF, WIDE = 520, 1090
MOST_BARS = 20
SHARE, NUMBER, WHOLE = ".3~%", ",.4~r", ",.0f"


def over(result: DuckDBPyRelation, query: str) -> DuckDBPyRelation:
    """A query in which the result is called `__dm_result`."""
    found = result.query("__dm_result", query)
    assert found is not None
    return found


def records(rows: DuckDBPyRelation) -> list[Record]:
    return [dict(zip(rows.columns, row, strict=True)) for row in rows.fetchall()]


def summarised(result: DuckDBPyRelation, template: str, **fragments: object) -> list[Record]:
    return records(over(result, render(template, **fragments)))


def chart(rows: Iterable[Record]) -> alt.Chart:
    def known(value: Any) -> Any:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return alt.Chart({"values": [{name: known(value) for name, value in row.items()} for row in rows]})


def sized(drawing: Any, height: float = 300, width: int = HALF) -> Any:
    """`width` takes in the axes and legends; `height` is that of the plot alone."""
    return drawing.properties(width=width, height=height, autosize={"type": "fit-x", "contains": "padding"})


def tips(**formats: str) -> list[alt.Tooltip]:
    """A tooltip of these fields. An empty format is for text."""
    return [
        alt.Tooltip(f"{name}:{'Q' if shape else 'N'}", title=name.replace("_", " "), format=shape or alt.Undefined)
        for name, shape in formats.items()
    ]


def names_axis(**more: Any) -> alt.Axis:
    plain: dict[str, Any] = {"title": None, "ticks": False, "domain": False, "labelPadding": 6, "labelLimit": 190}
    return alt.Axis(**plain | more)


def whole_axis(title: str, span: int) -> alt.Axis:
    return alt.Axis(title=title, format=",d", tickCount=max(1, min(span, 8)), tickMinStep=1)


def log_ticks(low: float, high: float) -> Any:
    """Round values for a log scale, of which Vega would label too few."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    factors = (1,) if high > 500 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 4, 5, 6, 8)
    ticks = [tick for power in powers for factor in factors if low <= (tick := float(f"{factor}e{power}")) <= high]
    return ticks if len(ticks) > 1 else sorted({low, high})


def log_axis(field: str, title: str, shape: str, rows: Iterable[Record]) -> alt.X:
    values = [row[field] for row in rows if row[field]] or [1]
    ticks = log_ticks(min(values), max(values))
    axis = alt.Axis(title=f"{title} (log scale)", values=ticks, labelExpr=f"format(datum.value, '{shape}')")
    return alt.X(f"{field}:Q", axis=axis, scale=alt.Scale(type="log", nice=False, padding=12))


def series_colours(field: str, names: Sequence[str]) -> alt.Color:
    scale = alt.Scale(domain=list(names), range=list(COLOURS))
    legend = alt.Legend(title=None, orient="top", columns=3, labelLimit=150, symbolOpacity=1)
    return alt.Color(f"{field}:N", scale=scale, legend=legend if len(names) > 1 else None)


def white_if(test: str) -> Any:
    """The colour of text on a cell that may be dark."""
    return alt.condition(test, alt.value("white"), alt.value(INK))


def bars(values: Sequence[tuple[str, float]], title: str, shape: str, width: int = HALF) -> Any:
    base = chart({"name": name, "value": value} for name, value in values).encode(
        x=alt.X("value:Q", axis=alt.Axis(title=title, format=shape, tickCount=5)),
        y=alt.Y("name:N", sort=None, axis=names_axis(labelLimit=width * 0.4)),
        tooltip=tips(name="", value=shape),
    )
    amounts = base.mark_text(align="left", dx=4, color=INK).encode(text=alt.Text("value:Q", format=shape))
    return sized(base.mark_bar(color=BLUE, height={"band": 0.75}) + amounts, 24 * len(values), width)


def choice(title: str, names: Sequence[str]) -> alt.Parameter:
    """A list to choose from. Its value, `chosen`, is a place among the names."""
    options = alt.binding_select(options=list(range(len(names))), labels=list(names), name=title)
    return alt.param(name="chosen", value=0, bind=options)


def only(shown: int, total: int, what: str) -> str:
    """The sentence that ends the caption of a figure with only a part. `what` is like 'rules of highest lift'."""
    return f" Showing only the {shown:,} {what}, of {total:,}." if shown < total else ""


def amount(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
