"""The pages of pairs, itemsets and generalized rules."""

import altair as alt
import numpy as np
from duckdb import DuckDBPyRelation
from scipy.cluster.hierarchy import leaves_list, linkage

from duckmine.database.text import identifier
from duckmine.report import tables
from duckmine.report.charts import (
    HALF,
    LOW_TO_HIGH,
    MOST_BARS,
    NUMBER,
    WHOLE,
    WIDE,
    Record,
    bars,
    chart,
    log_ticks,
    names_axis,
    only,
    sized,
    summarised,
    tips,
)
from duckmine.report.page import Figure, Page


def pairs_page(result: DuckDBPyRelation) -> Page:
    names = "CAST(item_a AS VARCHAR) AS item_a, CAST(item_b AS VARCHAR) AS item_b"
    pairs = result.project(f"* REPLACE ({names})")
    picture = heat_map(pairs, "A blank pair is not in the result.", both_ways=True)
    listed = tables.table("The pairs", pairs.order("count DESC, item_a ASC, item_b ASC"), "commonest pairs")
    return Page(f"{len(result):,} pairs of items", "How often two items share a basket.", [picture, listed])


def heat_map(pairs: DuckDBPyRelation, about: str, both_ways: bool = False) -> Figure:
    cells = summarised(pairs, "report_pairs", most=36 if both_ways else 20)
    total = cells[0]["items"]
    if both_ways:
        cells += [cell | {"item": cell["with"], "with": cell["item"]} for cell in cells]
    items = _alike_together(cells)
    rows, columns = ([item for item in items if any(c[side] == item for c in cells)] for side in ("item", "with"))
    reach = max([2, *(max(cell["lift"], 1 / cell["lift"]) for cell in cells if cell["lift"])])
    scale = alt.Scale(type="log", domain=[1 / reach, 1, reach], range=list(LOW_TO_HIGH), interpolate="lab")
    ticks, wide = log_ticks(1 / reach, reach), both_ways or max(map(len, items)) > 18
    drawing = (
        chart(cells)
        .mark_rect(stroke="white")
        .encode(
            x=alt.X("with:N", scale=alt.Scale(domain=columns), axis=names_axis(labelAngle=-50, labelLimit=260)),
            y=alt.Y("item:N", scale=alt.Scale(domain=rows), axis=names_axis(labelLimit=260)),
            color=alt.Color(
                "lift:Q",
                scale=scale,
                legend=alt.Legend(title="Lift", values=ticks, labelExpr="format(datum.value, ',.2~r')"),
            ),
            tooltip=tips(**{"item": "", "with": "", "count": WHOLE, "lift": NUMBER}),
        )
    )
    caption = f"{about} Orange is more often than chance, and blue less."
    caption += only(len(items), total, "items of the commonest pairs")
    width = min(WIDE, 90 + 7 * max(map(len, items)) + 28 * len(columns)) if wide else HALF
    return Figure("Which items go together", caption, sized(drawing, max(19 * len(rows), 60), width), wide)


def _alike_together(cells: list[Record]) -> list[str]:
    items = sorted({cell[side] for cell in cells for side in ("item", "with")})
    lifts = np.zeros((len(items), len(items)))
    for cell in cells:
        lifts[items.index(cell["item"]), items.index(cell["with"])] = cell["lift"] or 0
    apart = 1 / (1 + np.maximum(lifts, lifts.T)[np.triu_indices(len(items), 1)])
    return [items[place] for place in leaves_list(linkage(apart, "average"))] if len(items) > 1 else items


def itemsets_page(result: DuckDBPyRelation) -> Page:
    groups = "".join(f"{tables.as_text(name)}, " for name in result.columns[: result.columns.index("items")])
    named = result.project(f"* REPLACE ({groups}array_to_string(CAST(items AS VARCHAR[]), ', ') AS items)")
    sets = named.order("count DESC, items ASC")
    figures = [
        _commonest(part, "items", what, "By the baskets that hold them.", HALF)
        for what, part in (("items", sets.filter("length = 1")), ("combinations", sets.filter("length > 1")))
        if len(part)
    ]
    return Page(f"{len(result):,} itemsets", "", [*figures, tables.table("The itemsets", sets, "commonest itemsets")])


def generalized_page(result: DuckDBPyRelation) -> Page:
    rules = result.order("count DESC, rule ASC").project("COLUMNS(lambda c: c NOT IN ('antecedent', 'any_of'))")
    figures = [
        _commonest(rules, "rule", "rules", "By the baskets that hold the antecedent, exceptions included.", WIDE),
        tables.table("The rules", rules, "commonest rules"),
    ]
    summary = "Baskets with all the items on the left hold at least one of those on the right."
    return Page(f"{len(result):,} generalized rules", summary, figures)


def _commonest(rows: DuckDBPyRelation, name: str, what: str, about: str, width: int) -> Figure:
    """The columns before `name` are groups."""
    parts = ", ".join(map(identifier, rows.columns[: rows.columns.index(name) + 1]))
    counts = rows.order(f"count DESC, {name} ASC").limit(MOST_BARS).project(f"concat_ws(': ', {parts}), count")
    caption = about + only(MOST_BARS, len(rows), f"commonest {what}")
    return Figure(
        f"The commonest {what}", caption, bars(counts.fetchall(), "Baskets", WHOLE, width), wide=width == WIDE
    )
