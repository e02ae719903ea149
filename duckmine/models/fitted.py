"""A whole model: the features, the method's predictor and the decision rule, applied to batches of rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, to_arrow, to_doubles, to_struct
from duckmine.compute.workers import Workers
from duckmine.errors import Error, remedy
from duckmine.features.encoder import Encoder
from duckmine.models.contract import Decide, Predictor, Schema

_BATCH_ROWS = 8192
_TRUTH_VALUES = dict.fromkeys(("true", "t", "yes", "y"), "1") | dict.fromkeys(("false", "f", "no", "n"), "0")


@dataclass(eq=False)
class Fitted:
    method: str
    predictor: Predictor
    prior: Array
    """The training rows' class shares, or their mean: what to answer knowing nothing of a row."""
    costs: Array | None = None

    @property
    def schema(self) -> Schema:
        return self.predictor.schema

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.schema.features)

    @cached_property
    def decide(self) -> Decide:
        return Decide(self.costs)

    @cached_property
    def positive(self) -> int | None:
        return positive_place(self.schema.labels, self.prior) if self.schema.task == "classification" else None

    def chosen(self, outputs: Array) -> Array:
        """The column of `outputs` that is each row's answer."""
        return self.decide(outputs) if self.schema.labels else np.zeros(len(outputs), np.int64)

    def outputs_of_many(self, matrix: Array, workers: Workers) -> Array:
        batches = [matrix[first : first + _BATCH_ROWS] for first in range(0, len(matrix), _BATCH_ROWS)]
        return np.concatenate(workers.map(self.predictor.outputs, batches))

    def predict(self, rows: pa.Array) -> pa.Array:
        """The estimate, or the place of the label."""
        matrix = self.encoder.encode(rows)
        if self.schema.labels:
            return to_arrow(self.predictor.choices(matrix, self.decide))
        return to_doubles(self.predictor.outputs(matrix)[:, 0])

    def probability(self, rows: pa.Array, labels: pa.Array) -> pa.Array:
        outputs = self.predictor.outputs(self.encoder.encode(rows))
        places = self.decide(outputs)
        if labels.null_count < len(labels):
            wanted = labels.to_pylist()
            known = {label: label_place(self.schema, "label", label) for label in set(wanted) - {None}}
            places = np.array([known.get(label, place) for label, place in zip(wanted, places, strict=True)])
        return to_doubles(outputs[np.arange(len(rows)), places])

    def score(self, rows: pa.Array, label: str | None) -> pa.Array:
        outputs, nothing = self.predictor.outputs(self.encoder.encode(rows)), np.full(len(rows), np.nan)
        columns = outputs[:, 0], nothing, nothing
        if self.schema.labels:
            chosen, wanted = self.decide(outputs), self.scored_label(label)
            columns = (
                chosen,
                outputs[np.arange(len(rows)), chosen],
                nothing if wanted is None else outputs[:, wanted],
            )
        return to_struct(
            **dict(zip(("prediction", "confidence", "probability"), map(to_doubles, columns), strict=True))
        )

    def scored_label(self, label: str | None) -> int | None:
        return self.positive if label is None else label_place(self.schema, "label", label)


def positive_place(labels: Sequence[str], shares: Array) -> int | None:
    """Of two classes, the one of interest: true, or else the rarer."""
    return int(list(labels) == ["false", "true"] or shares[1] <= shares[0]) if len(labels) == 2 else None


def find_label(schema: Schema, text: str) -> int | None:
    """The place of a label, however its number or truth value is spelled."""
    if text in schema.labels:
        return schema.labels.index(text)
    places = [place for place, label in enumerate(schema.labels) if _value(label) == _value(text)]
    return places[0] if len(places) == 1 else None


def label_place(schema: Schema, parameter: str, text: str) -> int:
    if not schema.labels:
        raise Error(f"{parameter} names {text!r}, but this model estimates a number and has no labels; leave it out.")
    if (place := find_label(schema, text)) is None:
        raise Error(
            f"{parameter} names {text!r}, which is no label of {schema.target!r}; {remedy(text, schema.labels)}"
        )
    return place


def _value(text: str) -> float | str:
    with suppress(ValueError):
        return float(_TRUTH_VALUES.get(text.lower(), text))
    return text
