"""Learning curves, folds, and the choice of k."""

from collections.abc import Iterable
from typing import Any

import altair as alt
from duckdb import DuckDBPyRelation

from duckmine.models.fitted import Fitted
from duckmine.report.charts import (
    BLUE,
    GREY,
    INK,
    NUMBER,
    WHOLE,
    Record,
    amount,
    chart,
    records,
    series_colours,
    sized,
    tips,
    whole_axis,
)
from duckmine.report.page import Figure, Page

_METRIC_NAMES = {
    "roc_auc": "Area under ROC",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
    "r2": "R²",
}
_ERRORS = ("rmse", "mae", "log_loss")


def curves(model: Fitted) -> list[Figure]:
    """The record that training kept of its choice of epochs, rounds or neighbours, if it made one."""
    state, target, classifies = model.predictor.state, model.schema.target, bool(model.schema.labels)
    error = f"Root mean squared error of {'the probabilities' if classifies else target}"
    if model.method == "mlp":
        errors = {"held-out rows": state["held_out_errors"], "training rows": state["training_errors"]}
        lines = {name: enumerate((each**0.5).tolist(), 1) for name, each in errors.items() if len(each)}
        caption = "The error after each pass over the rows. The dashes mark the epoch that was kept."
        return [Figure("Learning curve", caption, _lines(lines, "Epoch", error, state["epoch"]))]
    if len(losses := state.get("held_out_losses", ())):
        rounds = len(state["roots"]) // len(state["base"])
        lines = {"held-out rows": enumerate((losses if classifies else losses**0.5).tolist(), 1)}
        caption = "The error on held-out rows after each round of trees. The dashes mark the last round that was kept."
        return [Figure("Learning curve", caption, _lines(lines, "Round", "Log loss" if classifies else error, rounds))]
    if state.get("trials"):
        drawing = _lines({"": state["trials"]}, "Neighbours, k", "Accuracy" if classifies else error, state["k"])
        caption = "Each training row, decided by its nearest others. The dashes mark the k that was chosen."
        return [Figure("How many neighbours", caption, drawing)]
    return []


def _lines(lines: dict[str, Any], across: str, measure: str, marked: int | None, height: int = 300) -> Any:
    points = [{"on": name, "at": x, "value": y} for name, line in lines.items() for x, y in line]
    steps = [point["at"] for point in points]
    base = chart(points).encode(
        x=alt.X("at:Q", axis=whole_axis(across, max(steps) - min(steps))).scale(zero=False, nice=False, padding=10),
        y=alt.Y("value:Q", axis=alt.Axis(title=measure, tickCount=6, titleLimit=height)).scale(zero=False),
        color=series_colours("on", list(lines)),
    )
    dots = base.mark_circle(size=50, opacity=int(len(points) <= 40))
    drawing = base.mark_line() + dots.encode(tooltip=[alt.Tooltip("at:Q", title=across), *tips(value=NUMBER)])
    if marked is not None:
        drawing += chart([{"at": marked}]).mark_rule(color=INK, strokeDash=[4, 4]).encode(x="at:Q")
    return sized(drawing, height)


def choice_of_k_page(result: DuckDBPyRelation) -> Page:
    rows = records(result.order("k ASC"))
    best = max(_known(rows, "silhouette"), key=lambda pair: pair[1], default=(None,))[0]

    def figure(column: str, title: str, measure: str, caption: str) -> list[Figure]:
        line = _known(rows, column)
        return [Figure(title, caption, _lines({"": line}, "Segments, k", measure, best, 220))] if line else []

    figures = [
        *figure("silhouette", "How distinct the segments are", "Silhouette", "Higher is better."),
        *figure("within", "How tight they are", "Mean distance to the centre", "Look for where the fall slows."),
        *figure("smallest_cluster", "The smallest segment", "Rows", "A tiny one holds outliers."),
        *figure("between", "How far apart they are", "Mean distance between centres", "In scaled units."),
    ]
    summary = f"The dashes mark the best silhouette, at k = {best}." if best else ""
    return Page("How many segments?", summary, figures)


def _known(rows: Iterable[Record], column: str) -> list[tuple[int, float]]:
    return [(row["k"], float(row[column])) for row in rows if row.get(column) is not None]


def folds_page(result: DuckDBPyRelation) -> Page:
    metrics: dict[str, list[Record]] = {}
    measured = result.filter("isfinite(value)").project(
        "metric, fold, value::DOUBLE AS value, baseline::DOUBLE AS baseline"
    )
    for row in records(measured):
        metrics.setdefault(row["metric"], []).append(row)
    page = Page("Cross-validation", "How the method does on rows that it did not learn from, fold by fold.")
    for metric, rows in metrics.items():
        name, values = _METRIC_NAMES.get(metric, metric.replace("_", " ").capitalize()), [row["value"] for row in rows]
        page.facts[name] = mean = amount(sum(values) / len(values))
        base = chart(rows).encode(
            x=alt.X("fold:O", axis=alt.Axis(title="Fold", labelAngle=0, labelOverlap=True)),
            tooltip=tips(fold=WHOLE, value=NUMBER, baseline=NUMBER),
        )
        dots = base.mark_circle(color=BLUE, size=70, opacity=1).encode(
            y=alt.Y("value:Q", axis=alt.Axis(title=name, tickCount=5)).scale(zero=False, padding=10)
        )
        baselines = base.mark_point(color=GREY, size=40).encode(y="baseline:Q")
        caption = (
            f"Mean {mean}, from {amount(min(values))} to {amount(max(values))}; "
            f"{'lower' if metric in _ERRORS else 'higher'} is better. Grey rings are a guess from the average alone."
        )
        page.figures.append(Figure(name, caption, sized(baselines + dots, 160)))
    return page
