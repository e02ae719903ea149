"""The one distance between rows: they become points, whose plain Euclidean or summed distance it is.

A number is one scaled coordinate, which is 0 at its mean and where it is NULL. A category is one of several
coordinates, sized so that two different values lie the column's weight apart.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array, starts
from duckmine.compute.jit import helper, lean_kernel
from duckmine.compute.transposing import transposed
from duckmine.compute.workers import Workers
from duckmine.errors import Error
from duckmine.features.cases import Cases
from duckmine.features.feature import Feature
from duckmine.features.scaling import Scale
from duckmine.features.source import CaseSource
from duckmine.features.sql_steps import SqlSteps
from duckmine.features.surveys import extents

MOST_CATEGORIES = 200
SCALING_ROWS = 20_000
# Coordinates are held within this, so that their squares add up in float32.
_FARTHEST = 1e15
# A date counts once, as a point in time.
_CALENDAR_PARTS = ("month", "weekday", "hour")


@dataclass(frozen=True)
class Axis:
    """How one feature becomes coordinates."""

    feature: int
    scale: Scale | None = None
    """For a number. It includes the weight."""
    weight: float = 1.0
    codes: Sequence[int] = ()
    """The categories with a coordinate of their own. One more is for the rarer ones, if any, and the last for NULL."""


class Space:
    def __init__(self, features: Sequence[Feature], stored: dict[str, Any]) -> None:
        self.features, self.stored, self.summed = features, stored, stored["metric"] == "manhattan"
        self.axes = [Axis(**axis | {"scale": axis["scale"] and Scale(**axis["scale"])}) for axis in stored["axes"]]
        if not self.axes or any(
            axis.feature < 0 or features[axis.feature].is_category == bool(axis.scale) for axis in self.axes
        ):
            raise ValueError("its axes do not match its features")
        self.slots = [_slots(axis, features[axis.feature]) for axis in self.axes]
        self.firsts = starts([slots[-1] + 1 for slots in self.slots])
        self.width = int(self.firsts[-1])
        self._bent = [
            (axis.feature, replace(axis.scale, centre=0.0, spread=1.0))
            for axis in self.axes
            if axis.scale and (axis.scale.log_unit or axis.scale.knots)
        ]
        tables = starts(list(map(len, self.slots)))
        self.placing = (
            np.array([axis.feature for axis in self.axes], np.uint64),
            np.array([axis.scale.centre if axis.scale else 0.0 for axis in self.axes]),
            np.array([1 / axis.scale.spread if axis.scale else self.height(axis) for axis in self.axes]),
            self.firsts,
            tables,
            np.concatenate(self.slots),
        )

    @classmethod
    def learn(
        cls, features: Sequence[Feature], cases: CaseSource, options: dict[str, Any], workers: Workers, notes: list[str]
    ) -> "Space":
        sample = _scaling_sample(features, cases, options["scale"], workers)
        axes = []
        for place, feature in enumerate(features):
            weight = (options["weights"] or {}).get(feature.column, 1.0)
            if weight == 0 or feature.kind in _CALENDAR_PARTS:
                continue
            known = sample[place]
            if feature.is_category:
                axes.append(Axis(place, None, weight, _commonest(feature, known, notes)))
                continue
            if not len(known) or known.min() == known.max():
                notes.append(f"{feature.name!r} differs only by being NULL, which adds no distance; make it a boolean.")
            axes.append(Axis(place, _scale(feature, known, options["scale"], weight), weight))
        if not axes:
            raise Error("weights gives 0 to every usable column; give one of them a weight above 0.")
        logged = [repr(features[axis.feature].name) for axis in axes if axis.scale and axis.scale.log_unit]
        if logged and options["scale"] == "auto":
            notes.append(f"Compared by ratio, being skewed: {', '.join(logged)}; set scale to change that.")
        return cls(features, {"metric": options.get("metric", "euclidean"), "axes": list(map(asdict, axes))})

    def height(self, axis: Axis) -> float:
        """The coordinate of a row's own category."""
        return axis.weight * (0.5 if self.summed else 0.5**0.5)

    def bent(self, matrix: Array) -> Array:
        """The matrix as `place_points` takes it."""
        if self._bent:
            matrix = matrix.copy()
            for place, bend in self._bent:
                matrix[:, place] = bend.apply(matrix[:, place])
        return np.ascontiguousarray(matrix)

    def points(self, matrix: Array, dtype: type = np.float64, out: Array | None = None) -> Array:
        out = np.empty((len(matrix), self.width), dtype) if out is None else out
        place_points(self.bent(matrix), self.placing, out)
        return out

    def points_as_stored(self, cases: Cases, workers: Workers) -> Array:
        """Float32 points of all the gathered rows. Those of the cases are at `cases.order`."""
        points = np.empty((cases.stored_rows, self.width), np.float32)
        cases.each_stored_batch(self.features, lambda rows, matrix: self.points(matrix, out=points[rows]), workers)
        return points

    def by_feature(self, amounts: Array) -> Array:
        """Amounts for each coordinate (on the last axis), summed for each feature."""
        sums = np.zeros((*amounts.shape[:-1], len(self.features)))
        sums[..., [axis.feature for axis in self.axes]] = np.add.reduceat(amounts, self.firsts[:-1], axis=-1)
        return sums

    def sql(self, steps: SqlSteps) -> list[str]:
        """A column for each axis: the coordinate of a number, or which of its coordinates a category has."""
        columns = []
        for axis, slots in zip(self.axes, self.slots, strict=True):
            if axis.scale:
                scaled = f"coalesce({axis.scale.sql(steps.inputs[axis.feature], steps)}, 0e0)"
                columns.append(steps.least([steps.greatest([scaled, "-1e15"]), "1e15"]))
            else:
                tests = (
                    f"WHEN {steps.among(axis.feature, np.flatnonzero(slots == slot).tolist())} THEN {slot}"
                    for slot in range(slots[-1])
                )
                columns.append(f"CASE {' '.join(tests)} ELSE {slots[-1]} END")
        return steps.add(columns)

    def sql_constants(self, points: Array) -> Array:
        """What `squared_sql` needs of some points: numbers as they are, and what each category would add."""
        constants = points.copy()
        for axis, first, end in zip(self.axes, self.firsts, self.firsts[1:], strict=False):
            if not axis.scale:
                corners = self.height(axis) * np.eye(end - first)
                constants[:, first:end] = squared_distances(np.ascontiguousarray(points[:, first:end]), corners)
        return constants

    def squared_sql(self, columns: list[str], constants: list[str], steps: SqlSteps) -> str:
        """The squared Euclidean distance from the row, as `sql` gave it, to one point."""
        terms = []
        for axis, column, first, end in zip(self.axes, columns, self.firsts, self.firsts[1:], strict=False):
            if axis.scale:
                terms.append(f"({column} - {constants[first]}) * ({column} - {constants[first]})")
            else:
                costs = (f"WHEN {slot} THEN {cost}" for slot, cost in enumerate(constants[first:end]))
                terms.append(f"CASE {column} {' '.join(costs)} END")
        return steps.total(terms)


def _scaling_sample(features: Sequence[Feature], cases: CaseSource, how: str, workers: Workers) -> list[Array]:
    """Known values of each feature, with a number's extremes if the scale needs them or the sample has no range."""
    columns = transposed(cases.first(SCALING_ROWS).matrix(features, workers), workers)
    sample = [values[values == values] if np.isnan(values.min()) else values for values in columns]
    numbers = [place for place, feature in enumerate(features) if not feature.is_category and len(cases) > SCALING_ROWS]
    if wanting := [n for n in numbers if how == "range" or not len(sample[n]) or not np.ptp(sample[n])]:
        lowest, highest, _ = extents(cases, [features[place] for place in wanting], workers)
        for place, *bounds in zip(wanting, lowest, highest, strict=True):
            sample[place] = np.append(sample[place], bounds)
    return sample


def _scale(feature: Feature, known: Array, how: str, weight: float) -> Scale:
    if not len(known):
        return Scale()
    with np.errstate(all="ignore"):
        scale = Scale.learn(known, how)
        scaled = scale.apply(known)
        if not (np.isfinite(scale.spread) and np.ptp(scaled) * weight < _FARTHEST):
            raise Error(
                f"scale is {how!r}, under which {feature.name!r} (up to {np.abs(known).max():.3g}) is too wide "
                "to measure distances; set scale to 'rank'."
            )
    return replace(scale, centre=scale.centre + float(scaled.mean()) * scale.spread, spread=scale.spread / weight)


def _commonest(feature: Feature, known: Array, notes: list[str]) -> list[int]:
    counts = np.bincount(known.astype(np.int64), minlength=len(feature.categories))
    if len(counts) > MOST_CATEGORIES:
        notes.append(
            f"{feature.column!r} has {len(counts):,} values; in distances, all but the {MOST_CATEGORIES} commonest "
            "count as one."
        )
    return sorted(np.argsort(-counts, kind="stable")[:MOST_CATEGORIES].tolist())


def _slots(axis: Axis, feature: Feature) -> Array:
    """Which of the axis's coordinates each category has, and then NULL."""
    slots = np.full(len(feature.categories) + 1, len(axis.codes))
    slots[list(axis.codes)] = np.arange(len(axis.codes))
    slots[-1] += len(axis.codes) < len(feature.categories)
    return slots


@helper
def _held(value: float) -> float:
    return min(max(value, -_FARTHEST), _FARTHEST) if value == value else 0.0


@lean_kernel
def place_points(matrix: Array, placing: tuple[Array, ...], out: Array) -> None:
    sources, centres, factors, firsts, tables, slots = placing
    only_numbers = matrix.shape[1] == out.shape[1] == len(sources)
    for row in range(len(matrix)):
        if only_numbers:
            for axis in range(len(sources)):
                out[row, axis] = _held((matrix[row, axis] - centres[axis]) * factors[axis])
            continue
        for place in range(out.shape[1]):
            out[row, place] = 0
        for axis in range(len(sources)):
            value, last = matrix[row, sources[axis]], tables[axis + 1] - 1
            if last == tables[axis]:
                out[row, firsts[axis]] = _held((value - centres[axis]) * factors[axis])
            else:
                out[row, firsts[axis] + slots[tables[axis] + int(value) if value == value else last]] = factors[axis]


def squared_distances(points: Array, others: Array) -> Array:
    """Exact, with a row for each of `points`."""
    squares = np.zeros((len(points), len(others)))
    _add_squares(np.ascontiguousarray(points, np.float64), np.ascontiguousarray(others.T, np.float64), squares)
    return squares


@lean_kernel
def _add_squares(points: Array, lines: Array, squares: Array) -> None:
    for row in range(len(points)):
        for place in range(len(lines)):
            value = points[row, place]
            for other in range(lines.shape[1]):
                difference = value - lines[place, other]
                squares[row, other] += difference * difference


def squared_lengths(points: Array) -> Array:
    return np.einsum("rc,rc->r", points, points)


def squared_errors(points: Array, centres: Array, labels: Array) -> Array:
    """Each point's squared distance from the centre that its label names."""
    squares = np.empty(len(points))
    _fill_errors(points, np.ascontiguousarray(centres, np.float64), labels, squares)
    return squares


@lean_kernel
def _fill_errors(points: Array, centres: Array, labels: Array, squares: Array) -> None:
    for row in range(len(points)):
        centre, square = np.uint64(labels[row]), 0.0
        for place in range(points.shape[1]):
            square += (points[row, place] - centres[centre, place]) ** 2
        squares[row] = square
