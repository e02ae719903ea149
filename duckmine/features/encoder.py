"""Batches of rows to a matrix of features."""

import ctypes
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, list_offsets, nulls, view
from duckmine.compute.intrinsics import pointer
from duckmine.compute.jit import helper, lean_kernel
from duckmine.compute.vocabulary import Vocabulary, code_of
from duckmine.errors import Error
from duckmine.features import keywords
from duckmine.features.feature import Feature

# What the kernel reads by itself, by a feature's kind and its column's Arrow type.
NUMBER, CODE, FLAG, TEXT, LARGE_TEXT, SECONDS, MONTH, WEEKDAY, HOUR = range(9)
_READERS = {
    ("number", pa.float64()): NUMBER,
    ("code", pa.float64()): CODE,
    ("flag", pa.bool_()): FLAG,
    ("text", pa.string()): TEXT,
    ("text", pa.large_string()): LARGE_TEXT,
}
# Times are whole microseconds, whatever their Arrow type.
_TIME_READERS = {"date": SECONDS, "moment": SECONDS, "time": SECONDS, "month": MONTH, "weekday": WEEKDAY, "hour": HOUR}
_PLAIN_TYPES = {"number": pa.float64(), "code": pa.float64(), "flag": pa.bool_(), "text": pa.large_string()}

_INFINITE_TIME = 2**63 - 1

# The words of a struct ArrowArray, in Arrow's C data interface.
_OFFSET, _BUFFERS, _CHILDREN = 2, 5, 6
_capsule_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Encoder:
    """The commonest kinds are read by one kernel call for the whole batch, which holds the GIL for no column."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = features
        words = sorted({word for feature in features if feature.kind == "text" for word in feature.categories})
        self._vocabulary = Vocabulary(words)
        self._derived = [place for place, feature in enumerate(features) if feature.kind in ("keyword", "element")]
        # For text: the category of each word of the shared vocabulary, after one entry for unknown words.
        # For codes: their sorted values.
        self._spans, tables, at = {}, [np.zeros(0)], 0
        word_places = {word: place for place, word in enumerate(words, 1)}
        for place, feature in enumerate(features):
            table = np.array(feature.categories if feature.kind == "code" else [], np.float64)
            if feature.kind == "text":
                table = np.full(len(words) + 1, np.nan)
                table[[word_places[word] for word in feature.categories]] = np.arange(len(feature.categories))
            self._spans[place] = (at, at + len(table))
            tables.append(table)
            at += len(table)
        self._tables = np.concatenate(tables)
        self._last: tuple[pa.DataType, pa.DataType | None, Array] | None = None

    def encode(self, batch: pa.Array, out: Array | None = None) -> Array:
        """A row of float64 for each struct of `batch`, which has a field for each column that the features use."""
        last = self._last
        if last is None or last[0] != batch.type:
            last = self._last = self._plan(batch.type)
        _, readable_type, plan = last
        if readable_type:
            batch = batch.cast(readable_type)
        matrix = np.empty((len(batch), len(self.features))) if out is None else out
        _, capsule = batch.__arrow_c_array__()
        _read(_capsule_address(capsule, b"arrow_array"), plan, self._tables, self._vocabulary.table, matrix)
        for place in self._derived:
            column = batch.field(self.features[place].column)
            matrix[:, place] = np.where(nulls(column), np.nan, _derive(self.features[place], column))
        if batch.null_count:
            matrix[nulls(batch)] = np.nan
        return matrix

    def _plan(self, given: pa.DataType) -> tuple[pa.DataType, pa.DataType | None, Array]:
        """The type to cast to, if a setting made DuckDB use other Arrow types, and the kernel's instructions."""
        types = {field.name: field.type for field in given}
        children = {name: child for child, name in enumerate(types)}
        plan = []
        for place, feature in enumerate(self.features):
            if feature.kind in _PLAIN_TYPES:
                if (feature.kind, types[feature.column]) not in _READERS:
                    types[feature.column] = _PLAIN_TYPES[feature.kind]
                reader = _READERS[feature.kind, types[feature.column]]
                plan.append((place, children[feature.column], reader, *self._spans[place]))
            elif feature.kind in _TIME_READERS:
                plan.append((place, children[feature.column], _TIME_READERS[feature.kind], 0, 0))
        readable = pa.struct(types)
        return given, None if readable == given else readable, np.array(plan, np.int64).reshape(-1, 5)


def _derive(feature: Feature, column: pa.Array) -> Array:
    if feature.kind == "keyword":
        return keywords.count(column.cast(pa.large_string()), feature.detail)
    return _element(feature, column)


def _element(feature: Feature, column: pa.Array) -> Array:
    offsets, present = list_offsets(column), ~nulls(column)
    lengths = np.diff(offsets)[present]
    if (lengths != feature.length).any():
        raise Error(
            f"{feature.column!r} holds a list of {lengths[lengths != feature.length][0]} numbers, but the model "
            f"was trained on lists of {feature.length}; pass lists of that length, or NULL."
        )
    places = offsets[:-1][present] + feature.detail
    picked = view(column.values, np.float64)[places]
    values = np.full(len(column), np.nan)
    values[present] = np.where(np.isfinite(picked), picked, np.nan)
    if column.values.null_count:
        values[np.flatnonzero(present)[nulls(column.values)[places]]] = np.nan
    return values


@helper
def _bit(address: int, index: int) -> int:
    return (pointer(address, np.uint8)[index >> 3] >> (index & 7)) & 1


@helper
def _place_of(value: float, table: Array, begin: int, end: int) -> float:
    low, high = begin, end
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if table[middle] <= value else (low, middle)
    return low - begin if table[low] == value else np.nan


@helper
def _time_part(microseconds: int, part: int) -> float:
    if not -_INFINITE_TIME < microseconds < _INFINITE_TIME:
        return np.nan
    seconds = microseconds // 1_000_000
    if part == SECONDS:
        return seconds
    if part == HOUR:
        return seconds // 3600 % 24
    if part == WEEKDAY:
        return (seconds // 86_400 + 3) % 7
    # The calendar repeats every 400 years. Years are counted from 1 March, which puts the leap day last.
    day = (seconds // 86_400 + 719_468) % 146_097
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    return ((5 * (day - 365 * year - year // 4 + year // 100) + 2) // 153 + 2) % 12


@lean_kernel
def _read(address: int, plan: Array, tables: Array, vocabulary: tuple[Array, Array, Array], matrix: Array) -> None:
    struct = pointer(address, np.int64)
    # In blocks, so that the rows being filled in stay in the fastest cache.
    for first in range(0, len(matrix), 128):
        rows = range(np.uint64(first), np.uint64(min(first + 128, len(matrix))))
        for step in range(len(plan)):
            place, reader, begin, end = np.uint64(plan[step, 0]), plan[step, 2], plan[step, 3], plan[step, 4]
            child = pointer(pointer(struct[_CHILDREN], np.int64)[plan[step, 1]], np.int64)
            buffers, skip = pointer(child[_BUFFERS], np.int64), struct[_OFFSET] + child[_OFFSET]
            numbers = pointer(buffers[1] + 8 * skip, np.float64)
            if reader == NUMBER:
                for row in rows:
                    matrix[row, place] = numbers[row] if abs(numbers[row]) < np.inf else np.nan
            elif reader == CODE:
                for row in rows:
                    matrix[row, place] = _place_of(numbers[row], tables, begin, end)
            elif reader == FLAG:
                for row in rows:
                    matrix[row, place] = _bit(buffers[1], skip + np.int64(row))
            elif reader >= SECONDS:
                times = pointer(buffers[1] + 8 * skip, np.int64)
                for row in rows:
                    matrix[row, place] = _time_part(times[row], reader)
            else:
                text = pointer(buffers[2], np.uint8)
                narrow, wide = pointer(buffers[1] + 4 * skip, np.int32), pointer(buffers[1] + 8 * skip, np.int64)
                for row in rows:
                    at = np.int64(row)
                    start = wide[at] if reader == LARGE_TEXT else narrow[at]
                    stop = wide[at + 1] if reader == LARGE_TEXT else narrow[at + 1]
                    matrix[row, place] = tables[begin + 1 + code_of(text, start, stop, vocabulary)]
            if buffers[0] and child[1]:
                for row in rows:
                    if not _bit(buffers[0], skip + np.int64(row)):
                        matrix[row, place] = np.nan
