"""What sets segments apart, their sizes, and a Kohonen map's cells."""

from typing import NamedTuple

import altair as alt
import numpy as np
from duckdb import DuckDBPyRelation

from duckmine.compute.arrays import Array
from duckmine.errors import Error
from duckmine.models.clusters.hierarchy import Hierarchy
from duckmine.models.clusters.kohonen import Map
from duckmine.models.clusters.segments import Segments
from duckmine.report import dendrogram, tables
from duckmine.report.charts import (
    BLUE,
    HALF,
    LOW_TO_HIGH,
    MOST_BARS,
    SHARE,
    WHOLE,
    WIDE,
    Record,
    bars,
    chart,
    choice,
    names_axis,
    only,
    series_colours,
    sized,
    tips,
    white_if,
)
from duckmine.report.page import Figure, Page
from duckmine.report.trial import Trial

MOST_SEGMENTS, MOST_TRAITS = 10, 24


class _Trait(NamedTuple):
    """A column, or one category of it."""

    name: str
    values: list[str]
    """In its own units: for each segment, and then for all the rows."""
    gaps: Array
    """From the average row, in the units of the distance."""


def figures(model: Segments) -> list[Figure]:
    traits, total = _traits(model)
    part = only(len(traits), total, "columns and categories that differ most")
    if isinstance(model, Map):
        return _maps(model, traits, part)
    largest = _largest(model, MOST_BARS)
    sizes = bars([(f"Segment {each + 1}", int(model.sizes[each])) for each in largest], "Rows", WHOLE)
    caption = "Their training rows." + only(len(largest), len(model.sizes), "largest segments")
    merges = dendrogram.figure(model) if isinstance(model, Hierarchy) else []
    return [_profiles(model, traits, part), *merges, Figure("How large the segments are", caption, sizes)]


def table(described: DuckDBPyRelation) -> Figure:
    rows = described.filter("kind = 'cluster'").project("number AS segment, count AS rows, description")
    return tables.table("The segments in words", rows, "first segments")


def judge(page: Page, trial: Trial) -> None:
    """Adds how the source's rows fall into the segments."""
    model = trial.fitted.predictor
    assert isinstance(model, Segments)
    query = f"SELECT s.n, count(*) FROM (SELECT {trial.call('predict')} AS n FROM {trial.rows}) s GROUP BY s.n"
    sizes = np.zeros(len(model.sizes), np.int64)
    for number, count in trial.con.sql(query).fetchall():
        sizes[number - 1] = count
    if not sizes.any():
        raise Error("source has no rows; pass a table that has some.")
    both, largest = {"training": model.sizes, "source": sizes}, _largest(model, MOST_BARS)
    drawing = chart(
        {"segment": each + 1, "of": name, "rows": int(counts[each]), "share": float(counts[each] / counts.sum())}
        for each in largest
        for name, counts in both.items()
    ).encode(
        x=alt.X("segment:O", axis=alt.Axis(title="Segment", labelAngle=0, labelOverlap=True)),
        xOffset=alt.XOffset("of:N", sort=None),
        y=alt.Y("share:Q", axis=alt.Axis(title="Share of rows", format=".1~%", tickCount=5)),
        color=series_colours("of", list(both)),
        tooltip=tips(segment="", of="", rows=WHOLE, share=SHARE),
    )
    caption = f"The source's {sizes.sum():,} rows, beside those of training."
    caption += only(len(largest), len(sizes), "largest segments")
    page.figures.append(Figure("Where the source's rows fall", caption, sized(drawing.mark_bar(), 220)))


def _largest(model: Segments, most: int) -> list[int]:
    return sorted(np.argsort(-model.sizes, kind="stable")[:most].tolist())


def _traits(model: Segments) -> tuple[list[_Trait], int]:
    """Those that differ most among the segments, by column, and how many there are."""
    space, profiles, gaps = model.space, model.profiles, model.centres - model.middle
    spreads = np.average(np.square(gaps), axis=0, weights=model.sizes)
    places = np.searchsorted(space.firsts, np.arange(space.width), "right") - 1
    varied = [slot for slot in np.argsort(-spreads, kind="stable").tolist() if spreads[slot] > 1e-12] or [0]
    columns = list(dict.fromkeys(places[varied].tolist()))
    traits = []
    for slot in sorted(varied[:MOST_TRAITS], key=lambda slot: columns.index(places[slot])):
        place = int(places[slot])
        axis = space.axes[place]
        if axis.scale:
            typical = [profiles.typical(cluster, place) for cluster in range(len(model.sizes))]
            name, values = space.features[axis.feature].name, [*(own for own, _ in typical), typical[0][1]]
        else:
            shares = np.abs(np.append(model.centres[:, slot], model.middle[slot])) / space.height(axis)
            name, values = profiles.category(place, slot - space.firsts[place]), [f"{each:.0%}" for each in shares]
        traits.append(_Trait(name, values, gaps[:, slot]))
    return traits, len(varied)


def _shade() -> alt.Color:
    return alt.Color(
        "gap:Q", scale=alt.Scale(domain=[-1, 0, 1], range=list(LOW_TO_HIGH), interpolate="lab"), legend=None
    )


def _profiles(model: Segments, traits: list[_Trait], part: str) -> Figure:
    shown = _largest(model, MOST_SEGMENTS)
    reach = max(float(np.average(np.abs(trait.gaps), weights=model.sizes)) for trait in traits) * 1.5 or 1.0
    cells: list[Record] = []
    for trait in traits:
        cells.append({"column": trait.name, "segment": "All rows|100%", "value": trait.values[-1], "gap": 0})
        for each in shown:
            heading = f"Segment {each + 1}|{model.sizes[each] / model.sizes.sum():.1%}"
            gap = float(np.clip(trait.gaps[each] / reach, -1, 1))
            cells.append({"column": trait.name, "segment": heading, "value": trait.values[each], "gap": gap})
    step = min(150, 860 // (len(shown) + 1))
    across = names_axis(
        orient="top", labelAngle=0, labelExpr="split(datum.label, '|')", labelFontSize=12, labelPadding=20
    )
    base = chart(cells).encode(
        x=alt.X("segment:N", sort=None, axis=across),
        y=alt.Y("column:N", sort=None, axis=names_axis(labelFontSize=12, labelLimit=220)),
        tooltip=tips(column="", value=""),
    )
    drawing = base.mark_rect(stroke="white", strokeWidth=2).encode(color=_shade()) + base.mark_text(
        fontSize=12, limit=step - 4
    ).encode(text="value:N", color=white_if("abs(datum.gap) > 0.75"))
    caption = "Typical values in each column's own units, and shares of categories. Orange is above the average row, "
    caption += f"and blue below.{only(len(shown), len(model.sizes), 'largest segments')}{part}"
    drawing = drawing.properties(width=step * (len(shown) + 1), height=26 * len(traits))
    return Figure("What sets each segment apart", caption, drawing, wide=True)


def _maps(model: Map, traits: list[_Trait], part: str) -> list[Figure]:
    width = model.state["width"]
    height, wide = len(model.sizes) // width, width > 12
    step = min((WIDE - 50 if wide else HALF - 50) / width, 90)
    cells = [
        {"segment": cell + 1, "row": cell // width + 1, "column": cell % width + 1, "rows": rows}
        for cell, rows in enumerate(model.sizes.tolist())
    ]

    def grid(rows: list[Record], colour: alt.Color, dark: str, **formats: str) -> alt.LayerChart:
        base = chart(rows).encode(
            x=alt.X("column:O", axis=names_axis(orient="top", labelAngle=0, labelOverlap=True)),
            y=alt.Y("row:O", axis=names_axis()),
            tooltip=tips(segment="", rows=WHOLE, **formats),
        )
        layers = [base.mark_rect(stroke="white", strokeWidth=2).encode(color=colour)]
        if step >= 28:
            text = base.mark_text(limit=step - 3, fontSize=11 if step > 44 else 9)
            layers.append(text.encode(text="value:N", color=white_if(dark)))
        return alt.LayerChart(layer=layers).properties(width=step * width, height=max(14, min(step, 56)) * height)

    sizes = [
        cell | {"value": f"{cell['rows']:,}", "profile": model.profiles.distinction(place) if cell["rows"] else ""}
        for place, cell in enumerate(cells)
    ]
    shade = alt.Color("rows:Q", scale=alt.Scale(domainMin=0, range=["#f4f7fb", BLUE]), legend=None)
    values = [
        cell | {"place": place, "value": value, "gap": float(gap / (np.abs(trait.gaps).max() or 1))}
        for place, trait in enumerate(traits)
        for cell, value, gap in zip(cells, trait.values, trait.gaps, strict=False)
    ]
    plane = grid(values, _shade(), "abs(datum.gap) > 0.75", value="").transform_filter("datum.place == chosen")
    return [
        Figure(
            "Rows in each cell of the map",
            "Cells that touch hold similar rows. Point at one to see what sets it apart.",
            grid(sizes, shade, f"datum.rows > {0.75 * model.sizes.max()}", profile=""),
            wide,
        ),
        Figure(
            "A column across the map",
            f"Each cell's typical value. Orange is above the average row, and blue below.{part}",
            plane.add_params(choice("Column", [trait.name for trait in traits])),
            wide,
        ),
    ]
