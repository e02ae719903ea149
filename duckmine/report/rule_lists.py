"""The rules of a classifier."""

import altair as alt
from duckdb import DuckDBPyRelation

from duckmine.report import tables
from duckmine.report.charts import COLOURS, SHARE, WHOLE, chart, log_axis, only, records, series_colours, sized, tips
from duckmine.report.page import Figure
from duckmine.report.rules import MOST_POINTS


def figures(described: DuckDBPyRelation) -> list[Figure]:
    weighted = len(described.filter("value IS NOT NULL")) > 0
    columns = "description AS rule, count AS rows, confidence"
    listed = described.project(
        f"CASE kind WHEN 'rule' THEN number END AS number, {columns}{', value AS weight' * weighted}"
    )
    table = tables.table("The rules", listed, "first rules", "With the training rows that each one covers.")
    rules = described.filter("kind = 'rule' AND count > 0")
    largest = rules.order("count DESC, number ASC").limit(MOST_POINTS)
    points = records(largest.project(f"{columns}, coalesce(CAST(prediction AS VARCHAR), 'against a class') AS answer"))
    if not points:
        return [table]
    answers = sorted({point["answer"] for point in points})
    drawing = (
        chart(points)
        .mark_circle(size=60, opacity=0.7, color=COLOURS[0])
        .encode(
            x=log_axis("rows", "Training rows covered", WHOLE, points),
            y=alt.Y("confidence:Q", title="Confidence").scale(zero=False, nice=False, padding=12).axis(format=".0%"),
            tooltip=tips(rule="", rows=WHOLE, confidence=SHARE),
        )
    )
    if len(answers) <= len(COLOURS):
        drawing = drawing.encode(color=series_colours("answer", answers))
    caption = "A dot for each rule; point at it to read it." + only(len(points), len(rules), "rules with most rows")
    return [Figure("How wide and how reliable the rules are", caption, sized(drawing)), table]
