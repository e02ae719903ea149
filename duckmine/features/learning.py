"""Learning the features from the training rows, and noting what is left out and why."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from duckmine.compute.arrays import Array, view
from duckmine.compute.workers import Workers
from duckmine.errors import Error
from duckmine.features.cases import Cases
from duckmine.features.feature import MONTHS, WEEKDAYS, Feature
from duckmine.features.inputs import Input, left_out, no_inputs

MAX_CATEGORIES = 20_000
_SAMPLE_ROWS = 2000
# With fewer rows than this, values that never repeat or that follow the target may do so by chance.
_TELLING_ROWS = 20


class _Unusable(Exception):
    """The reason why a column is left out."""


def learn_features(
    cases: Cases, inputs: Sequence[Input], target: "Target | None", workers: Workers, notes: list[str]
) -> list[Feature]:
    sample = cases.subset(slice(_SAMPLE_ROWS))

    def learn(column: Input) -> tuple[list[Feature], list[str]]:
        remarks: list[str] = []
        try:
            features = _varying(_candidates(column, cases, remarks), sample, cases)
            if target and len(cases) >= _TELLING_ROWS:
                _check_for_leak(features[0], target, sample, cases, column.chosen or len(inputs) == 1, remarks)
            return features, remarks
        except _Unusable as reason:
            return [], [left_out(column.name, str(reason))]

    learned = workers.sized_for(len(cases)).map(learn, inputs)
    notes += [remark for _, remarks in learned for remark in remarks]
    if not (features := [feature for found, _ in learned for feature in found]):
        raise no_inputs(notes)
    return features


def _candidates(column: Input, cases: Cases, remarks: list[str]) -> list[Feature]:
    name = column.name
    match column.kind:
        case "text" | "code":
            return [Feature(name, column.kind, _categories(column, cases.column(name), remarks))]
        case "flag":
            return [Feature(name, "flag", [False, True])]
        case "words":
            return [Feature(name, "keyword", detail=word) for word in column.keywords]
        case "vector":
            lengths = pc.unique(pc.list_value_length(cases.column(name))).drop_null().to_pylist()
            if len(lengths) > 1 and column.chosen:
                raise Error(f"features names {name!r}, whose lists differ in length; give them all one length.")
            if len(lengths) > 1:
                raise _Unusable("its lists differ in length")
            return [
                Feature(name, "element", detail=place, length=length) for length in lengths for place in range(length)
            ]
        case "moment":
            timed = np.nansum(cases.encode([Feature(name, "moment")]) % 86_400) > 0
            calendar = [Feature(name, "month", MONTHS), Feature(name, "weekday", WEEKDAYS), Feature(name, "hour")]
            return [Feature(name, "moment" if timed else "date"), *calendar]
    return [Feature(name, column.kind)]


def _categories(column: Input, values: pa.Array, remarks: list[str]) -> list[str] | list[float]:
    values = values.filter(pc.is_finite(values)) if column.kind == "code" else values.drop_null()
    distinct, counts = pc.value_counts(values).flatten()
    if len(values) == 0:
        raise _Unusable("it is always NULL")
    if column.kind == "text" and not column.chosen:
        _refuse_numbers_as_text(column.name, distinct)
    if not column.chosen and len(values) >= _TELLING_ROWS and len(distinct) > 0.9 * len(values):
        raise _Unusable("its text nearly never repeats; list it in features to use it, or give it keywords")
    if len(distinct) > MAX_CATEGORIES:
        remarks.append(
            f"{column.name!r} has {len(distinct):,} values; all but the {MAX_CATEGORIES:,} commonest count as unknown."
        )
    ranked = sorted(zip((-view(counts, np.int64)).tolist(), distinct.to_pylist(), strict=True))
    categories = sorted({value for _, value in ranked[:MAX_CATEGORIES]})
    if column.kind == "code" and max(abs(categories[0]), abs(categories[-1])) >= 2**53:
        raise Error(f"categorical names {column.name!r}, whose codes are too long for a number; cast it to text.")
    return categories


def _refuse_numbers_as_text(name: str, distinct: pa.Array) -> None:
    """One `NA`, or a decimal comma, makes a reader take a column of amounts for text. Codes are all digits."""

    def matching(pattern: str, wanted: bool = True) -> pa.Array:
        found = pc.match_substring_regex(distinct, pattern)
        return distinct.filter(found if wanted else pc.invert(found))

    if len(distinct) < 10:
        return
    others = matching(r"^\s*[-+]?[$€£]?(0|[1-9]\d{0,2}([., ']\d{3})+|[1-9]\d*)([.,]\d+)?\s?[%$€£]?\s*$", False)
    if len(others) <= min(3, len(distinct) // 10) and len(odd := others or matching(r"\D")):
        raise Error(
            f"{name!r} is text, but its values look like numbers, spoiled by some such as {min(odd.to_pylist())!r}; "
            "make it a number (TRY_CAST, or --decimal in the shell), or list it in categorical or ignore."
        )


def _varying(features: list[Feature], sample: Cases, cases: Cases) -> list[Feature]:
    """Those with two values, of which one may be NULL. A sample nearly always shows that."""
    if not features:
        raise _Unusable("it is always NULL or empty")
    varies = np.zeros(len(features), bool)
    for rows in (sample, cases):
        if not varies.all():
            matrix = rows.encode(features)
            varies = ((matrix != matrix[0]) & ~(np.isnan(matrix) & np.isnan(matrix[0]))).any(axis=0)
    if not varies.any():
        reason = "none of its keywords tells rows apart" if features[0].kind == "keyword" else "it never varies"
        raise _Unusable("it is always NULL" if np.isnan(matrix).all() else reason)
    return [feature for feature, kept in zip(features, varies, strict=True) if kept]


class Target:
    """The cases' target: numbers, or places among `labels`."""

    def __init__(self, values: Array, labels: Sequence[str] = ()) -> None:
        self.values, self.labels = values, labels


def _check_for_leak(
    feature: Feature, target: Target, sample: Cases, cases: Cases, keep: bool, remarks: list[str]
) -> None:
    """Leave out a copy of the target, and remark on a column that gives it away in another form."""
    for rows in (sample, cases):
        x, y = rows.encode([feature])[:, 0], target.values[: len(rows)]
        known = ~np.isnan(x)
        by_value = known.sum() >= _TELLING_ROWS and _one_to_one(x[known], y[known], bool(target.labels))
        if not (by_value or (target.labels and _one_to_one(known, y, True))):
            return
    is_copy = by_value and np.array_equal(x[known], y[known])
    if by_value and target.labels:
        values, first = np.unique(x[known], return_index=True)
        is_copy = [feature.show(v).strip("'") for v in values] == [target.labels[label] for label in y[known][first]]
    if is_copy and not keep:
        raise _Unusable("it is a copy of the target; list it in features to use it")
    remarks.append(f"{feature.column!r} alone gives the target away; if it is not known beforehand, ignore it.")


def _one_to_one(x: Array, y: Array, are_labels: bool) -> bool:
    if not are_labels:
        with np.errstate(all="ignore"):
            return bool(abs(np.corrcoef(x, y)[0, 1]) > 1 - 1e-9)
    values, first, inverse = np.unique(x, return_index=True, return_inverse=True)
    return 1 < len(values) == len(set(y[first].tolist())) and bool((y[first][inverse] == y).all())
