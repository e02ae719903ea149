"""Rules as a network of items. Items take cells of a grid, and rules the gaps between, so nothing overlaps."""

import itertools
import textwrap
from typing import Any

import altair as alt
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from duckmine.compute.arrays import Array
from duckmine.report.charts import INK, NUMBER, SHARE, WHOLE, Record, chart, only, tips
from duckmine.report.page import Figure

MOST_RULES, MOST_ITEMS = 30, 28
# A longer rule is drawn only if it has this many times the lift of each shorter one.
_WORTH_DRAWING = 1.15
_COLUMNS, _CELL = 6, np.array([180.0, 96.0])
_LINE_LETTERS, _LETTER_WIDTH, _LINE_HEIGHT = 20, 7.4, 13
_STEPS, _PASSES = 100, 3
# What a link that passes behind another item costs, in squared cells of length.
_HIDING_COST = 4


def lift_colour(**legend: Any) -> alt.Color:
    scale = alt.Scale(range=["#f3c567", "#e0702f", "#7d1d3f"], interpolate="hcl")
    return alt.Color("lift:Q", scale=scale, legend=alt.Legend(title="Lift", **legend))


def figure(best: list[Record], total: int) -> list[Figure]:
    """Nothing, if no rule has an antecedent."""
    if not (rules := _worth_drawing(best)):
        return []
    items = sorted({item for rule in rules for item in _items(rule)})
    sides = [[[items.index(item) for item in rule[side]] for side in ("antecedent", "consequent")] for rule in rules]
    rows = max(2, -(-len(items) * 3 // (2 * _COLUMNS)))
    places = _item_places(len(items), sides, rows)
    dots = _rule_places(places, sides, rows)
    names = [textwrap.wrap(item, _LINE_LETTERS, max_lines=3, placeholder="…") or [""] for item in items]
    halves = np.array([(_LETTER_WIDTH * max(map(len, name)) + 18, _LINE_HEIGHT * len(name) + 10) for name in names]) / 2

    # Pointing at a rule or at one of its items lights up the whole rule.
    lights = [[f"rule {number}", *(f"item {item}" for item in a + c)] for number, (a, c) in enumerate(sides)]
    boxes, links = [], []
    for number, (item, (x, y), (across, down)) in enumerate(zip(items, places.tolist(), halves.tolist(), strict=True)):
        corners = {"left": x - across, "right": x + across, "top": y - down, "bottom": y + down}
        own = {"id": f"item {number}", "lit_by": sorted({i for ids in lights if f"item {number}" in ids for i in ids})}
        boxes.append({"item": item, "name": names[number], "x": x, "y": y, "room": 2 * across - 2, **own, **corners})
    for number, (dot, both) in enumerate(zip(dots, sides, strict=True)):
        for is_consequent, side in enumerate(both):
            for end in side:
                way = dot - places[end]
                x, y = (places[end] + way / (np.abs(way) / (halves[end] + 4 * is_consequent)).max()).tolist()
                angle = float(np.degrees(np.arctan2(-way[0], way[1])) % 360)
                ends = {"x": x, "y": y, "x2": float(dot[0]), "y2": float(dot[1])}
                links.append(ends | {"angle": angle, "arrow": is_consequent, "lit_by": lights[number]})
    marks = [
        rule | {"x": x, "y": y, "id": f"rule {number}", "lit_by": lights[number]}
        for number, (rule, (x, y)) in enumerate(zip(rules, dots.tolist(), strict=True))
    ]
    caption = "Each dot is a rule: lines come from its items, and the arrow points to what follows. "
    caption += "Point at an item or a dot to pick out its rules."
    caption += only(len(rules), total, "rules of highest lift that add to a shorter rule and fit the picture")
    drawing = _drawing(boxes, links, marks).properties(width=_COLUMNS * _CELL[0], height=(rows - 0.5) * _CELL[1])
    return [Figure("Which items lead to which", caption, drawing, wide=True)]


def _items(rule: Record) -> set[str]:
    return {*rule["antecedent"], *rule["consequent"]}


def _worth_drawing(best: list[Record]) -> list[Record]:
    rivals: dict[tuple[str, ...], list[tuple[set[str], float]]] = {}
    usable = [rule for rule in best if rule["antecedent"] and rule["consequent"] and rule["lift"] is not None]
    for rule in usable:
        rivals.setdefault(tuple(rule["consequent"]), []).append((set(rule["antecedent"]), rule["lift"]))
    chosen: list[Record] = []
    items: set[str] = set()
    for rule in usable:
        if len(chosen) < MOST_RULES and len(items | _items(rule)) <= MOST_ITEMS:
            own, others = set(rule["antecedent"]), rivals[tuple(rule["consequent"])]
            if not any(other < own and lift * _WORTH_DRAWING > rule["lift"] for other, lift in others):
                chosen.append(rule)
                items |= _items(rule)
    return chosen


def _item_places(count: int, sides: list[list[list[int]]], rows: int) -> Array:
    """Distance first follows the steps between items. Items then trade cells while that makes the links clearer."""
    linked = np.zeros((count, count))
    for antecedent, consequent in sides:
        linked[np.ix_(antecedent + consequent, antecedent + consequent)] = 1
    steps = shortest_path(linked, unweighted=True)
    steps = np.minimum(steps, steps[np.isfinite(steps)].max() + 1.5)
    cells = (
        np.array([(column, row) for row in range(rows) for column in range(_COLUMNS)]) + np.array([0.5, 0.25])
    ) * _CELL
    points = np.random.default_rng(0).normal(size=(count, 2))
    for _ in range(_STEPS):  # Stress majorisation
        pulls = steps / np.maximum(cdist(points, points), 1e-9)
        points = (pulls.sum(axis=1)[:, None] * points - np.einsum("ab,bc->ac", pulls, points)) / count
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    taken = _nearest_free(cells[0] + points * (cells[-1] - cells[0]), cells)
    order, (ones, others) = np.append(taken, np.setdiff1d(np.arange(len(cells)), taken)), np.nonzero(np.triu(linked, 1))
    squares = cdist(cells / _CELL, cells / _CELL, "sqeuclidean")
    lengths = np.sqrt(squares)

    def cost(order: Array) -> float:
        a, b, items = order[ones], order[others], order[:count]
        detours = lengths[a][:, items] + lengths[b][:, items] - lengths[a, b][:, None]
        return float(squares[a, b].sum() + _HIDING_COST * np.count_nonzero(detours < 0.2))

    for item, cell in list(itertools.product(range(count), range(len(cells)))) * _PASSES:
        traded = order.copy()
        traded[[item, cell]] = order[[cell, item]]
        order = min(order, traded, key=cost)
    return cells[order[:count]]


def _rule_places(places: Array, sides: list[list[list[int]]], rows: int) -> Array:
    across = np.arange(30, _COLUMNS * _CELL[0] - 29, 30)
    gaps = np.array([(x, (row + 0.75) * _CELL[1]) for row in range(rows - 1) for x in across])
    wanted = np.array([0.55 * places[a].mean(axis=0) + 0.45 * places[c].mean(axis=0) for a, c in sides])
    return gaps[_nearest_free(wanted, gaps)]


def _nearest_free(wanted: Array, spots: Array) -> Array:
    return linear_sum_assignment(cdist(wanted, spots, "sqeuclidean"))[1]


def _drawing(boxes: list[Record], links: list[Record], marks: list[Record]) -> Any:
    pointed = alt.selection_point(name="pointed", fields=["id"], on="pointerover", clear="pointerout", toggle=False)
    lit = "!pointed.id || !pointed.id[0] || indexof(datum.lit_by, pointed.id[0]) >= 0"
    faded = alt.condition(lit, alt.value(1), alt.value(0.12))

    def at(rows: list[Record], x: str = "x", y: str = "y") -> alt.Chart:
        return chart(rows).encode(
            x=alt.X(f"{x}:Q", scale=None, axis=None), y=alt.Y(f"{y}:Q", scale=None, axis=None), opacity=faded
        )

    size = alt.Size("support:Q", scale=alt.Scale(range=[80, 380], zero=False))
    return alt.layer(
        at(links).mark_rule(color="#aab4c0").encode(x2="x2:Q", y2="y2:Q"),
        at([link for link in links if link["arrow"]])
        .mark_point(shape="triangle", filled=True, size=80, color="#52606d")
        .encode(angle=alt.Angle("angle:Q", scale=None)),
        at(boxes, "left", "top")
        .mark_rect(fill="#eaf1f9", stroke="#9dbbdc", cornerRadius=9)
        .encode(x2="right:Q", y2="bottom:Q", tooltip=tips(item="")),
        at(boxes)
        .mark_text(
            color=INK,
            lineHeight=_LINE_HEIGHT,
            limit=alt.ExprRef("datum.room"),
            dy=alt.ExprRef(f"(1 - length(datum.name)) * {_LINE_HEIGHT / 2}"),
        )
        .encode(text="name:N", tooltip=tips(item="")),
        at(marks)
        .mark_circle(stroke="white")
        .add_params(pointed)
        .encode(
            color=lift_colour(orient="bottom", padding=12),
            size=size.legend(
                title="Support", format=".2~p", orient="bottom", padding=12, tickCount=3, symbolFillColor="#aab4c0"
            ),
            tooltip=tips(rule="", count=WHOLE, support=SHARE, confidence=SHARE, lift=NUMBER),
        ),
    )
