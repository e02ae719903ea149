"""From a row of a model table to a model that is fit for the call at hand, reading the payload only when needed."""

import hashlib
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any
from weakref import WeakValueDictionary

from duckmine.database.text import struct_fields
from duckmine.errors import Error, listing
from duckmine.features.inputs import WHOLE, is_number_type
from duckmine.models import storage
from duckmine.models.fitted import Fitted

_TASKS_OF = {
    "probability": ("classification", "clustering"),
    "confusion": ("classification",),
    "distance": ("clustering",),
}
_TIMES = ("date", "moment", "time", "hour", "month", "weekday")

# By digest, never by table name: a table may be replaced. A model stays while a query holds it or it is recent.
_loaded: WeakValueDictionary[str, Fitted] = WeakValueDictionary()
_recent: list[tuple[Fitted, int]] = []
# The newest model stays whatever its size, and older ones while all their payloads fit in this.
_RECENT_MODELS, _RECENT_BYTES = 8, 64 << 20


def digest_of(payload: bytes) -> str:
    return hashlib.sha256(payload).hexdigest()


def already_loaded(digest: str) -> Fitted | None:
    return _loaded.get(digest)


def keep(digest: str, model: Fitted, payload_bytes: int) -> Fitted:
    _loaded[digest], recent = model, [(model, payload_bytes), *_recent][:_RECENT_MODELS]
    totals = accumulate(size for _, size in recent)
    _recent[:] = recent[: max(1, sum(total <= _RECENT_BYTES for total in totals))]
    return model


def model_from(stored: dict[str, Any], payload: bytes | None) -> Fitted:
    """`payload` is None if the model is `already_loaded`."""
    version, digest = stored["format_version"], stored["digest"]
    if version != storage.FORMAT_VERSION:
        if isinstance(version, int) and version > storage.FORMAT_VERSION:
            raise Error(f"This model has format version {version}, from a newer duckmine; upgrade duckmine to use it.")
        raise storage.damaged(f"its format_version is {version}")
    if payload is not None and digest_of(payload) != digest:
        raise storage.damaged("its payload does not match its digest")
    model = _loaded.get(digest)
    if model is None:
        if payload is None:
            raise storage.damaged("its payload is NULL")
        model = keep(digest, storage.load(payload), len(payload))
    inputs = struct_fields(stored["inputs"])
    labels, trained = stored["labels"] or [], list(model.schema.labels)
    reordered = labels != trained and set(labels) == set(trained)
    if len(labels) != len(trained) or reordered or any(f.column not in inputs for f in model.schema.features):
        raise storage.damaged("its labels or inputs do not match its payload")
    for feature in model.schema.features:
        if feature.kind in _TIMES and inputs[feature.column] == "VARCHAR":
            raise Error(
                f"This model has lost the type of {feature.column!r}; if Spark wrote it, load it with con=spark."
            )
    return model


def check_use(model: Fitted, purpose: str, row_type: str | None, label: str | None) -> None:
    """Refuse a function that has no meaning for the model, and rows or a label that do not suit it."""
    if model.schema.task not in _TASKS_OF.get(purpose, (model.schema.task,)):
        raise Error(f"{purpose} is for {' or '.join(_TASKS_OF[purpose])}, but this is {model.schema.task}; use score.")
    if purpose == "neighbors" and model.method != "knn":
        raise Error(f"neighbors is for knn models, but this model's method is {model.method}; train one with knn.")
    if label is not None:
        model.scored_label(label)
    if row_type is not None:
        _check_row(model, row_type)


def _check_row(model: Fitted, row_type: str) -> None:
    types = {name.lower(): column_type for name, column_type in struct_fields(row_type).items()}
    if missing := [*dict.fromkeys(f.column for f in model.schema.features if f.column.lower() not in types)]:
        raise Error(f"The model needs the column(s) {listing(map(repr, missing))}, which the rows lack; add them.")
    for feature in model.schema.features:
        given = types[feature.column.lower()]
        if feature.kind == "text" and (word := _respelled(feature.categories, given)):
            raise Error(
                f"{feature.column!r} is {given} here, but was text in training, such as {word!r}; "
                "pass it as text that is spelled the same."
            )


def _respelled(words: Sequence[str], column_type: str) -> str | None:
    """A category that a column of this type would spell another way, and so pass for one never seen."""
    if column_type == "BOOLEAN":
        return None if {"true", "false"} & set(words) else words[0]
    if not is_number_type(column_type):
        return None
    spelling = r"-?[1-9]\d*|0" if re.fullmatch(WHOLE, column_type) else r"-?([1-9]\d*|0)\.(0|\d*[1-9])"
    return next((w for w in words if re.fullmatch(r"[-+]?[\d.]+", w) and not re.fullmatch(spelling, w)), None)
