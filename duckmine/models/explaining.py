"""Why a model gave each row its answer, in the row's own columns."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from duckmine.compute.arrays import Array, starts, to_arrow, to_lists, to_struct, to_text
from duckmine.features.cases import column_spans
from duckmine.features.feature import Feature, plain
from duckmine.models.fitted import Fitted


def by_column(features: Sequence[Feature], amounts: Array) -> tuple[list[str], Array]:
    """The columns, and amounts for each feature (on the last axis) summed over the features of each."""
    firsts = [span.start for span in column_spans(features)]
    return [features[first].column for first in firsts], np.add.reduceat(amounts, firsts, axis=-1)


def reasons(model: Fitted, rows: pa.Array, wanted: Array) -> pa.Array:
    """For each row, its `wanted` largest contributions either way, but none that is zero."""
    matrix = model.encoder.encode(rows)
    return _reasons(model, rows, matrix, model.chosen(model.predictor.outputs(matrix)), wanted)


def explain(model: Fitted, rows: pa.Array) -> pa.Array:
    schema, matrix = model.schema, model.encoder.encode(rows)
    outputs = model.predictor.outputs(matrix)
    chosen = model.chosen(outputs)
    grounds = model.predictor.grounds(matrix, chosen)
    if grounds is None:
        grounds = list(map(_in_words, _reasons(model, rows, matrix, chosen, np.full(len(rows), 3)).to_pylist()))
    values = outputs[np.arange(len(rows)), chosen].tolist()
    answers = (
        f"{schema.labels[place]} ({value:.0%})" if schema.labels else plain(value, 6)
        for place, value in zip(chosen.tolist(), values, strict=True)
    )
    return to_text([f"{schema.target} = {answer}{ground}." for answer, ground in zip(answers, grounds, strict=True)])


def _in_words(reasons: list[dict[str, str | float | None]]) -> str:
    inputs = (
        f"{reason['feature']} {'is unknown' if reason['value'] is None else '= ' + str(reason['value'])} "
        f"({reason['contribution']:+.3g})"
        for reason in reasons
    )
    return f"; what weighed most: {', '.join(inputs)}" if reasons else "; no input weighed for or against it"


def _reasons(model: Fitted, rows: pa.Array, matrix: Array, chosen: Array, wanted: Array) -> pa.Array:
    columns, amounts = by_column(model.schema.features, model.predictor.contributions(matrix, chosen))
    ranked = np.argsort(-np.abs(amounts), axis=1, kind="stable")
    amounts = np.take_along_axis(amounts, ranked, axis=1)
    kept = (amounts != 0) & (np.arange(len(columns)) < wanted[:, None])
    row_of, column_of = np.nonzero(kept)[0], ranked[kept]
    texts = [
        _as_text(rows.field(name).take(to_arrow(row_of[column_of == place]))) for place, name in enumerate(columns)
    ]
    back = np.argsort(np.argsort(column_of, kind="stable"))
    found = to_struct(
        feature=to_text(columns).take(to_arrow(column_of)),
        value=pa.concat_arrays(texts).take(to_arrow(back)),
        contribution=to_arrow(amounts[kept]),
    )
    return to_lists(starts(kept.sum(axis=1)), found)


def _as_text(values: pa.Array) -> pa.Array:
    if pa.types.is_nested(values.type):
        return to_text([None if row is None else f"[{', '.join(map(plain, row))}]" for row in values.to_pylist()])
    if pa.types.is_temporal(values.type):
        in_utc = values.view(pa.timestamp("us")) if pa.types.is_timestamp(values.type) else values
        return pc.replace_substring_regex(in_utc.cast(pa.large_string()), r"( 00:00:00)?\.000000$", "")
    return values.cast(pa.large_string())
