"""Rows gathered from a query, in an order that depends on nothing but their contents and the seed."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, nulls, starts, to_arrow, to_struct, view
from duckmine.compute.workers import Workers
from duckmine.features.encoder import Encoder
from duckmine.features.feature import Feature

_BATCH_ROWS = 4096
# glibc keeps freed blocks for the thread that made them, where the learner's arrays cannot reuse them.
_return_free_memory = getattr(ctypes.pythonapi, "malloc_trim", lambda _: None)


@dataclass(frozen=True)
class Cases:
    """The order is a shuffle, so the first rows are a random sample, and a learner may cut it anywhere."""

    inputs: dict[str, pa.ChunkedArray]
    roles: dict[str, pa.ChunkedArray]
    """Columns that are no inputs: the target, or the group or time that folds go by."""
    order: Array
    """The place in those columns of each case."""

    @classmethod
    def gather(cls, batches: list[pa.Array], seed: int) -> "Cases":
        """Takes over batches of `{inputs: {...}, hash, ...roles}`; see sql/model_rows.sql."""
        if not batches:
            return cls({}, {}, np.zeros(0, np.uint32))
        roles = _fields(pa.chunked_array(batches))
        batches.clear()
        inputs = _fields(roles.pop("inputs"))
        # Rows with one hash are equal, so it does not matter which comes first.
        order = np.argsort(view(roles.pop("hash").combine_chunks(), np.uint64)).astype(np.uint32)
        return cls(inputs, roles, order[np.random.default_rng(seed).permutation(len(order))])

    def __len__(self) -> int:
        return len(self.order)

    def subset(self, selection: Array | slice) -> "Cases":
        return replace(self, order=self.order[selection])

    def first_batch(self) -> "Cases":
        """The cases that arrived first, which are quick to read. Which they are is chance: no result may show it."""
        rows = min(_BATCH_ROWS, self.stored_rows)
        inputs = {name: column[:rows] for name, column in self.inputs.items()}
        return Cases(inputs, {}, self.order[self.order < rows])

    def column(self, name: str) -> pa.Array:
        return _whole(self.inputs[name]).take(to_arrow(self.order))

    def release(self, name: str) -> None:
        """Free an input, for this and every subset."""
        if self.inputs.pop(name).nbytes > 1 << 20:
            _return_free_memory(0)

    def numbers(self, role: str) -> Array:
        """A role of doubles, with NaN for NULL."""
        column = _whole(self.roles[role])
        return np.where(nulls(column), np.nan, view(column, np.float64))[self.order]

    def codes(self, role: str) -> tuple[list[str], Array]:
        """The distinct values of a role of text, sorted, and the place of each case's among them, or -1."""
        encoded = _whole(self.roles[role]).dictionary_encode()
        values = encoded.dictionary.to_pylist()
        ranked = sorted(range(len(values)), key=values.__getitem__)
        places = np.append(np.argsort(ranked), -1).astype(np.int32)
        indices = np.where(nulls(encoded), -1, view(encoded.indices, np.int32))
        return [values[place] for place in ranked], places[indices[self.order]]

    def encode(self, features: Sequence[Feature]) -> Array:
        """The matrix of some features of one column."""
        matrix, order = self.encode_unordered(features)
        return matrix if order is None else matrix.take(order, axis=0)

    def encode_unordered(self, features: Sequence[Feature]) -> tuple[Array, Array | None]:
        """As `encode`, but perhaps in another order, which saves a shuffle. If so, also the row of each case."""
        name = features[0].column
        if len(self) < len(self.inputs[name]):
            return Encoder(features).encode(to_struct(**{name: self.column(name)})), None
        return Encoder(features).encode(to_struct(**{name: _whole(self.inputs[name])})), self.order

    def matrix(self, features: Sequence[Feature], workers: Workers, dtype: type = np.float64) -> Array:
        matrix: Array = np.empty((len(self), len(features)), dtype)

        def fill(places: slice) -> None:
            matrix[:, places] = self.encode(features[places])

        if len(self):
            workers.sized_for(len(self)).map(fill, column_spans(features))
        return matrix

    @property
    def stored_rows(self) -> int:
        return len(next(iter(self.inputs.values())))

    def each_batch(self, features: Sequence[Feature], use: Callable[[slice, Array], object], workers: Workers) -> None:
        """Gives `use` the place and the matrix of each batch as it was gathered. That is quicker than any order."""
        names, encoder = [*dict.fromkeys(feature.column for feature in features)], Encoder(features)
        batches = pa.Table.from_arrays([self.inputs[name] for name in names], names).to_batches(_BATCH_ROWS)
        firsts = starts(list(map(len, batches)))

        def encode(place: int) -> None:
            use(slice(firsts[place], firsts[place + 1]), encoder.encode(batches[place].to_struct_array()))

        workers.sized_for(self.stored_rows).map(encode, range(len(batches)))

    def sample(self, features: Sequence[Feature], rows: int, workers: Workers) -> Array:
        """The matrix of the first cases, made without joining any column's batches."""
        wanted = self.order[:rows]
        matrix, by_place = np.empty((len(wanted), len(features))), np.argsort(wanted)
        places = wanted[by_place].astype(np.int64)

        def pick(batch: slice, encoded: Array) -> None:
            inside = slice(*np.searchsorted(places, [batch.start, batch.stop]))
            matrix[by_place[inside]] = encoded[places[inside] - batch.start]

        self.each_batch(features, pick, workers)
        return matrix


def dealing_order(target: Array, stratified: bool) -> Array:
    """The order in which to deal cases out to folds. By class, each fold gets its share of a rare one."""
    return np.argsort(target, kind="stable") if stratified else np.arange(len(target))


def column_spans(features: Sequence[Feature]) -> list[slice]:
    """The features of each column, which lie next to each other."""
    groups = [list(places) for _, places in groupby(range(len(features)), lambda place: features[place].column)]
    return [slice(places[0], places[-1] + 1) for places in groups]


def _fields(structs: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    return dict(zip((field.name for field in structs.type), structs.flatten(), strict=True))


def _whole(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_string(column.type) or pa.types.is_string_view(column.type):
        column = column.cast(pa.large_string())  # One array of the narrow type holds only 2 GB.
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks, pa.system_memory_pool())
