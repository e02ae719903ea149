"""How well a classifier does: its confusion, ROC and gains. DuckDB counts the rows."""

from collections import Counter
from typing import Any

import altair as alt
from duckdb import DuckDBPyRelation

from duckmine.calling import calls
from duckmine.database.text import literal, render
from duckmine.errors import Error, listing
from duckmine.functions import FUNCTIONS
from duckmine.models.fitted import find_label
from duckmine.report.charts import (
    BLUE,
    GREY,
    HALF,
    SHARE,
    WHOLE,
    WIDE,
    Record,
    chart,
    names_axis,
    only,
    records,
    series_colours,
    sized,
    tips,
    white_if,
)
from duckmine.report.page import Figure, Page
from duckmine.report.trial import Trial

MOST_CLASSES, MOST_CURVES = 16, 6
_CURVE_STEPS = 100

Counts = Counter[tuple[str, str]]


def confusion_page(result: DuckDBPyRelation) -> Page:
    counts = _counts(result)
    return Page("Confusion", figures=[_confusion(counts, [*dict.fromkeys(name for pair in counts for name in pair)])])


def judge(page: Page, trial: Trial, place: int | None) -> None:
    """Adds the figures and facts. The curves are of the label in `place`, or else of the commonest."""
    schema, labels = trial.fitted.schema, trial.fitted.schema.labels
    spelled = _counts(calls.run(FUNCTIONS["confusion"], {"model": trial.model, "source": trial.source}, trial.con))
    if not spelled:
        raise Error(f"source has no row with a value of {schema.target!r}; pass rows whose outcome is known.")
    places = {name: find_label(schema, name) for pair in spelled for name in pair}
    label_of = {name: name if found is None else labels[found] for name, found in places.items()}
    counts, sizes = Counts(), Counter[str]()
    for (actual, predicted), count in spelled.items():
        counts[label_of[actual], label_of[predicted]] += count
        sizes[label_of[actual]] += count
    if not sizes.keys() & labels:
        raise Error(
            f"source's {schema.target!r} holds {listing(map(repr, sizes))}, but the model's labels are "
            f"{listing(map(repr, labels))}; spell them the same."
        )
    total, usual = sizes.total(), labels[int(trial.fitted.prior.argmax())]
    page.facts |= {
        "rows judged, those with a target": f"{total:,}",
        f"right; always answering {usual} gets {sizes[usual] / total:.1%}": (
            f"{sum(counts[label, label] for label in labels) / total:.1%}"
        ),
    }
    page.figures.append(_confusion(counts, [*dict.fromkeys([*labels, *sizes])]))

    wanted = [label for label, _ in sizes.most_common() if label in labels] if place is None else [labels[place]]
    if not (ranked := [label for label in wanted if 0 < sizes[label] < total]):
        page.notes.append(f"There are no ROC or gains curves: they need rows with and without the label {wanted[0]}.")
        return
    curves = {
        label: _curve(trial, label, [name for name in label_of if label_of[name] == label])
        for label in ranked[:MOST_CURVES]
    }
    page.facts |= {f"area under ROC, for {label}": f"{points[0]['area']:.3f}" for label, points in curves.items()}
    page.figures += _curve_figures(curves, schema.target, only(len(curves), len(ranked), "commonest classes"))


def _counts(confusion: DuckDBPyRelation) -> Counts:
    counts = Counts()
    for actual, predicted, count in confusion.project("actual::VARCHAR, predicted::VARCHAR, count").fetchall():
        counts[actual, predicted] += count
    return counts


def _confusion(counts: Counts, labels: list[str]) -> Figure:
    sizes, claimed = Counter[str](), {predicted for _, predicted in counts}
    for (actual, _), count in counts.items():
        sizes[actual] += count
    present = [label for label in labels if label in sizes or label in claimed]
    commonest = sorted(present, key=lambda label: -sizes[label])[:MOST_CLASSES]
    shown = [label for label in present if label in commonest]
    cells = [(a, p, counts[a, p]) for a in shown for p in shown]
    if len(shown) < len(present):
        rest = f"({len(present) - len(shown):,} more)"
        cells += [(a, rest, sizes[a] - sum(counts[a, p] for p in shown)) for a in shown]
    base = chart({"actual": a, "predicted": p, "rows": n, "share_of_actual": n / (sizes[a] or 1)} for a, p, n in cells)
    wide, few = len(shown) > 6, len(shown) <= 4
    across = names_axis(labelAngle=0 if few else -40, labelLimit=85 if few else 130, orient="top", title="Predicted")
    base = base.encode(
        x=alt.X("predicted:N", sort=None, axis=across),
        y=alt.Y("actual:N", sort=None, axis=names_axis(labelLimit=120, title="Actual")),
        tooltip=tips(actual="", predicted="", rows=WHOLE, share_of_actual=SHARE),
    )
    shade = alt.Color("share_of_actual:Q", scale=alt.Scale(domain=[0, 1], range=["#f4f7fb", BLUE]), legend=None)
    ink = white_if("datum.share_of_actual > 0.75")
    layers = [
        base.mark_rect(stroke="white", strokeWidth=2).encode(color=shade),
        base.mark_text(fontSize=15 if few else 11, dy=-8 * few).encode(
            text=alt.Text("rows:Q", format=WHOLE), color=ink
        ),
    ]
    if few:
        layers.append(base.mark_text(dy=10).encode(text=alt.Text("share_of_actual:Q", format=".1%"), color=ink))
    caption = "Rows by their actual and predicted class. Shades and percentages are shares of the actual class."
    caption += only(len(shown), len(present), "commonest classes")
    drawing = sized(alt.layer(*layers), max(290, 28 * len(shown)), WIDE if wide else HALF)
    return Figure("Confusion: what is taken for what", caption, drawing, wide)


def _curve(trial: Trial, label: str, spellings: list[str]) -> list[Record]:
    fragments = {"actual": trial.actual, "score": trial.call("probability", label), "rows": trial.rows}
    points = records(
        trial.con.sql(render("report_curve", spellings=literal(spellings), steps=_CURVE_STEPS, **fragments))
    )
    origin = {"cutoff": None, "rows_taken": 0, "false_alarms": 0, "caught": 0, "lift": None}
    return [point | {"class": label} for point in (points[0] | origin, *points)]


def _curve_figures(curves: dict[str, list[Record]], target: str, part: str) -> list[Figure]:
    whose = f"{target} = {next(iter(curves))}" if len(curves) == 1 else "each class"
    points = chart(point | {"step": step} for each in curves.values() for step, point in enumerate(each))
    chance = chart([{"share": 0}, {"share": 1}]).mark_line(color=GREY, strokeDash=[4, 4], strokeWidth=1)

    def curve(field: str, title: str) -> Any:
        base = points.encode(
            x=alt.X(f"{field}:Q", axis=alt.Axis(title=title, format=".0%", tickCount=10)),
            y=alt.Y("caught:Q", axis=alt.Axis(title="Share of the class caught", format=".0%", tickCount=5)),
            color=series_colours("class", list(curves)),
        )
        formats = {"class": "", "cutoff": ".3~f", field: SHARE, "caught": SHARE, "lift": ".2f"}
        targets = base.mark_circle(size=120, opacity=0).encode(tooltip=tips(**formats))
        return sized(chance.encode(x="share:Q", y="share:Q") + base.mark_line().encode(order="step:Q") + targets)

    return [
        Figure(
            f"ROC: telling {whose} from the rest",
            f"As the cutoff of probability falls, the rows caught against the false alarms. Dashes are chance.{part}",
            curve("false_alarms", "Share of the other rows taken (false alarms)"),
        ),
        Figure(
            f"Gains: finding {whose}",
            f"Take the likeliest rows first: how much of the class do they hold? Dashes are chance.{part}",
            curve("rows_taken", "Share of all rows taken"),
        ),
    ]
