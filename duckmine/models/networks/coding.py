"""Features as the first layer reads them: scaled numbers, marks for unknown numbers, and slots for categories."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array, starts
from duckmine.compute.jit import lean_kernel
from duckmine.compute.workers import Workers
from duckmine.errors import Error
from duckmine.features.cases import Cases
from duckmine.features.feature import Feature
from duckmine.features.scaling import Scale
from duckmine.features.sql_steps import SqlSteps
from duckmine.features.surveys import extents
from duckmine.models.networks.layers import Coded

# Every weight is updated after every batch, so each category costs time whether or not it occurs.
MOST_CATEGORIES = 1000
# Keeps an absurd input from overflowing.
_LARGEST = 1e18
_SAMPLE_ROWS = 20_000


def learn_coding(features: Sequence[Feature], cases: Cases, how: str, workers: Workers, notes: list[str]) -> "Coding":
    lowest, highest, unknown = extents(cases, features, workers)
    with np.errstate(over="ignore"):
        spans, samples = highest - lowest, cases.first(_SAMPLE_ROWS).matrix(features, workers)

    def learn(place: int) -> dict[str, Any]:
        feature = features[place]
        if feature.is_category:
            values = cases.encode_unordered([feature])[0]
            counts = np.bincount(values[~np.isnan(values)].astype(np.int64), minlength=len(feature.categories))
            commonest = np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, np.count_nonzero(counts))]
            return {"kept": np.sort(commonest).tolist()}
        sample = samples[:, place].copy()
        # A sample says too little of a column that is nearly always unknown or constant, or has a few wild values.
        with np.errstate(all="ignore"):
            changes = np.abs(np.diff(sample))
            telling = np.count_nonzero(changes > 0) >= 1000 and spans[place] < 10 * np.nanmax(changes)
            scale = Scale.learn(sample if telling or len(sample) == len(cases) else cases.encode([feature])[:, 0], how)
        if not np.isfinite([scale.centre, scale.spread]).all():
            raise Error(f"{feature.column!r} holds numbers too large to scale; divide them, or ignore the column.")
        return {"scale": asdict(scale), "marked": bool(unknown[place])}

    inputs = workers.sized_for(len(cases)).map(learn, range(len(features)))
    notes += [
        f"{feature.name!r} has {len(feature.categories):,} values; the network takes all but the "
        f"{MOST_CATEGORIES:,} commonest as unknown."
        for feature in features
        if len(feature.categories) > MOST_CATEGORIES
    ]
    return Coding(features, inputs)


class Coding:
    """The first layer's rows of weights are for the numbers, then the marks, then each category feature's slots.

    A feature's first slot is for the unknown. An unknown number is 0 once scaled, and has a mark if training met one.
    """

    def __init__(self, features: Sequence[Feature], inputs: list[dict[str, Any]]) -> None:
        self.features, self.inputs = features, inputs
        kinds = [feature.is_category for feature, _ in zip(features, inputs, strict=True)]
        self._numeric, self.categorical = np.flatnonzero(np.logical_not(kinds)), np.flatnonzero(kinds)
        self._scales = {place: Scale(**inputs[place]["scale"]) for place in self._numeric.tolist()}
        self._marked = np.array([place for place in self._scales if inputs[place]["marked"]], np.int64)
        self._affine = np.array([(scale.centre, scale.spread) for scale in self._scales.values()], float).reshape(-1, 2)
        bends = {place: replace(scale, centre=0.0, spread=1.0) for place, scale in self._scales.items()}
        self._bends = {place: bend for place, bend in bends.items() if bend != Scale()}

        sizes = [1 + len(inputs[place]["kept"]) for place in self.categorical]
        self.numbers, self.slots = len(self._numeric) + len(self._marked), sum(sizes)
        self.first_slots = self.numbers + starts(sizes)
        self.owners = np.concatenate([self._numeric, self._marked, self.categorical.repeat(sizes)])
        """The feature of each row of weights."""
        self._lookup_starts = starts([1 + len(each.categories) for each in features if each.is_category])
        self._lookup = np.repeat(self.first_slots[:-1], np.diff(self._lookup_starts)).astype(np.int32)
        for place, begin, end in zip(self.categorical, self._lookup_starts, self._lookup_starts[1:], strict=False):
            kept = inputs[place]["kept"]
            self._lookup[begin + 1 : end][kept] += np.arange(1, len(kept) + 1, dtype=np.int32)

    def code(self, matrix: Array, dtype: type = np.float64) -> Coded:
        matrix = matrix.copy() if self._bends else np.ascontiguousarray(matrix)
        with np.errstate(over="ignore"):
            for place, bend in self._bends.items():
                matrix[:, place] = bend.apply(matrix[:, place])
        coded = self._room(len(matrix), dtype)
        _code(
            matrix,
            self._numeric,
            self._affine,
            self._marked,
            self.categorical,
            self._lookup_starts,
            self._lookup,
            coded,
        )
        return coded

    def code_cases(self, cases: Cases, workers: Workers) -> Coded:
        """In single precision."""
        coded = self._room(len(cases), np.float32)

        def fill(places: Array, matrix: Array) -> None:
            coded.numbers[places], coded.slots[places] = self.code(matrix, np.float32)

        cases.each_batch(self.features, fill, workers)
        return coded

    def _room(self, rows: int, dtype: type) -> Coded:
        return Coded(np.empty((rows, self.numbers), dtype), np.empty((rows, len(self.categorical)), np.int32))

    def means(self, coded: Coded) -> Array:
        """The average input to each row of weights."""
        totals = np.bincount(coded.slots.ravel(), minlength=len(self.owners)).astype(np.float64)
        totals[: self.numbers] = coded.numbers.sum(axis=0, dtype=np.float64)
        return totals / len(coded.numbers)

    def sql(self, steps: SqlSteps) -> tuple[list[str], list[str]]:
        """The columns of `code`."""
        numbers = [
            steps.least(
                [
                    steps.greatest([f"coalesce({scale.sql(steps.inputs[place], steps)}, 0e0)", f"-{_LARGEST}"]),
                    f"{_LARGEST}",
                ]
            )
            for place, scale in self._scales.items()
        ]
        numbers += [f"CASE WHEN {steps.inputs[place]} IS NULL THEN 1e0 ELSE 0e0 END" for place in self._marked]
        slots = []
        for place, first in zip(self.categorical.tolist(), self.first_slots, strict=False):
            kept = enumerate(self.inputs[place]["kept"], first + 1)
            branches = " ".join(f"WHEN {steps.among(place, [code])} THEN {slot}" for slot, code in kept)
            slots.append(f"CASE {branches} ELSE {first} END")
        columns = steps.add([*map(steps.double, numbers), *slots])
        return columns[: self.numbers], columns[self.numbers :]


@lean_kernel
def _code(
    matrix: Array,
    numeric: Array,
    affine: Array,
    marked: Array,
    categorical: Array,
    lookup_starts: Array,
    lookup: Array,
    coded: Coded,
) -> None:
    for row in range(len(matrix)):
        for at in range(len(numeric)):
            value = (matrix[row, np.uint64(numeric[at])] - affine[at, 0]) / affine[at, 1]
            coded.numbers[row, at] = 0.0 if np.isnan(value) else min(max(value, -_LARGEST), _LARGEST)
        for at in range(len(marked)):
            coded.numbers[row, len(numeric) + at] = np.isnan(matrix[row, marked[at]])
        for at in range(len(categorical)):
            value = matrix[row, categorical[at]]
            coded.slots[row, at] = lookup[lookup_starts[at] + (0 if np.isnan(value) else 1 + np.int64(value))]
