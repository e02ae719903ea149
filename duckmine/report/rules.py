"""The page of association rules."""

from typing import Any

import altair as alt
from duckdb import DuckDBPyRelation

from duckmine.database.text import identifier, literal
from duckmine.report import baskets, network, tables
from duckmine.report.charts import (
    GREY,
    HALF,
    NUMBER,
    SHARE,
    WHOLE,
    WIDE,
    Record,
    chart,
    log_axis,
    only,
    records,
    sized,
    summarised,
    tips,
)
from duckmine.report.page import Figure, Page

MOST_POINTS = 2000
_ORDER = "lift DESC NULLS LAST, count DESC, rule ASC"


def page(result: DuckDBPyRelation) -> Page:
    groups = [name for name in result.columns[: result.columns.index("antecedent")] if name != "rule"]
    where = "".join(f" || {literal(f'; {name} = ')} || {tables.text_of(name)}" for name in groups)
    rules = result.project(
        f"CAST(antecedent AS VARCHAR[]) AS antecedent, CAST(consequent AS VARCHAR[]) AS consequent, "
        f"rule{where} AS rule, count, CAST(support AS DOUBLE) AS support, "
        "CAST(confidence AS DOUBLE) AS confidence, CAST(lift AS DOUBLE) AS lift"
    )
    best, total = records(rules.order(_ORDER).limit(MOST_POINTS)), len(result)
    pairs = rules.filter("len(antecedent) = 1 AND len(consequent) = 1")
    pairs = pairs.project("antecedent[1] AS item_a, consequent[1] AS item_b, count, lift")
    figures = []
    if len(pairs):
        about = "Rules of one item (a row) that leads to another (a column)."
        figures.append(baskets.heat_map(pairs, about + " Of several groups, the highest lift." * bool(groups)))
    figures.insert(0, _scatter(rules, best, total, wide=all(figure.wide for figure in figures)))
    cells = [
        tables.as_text(name) if name in groups else identifier(name)
        for name in result.columns
        if name not in ("antecedent", "consequent")
    ]
    listed = tables.table("The rules", result.order(_ORDER).project(", ".join(cells)), "rules of highest lift")
    summary = (
        "Support is how common a rule is, confidence how often it holds, "
        "and lift how many times more often than by chance."
    )
    return Page(
        f"{total:,} association rule{'s' * (total != 1)}", summary, [*network.figure(best, total), *figures, listed]
    )


def _scatter(rules: DuckDBPyRelation, best: list[Record], total: int, wide: bool) -> Figure:
    formats = {"rule": "", "count": WHOLE, "support": SHARE, "confidence": SHARE, "lift": NUMBER}
    density = summarised(rules, "report_rule_density", columns=110 if wide else 44) if len(best) < total else []
    y = alt.Y("confidence:Q", scale=alt.Scale(zero=False, nice=False, padding=12), title="Confidence")
    place: dict[str, Any] = {
        "x": log_axis("support", "Support", ".2~p", best + density),
        "y": y.axis(format=".1~%", tickCount=6),
    }
    points = (
        chart({name: rule[name] for name in formats} for rule in reversed(best))
        .mark_circle(size=60 if len(best) < 500 else 24, opacity=0.85)
        .encode(**place, color=network.lift_colour(), tooltip=tips(**formats))
    )
    caption = "A dot for each rule; point at it to read it. Scroll with Shift to zoom, and drag to move."
    caption += only(len(best), total, "rules of highest lift")
    layers = [points.add_params(alt.selection_interval(bind="scales", zoom="wheel![event.shiftKey]"))]
    if density:
        caption += " The grey squares show where all of them lie."
        shade = alt.Opacity("rules:Q", scale=alt.Scale(type="log", range=[0.15, 0.7]), legend=None)
        cells = chart(density).mark_square(color=GREY, size=70)
        layers.insert(0, cells.encode(**place, opacity=shade, tooltip=tips(rules=WHOLE)))
    return Figure("How common and how reliable", caption, sized(alt.layer(*layers), 400, WIDE if wide else HALF), wide)
