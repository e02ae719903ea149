"""Learning the features from the training rows, and noting what is left out and why."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from duckmine.compute.arrays import to_arrow, to_struct
from duckmine.compute.workers import Workers
from duckmine.errors import Error
from duckmine.features.cases import Cases, column_spans
from duckmine.features.encoder import Encoder
from duckmine.features.feature import MONTHS, WEEKDAYS, Feature
from duckmine.features.inputs import Input, left_out, no_inputs
from duckmine.features.leaks import TELLING_ROWS, find_leaks
from duckmine.features.source import CaseSource
from duckmine.features.surveys import MOST_COUNTED, Counts, count_values, extents

MAX_CATEGORIES = 20_000
_SAMPLE_ROWS = 2000


class _Unusable(Exception):
    """The reason why a column is left out."""


def learn_features(
    cases: CaseSource, inputs: Sequence[Input], labels: Sequence[str] | None, workers: Workers, notes: list[str]
) -> list[Feature]:
    """`labels` is None without a target, and empty if that is an amount."""
    remarks: dict[str, list[str]] = {column.name: [] for column in inputs}
    counts = count_values(cases, {c.name: _COUNTED[c.kind] for c in inputs if c.kind in _COUNTED}, workers)
    features: list[Feature] = []
    for column in inputs:
        try:
            features += _candidates(column, counts.get(column.name), cases, workers, remarks[column.name])
        except _Unusable as reason:
            remarks[column.name] = [left_out(column.name, str(reason))]
    sample = cases.first(_SAMPLE_ROWS)
    features = features and _varying(features, sample, cases, workers, remarks)
    if labels is not None and len(cases) >= TELLING_ROWS:
        wanted = {column.name for column in inputs if column.chosen or len(inputs) == 1}
        leaders = [features[span.start] for span in column_spans(features)]
        for name, is_copy in find_leaks(leaders, labels, sample, cases, workers).items():
            if is_copy and name not in wanted:
                features = [feature for feature in features if feature.column != name]
                remarks[name] = [left_out(name, "it is a copy of the target; list it in features to use it")]
            else:
                remarks[name].append(f"{name!r} alone gives the target away; if it is not known beforehand, ignore it.")
    notes += [remark for each in remarks.values() for remark in each]
    if not features:
        raise no_inputs(notes)
    return features


def _as_it_is(column: pa.Array) -> pa.Array:
    return column


def _has_time_of_day(column: pa.Array) -> pa.Array:
    seconds = Encoder([Feature("value", "moment")]).encode(to_struct(value=column))[:, 0]
    return to_arrow(np.sign(seconds % 86_400))


# For each kind of column, what its features depend on.
_COUNTED: dict[str, Callable[[pa.Array], pa.Array]] = {
    "text": _as_it_is,
    "code": _as_it_is,
    "vector": pc.list_value_length,
    "moment": _has_time_of_day,
}


def _candidates(
    column: Input, counts: Counts | None, cases: CaseSource, workers: Workers, remarks: list[str]
) -> list[Feature]:
    name = column.name
    match column.kind:
        case "text" | "code":
            every = counts or count_values(cases.first(MOST_COUNTED), {name: _as_it_is}, workers)[name]
            assert every
            return [Feature(name, column.kind, _categories(column, every, counts is None, remarks))]
        case "flag":
            return [Feature(name, "flag", [False, True])]
        case "words":
            return [Feature(name, "keyword", detail=word) for word in column.keywords]
        case "vector":
            if not counts or len(counts.values) > 1:
                if column.chosen:
                    raise Error(f"features names {name!r}, whose lists differ in length; give them all one length.")
                raise _Unusable("its lists differ in length")
            if not (length := sum(counts.values.to_pylist())):
                raise _Unusable("it is always NULL or empty")
            return [Feature(name, "element", detail=place, length=length) for place in range(length)]
        case "moment":
            timed = counts and any(counts.values.to_pylist())
            calendar = [Feature(name, "month", MONTHS), Feature(name, "weekday", WEEKDAYS), Feature(name, "hour")]
            return [Feature(name, "moment" if timed else "date"), *calendar]
    return [Feature(name, column.kind)]


def _categories(column: Input, counts: Counts, of_a_sample: bool, remarks: list[str]) -> list[str] | list[float]:
    distinct, rows = len(counts.values), counts.rows.sum()
    if rows == 0:
        raise _Unusable("it is always NULL")
    if column.kind == "text" and not column.chosen:
        _refuse_misread_text(column.name, counts.values)
    if not column.chosen and rows >= TELLING_ROWS and distinct > 0.9 * rows:
        raise _Unusable("its text nearly never repeats; list it in features to use it, or give it keywords")
    if of_a_sample:
        remarks.append(
            f"{column.name!r} has over {MOST_COUNTED:,} values; all but the {min(distinct, MAX_CATEGORIES):,} "
            "commonest in a sample of that many rows count as unknown."
        )
    elif distinct > MAX_CATEGORIES:
        remarks.append(
            f"{column.name!r} has {distinct:,} values; all but the {MAX_CATEGORIES:,} commonest count as unknown."
        )
    kept = counts.commonest(MAX_CATEGORIES).to_pylist()
    categories = sorted({value + 0.0 for value in kept} if column.kind == "code" else kept)  # -0 is 0.
    if column.kind == "code" and max(abs(categories[0]), abs(categories[-1])) >= 2**53:
        raise Error(f"categorical names {column.name!r}, whose codes are too long for a number; cast it to text.")
    return categories


def _refuse_misread_text(name: str, distinct: pa.Array) -> None:
    """One `NA`, or a local spelling, makes a reader take amounts or dates for text. Codes are all digits."""

    def matching(pattern: str, wanted: bool = True) -> pa.Array:
        found = pc.match_substring_regex(distinct, pattern)
        return distinct.filter(found if wanted else pc.invert(found))

    if len(distinct) < 10:
        return
    if len(matching(r"^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}([ T]\d.*)?$")) > 0.9 * len(distinct):
        raise Error(
            f"{name!r} is text, but its values look like dates, such as {min(distinct.to_pylist())!r}; "
            "make it a date (strptime in SQL, parse_dates in pandas), or list it in categorical or ignore."
        )
    others = matching(r"^\s*[-+]?[$€£]?(0|[1-9]\d{0,2}([., ']\d{3})+|[1-9]\d*)([.,]\d+)?\s?[%$€£]?\s*$", False)
    if len(others) <= min(3, len(distinct) // 10) and len(odd := others or matching(r"\D")):
        raise Error(
            f"{name!r} is text, but its values look like numbers, spoiled by some such as {min(odd.to_pylist())!r}; "
            "make it a number (TRY_CAST, or --decimal in the shell), or list it in categorical or ignore."
        )


def _varying(
    features: list[Feature], sample: Cases, cases: CaseSource, workers: Workers, remarks: dict[str, list[str]]
) -> list[Feature]:
    """Those with two values, of which one may be NULL. A sample nearly always shows that."""
    found = extents(sample, features, workers)
    varies, is_known = found.vary, ~np.isnan(found.lowest)
    if len(sample) < len(cases) and len(doubtful := np.flatnonzero(~varies)):
        found = extents(cases, [features[place] for place in doubtful], workers)
        varies[doubtful], is_known[doubtful] = found.vary, ~np.isnan(found.lowest)
    for span in column_spans(features) if not varies.all() else ():
        if not varies[span].any():
            name, kind = features[span.start].column, features[span.start].kind
            reason = "none of its keywords tells rows apart" if kind == "keyword" else "it never varies"
            remarks[name] = [left_out(name, reason if is_known[span].any() else "it is always NULL")]
    return [feature for feature, kept in zip(features, varies, strict=True) if kept]
