"""Rows gathered from a query, in an order that depends on nothing but their contents and the seed."""

import ctypes
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, nulls, starts, to_arrow, to_numbers, to_struct, view
from duckmine.compute.workers import Workers
from duckmine.features import shuffling
from duckmine.features.encoder import Encoder
from duckmine.features.feature import Feature
from duckmine.features.source import Batch, Sums

_CELLS_AT_ONCE = 65_536
# glibc keeps freed blocks for the thread that made them, where the learner's arrays cannot reuse them.
_return_free_memory = getattr(ctypes.pythonapi, "malloc_trim", lambda _: None)


@dataclass(frozen=True)
class Cases:
    """The order is a shuffle, so the first rows are a random sample, and a learner may cut it anywhere.

    Columns may lie in a file, so Arrow is never asked to join a column's chunks; see `compute.spill`.
    """

    inputs: dict[str, pa.ChunkedArray]
    roles: dict[str, pa.ChunkedArray]
    """Columns that are no inputs: the target, or the group or time that folds go by."""
    order: Array
    """The place in those columns of each case."""
    stored_lots: Array
    """See `shuffling.lots_of`."""

    @classmethod
    def gather(cls, batches: list[pa.Array], seed: int) -> "Cases":
        """Takes over batches of `{inputs: {...}, hash, ...roles}`; see sql/model_rows.sql."""
        if not batches:
            return cls({}, {}, np.zeros(0, np.uint32), np.zeros(0, np.uint8))
        roles = fields(pa.chunked_array(batches))
        batches.clear()
        inputs, keys = fields(roles.pop("inputs")), np.empty(len(roles["hash"]), np.uint64)
        for rows, hashes in _placed(roles.pop("hash").chunks):
            shuffling.set_keys(view(hashes, np.uint64), seed, keys[rows])
        return cls(inputs, roles, shuffling.order_by(keys), shuffling.lots_of(keys))

    @classmethod
    def as_given(cls, inputs: dict[str, pa.Array], **roles: pa.Array) -> "Cases":
        """Rows that are in random order already."""
        order = np.arange(len(next(iter(inputs.values()))), dtype=np.uint32)
        inputs, roles = ({name: pa.chunked_array([each]) for name, each in part.items()} for part in (inputs, roles))
        return cls(inputs, roles, order, order.astype(np.uint8))

    def __len__(self) -> int:
        return len(self.order)

    @property
    def stored_rows(self) -> int:
        return len(self.stored_lots)

    def subset(self, selection: Array | slice) -> "Cases":
        return replace(self, order=self.order[selection])

    def first(self, rows: int) -> "Cases":
        """A copy of the first cases, which is quick to read."""
        wanted = self.order[:rows]
        if 2 * len(wanted) > self.stored_rows:
            return replace(self, order=wanted)
        places, order = np.sort(wanted), np.empty_like(wanted)
        order[np.argsort(wanted)] = np.arange(len(wanted))
        table, picked = pa.table([*self.inputs.values(), *self.roles.values()], [*self.inputs, *self.roles]), []
        for span, batch in _placed(table.to_batches()):
            first, end = np.searchsorted(places, [span.start, span.stop])
            picked.append(batch.take(to_arrow(places[first:end] - np.uint32(span.start))))
        columns = iter(pa.Table.from_batches([pa.concat_batches(picked)]).columns)
        inputs, roles = (dict(zip(part, columns, strict=False)) for part in (self.inputs, self.roles))
        return Cases(inputs, roles, order, self.stored_lots[places])

    def release(self, name: str) -> None:
        """Free an input, for this and every subset."""
        if self.inputs.pop(name).nbytes > 1 << 20:
            _return_free_memory(0)

    def numbers(self, role: str) -> Array:
        """A role of doubles, with NaN for NULL."""
        stored = np.empty(self.stored_rows)
        for rows, chunk in _placed(self.roles[role].chunks):
            stored[rows] = to_numbers(chunk)
        return stored[self.order]

    def codes(self, role: str, most: float = np.inf) -> tuple[list[str], Array]:
        """The distinct values of a role of text, sorted, and the place of each case's among them, or -1.

        Past `most` values it stops reading, and gives no places.
        """
        stored, met = np.empty(self.stored_rows, np.int32), dict[str, int]()
        for rows, chunk in _placed(self.roles[role].chunks):
            encoded = chunk.dictionary_encode()
            numbers = np.array([*(met.setdefault(value, len(met)) for value in encoded.dictionary.to_pylist()), -1])
            stored[rows] = numbers[np.where(nulls(encoded), -1, view(encoded.indices, np.int32))]
            if len(met) > most:
                return sorted(met), stored[:0]
        values, places = sorted(met), np.full(len(met) + 1, -1, np.int32)
        places[[met[value] for value in values]] = np.arange(len(values))
        return values, places[stored[self.order]]

    def encode(self, features: Sequence[Feature]) -> Array:
        """The matrix of some features of one column."""
        matrix, order = self.encode_unordered(features)
        return matrix if order is None else matrix[order]

    def encode_unordered(self, features: Sequence[Feature]) -> tuple[Array, Array | None]:
        """As `encode`, but perhaps in another order, which saves a shuffle. If so, also the row of each case."""
        name, encoder = features[0].column, Encoder(features)
        matrix = np.empty((self.stored_rows, len(features)))
        for rows, chunk in _placed(self.inputs[name].chunks):
            encoder.encode(to_struct(**{name: chunk}), out=matrix[rows])
        return (matrix[self.order], None) if len(self) < len(matrix) else (matrix, self.order)

    def matrix(self, features: Sequence[Feature], workers: Workers) -> Array:
        matrix = np.empty((len(self), len(features)))
        self.each_batch(features, matrix.__setitem__, workers)
        return matrix

    def each_batch(self, features: Sequence[Feature], use: Callable[[Array, Array], object], workers: Workers) -> None:
        """Gives `use` the places among the cases, and the matrix, of one batch after another in no order."""
        positions = self._positions

        def use_cases(rows: slice, matrix: Array) -> None:
            places = positions[rows]
            kept = places < len(self) if len(self) < self.stored_rows else slice(None)
            use(places[kept], matrix[kept])

        self.each_stored_batch(features, use_cases, workers)

    def each_stored_batch(
        self, features: Sequence[Feature], use: Callable[[slice, Array], object], workers: Workers
    ) -> None:
        """As `each_batch`, with the places of the rows as they were gathered, which is quicker."""
        encoder, step = Encoder(features), max(2048, _CELLS_AT_ONCE // len(features))

        def encode(block: tuple[slice, Batch]) -> None:
            span, (inputs, _) = block
            for first in range(0, len(inputs), step):
                matrix = encoder.encode(inputs[first : first + step])
                use(slice(span.start + first, span.start + first + len(matrix)), matrix)

        workers.sized_for(self.stored_rows).map(encode, self._blocks(columns_of(features)), "reading the rows")

    def fold(
        self,
        columns: Sequence[str],
        work: Callable[[Batch], Sums],
        merge: Callable[[Sums, Sums], Sums],
        workers: Workers,
    ) -> Sums:
        total, lock = list[Sums](), threading.Lock()
        positions = self._positions if len(self) < self.stored_rows else None

        def add(block: tuple[slice, Batch]) -> None:
            rows, batch = block
            if positions is not None:
                kept = to_arrow(np.flatnonzero(positions[rows] < len(self)))
                batch = Batch(batch.inputs.take(kept), batch.target and batch.target.take(kept))
            if len(batch.inputs):
                sums = work(batch)
                with lock:
                    total[:] = [merge(total[0], sums) if total else sums]

        workers.sized_for(self.stored_rows).map(add, self._blocks(columns), "surveying the columns")
        return total[0]

    @cached_property
    def _positions(self) -> Array:
        """Each stored row's place among the cases, or a number past the last."""
        positions = np.full(self.stored_rows, len(self), np.uint32)
        positions[self.order] = np.arange(len(self), dtype=np.uint32)
        return positions

    def _blocks(self, columns: Sequence[str]) -> list[tuple[slice, Batch]]:
        parts = zip(*(self.inputs[name].chunks for name in columns), strict=True)
        inputs = [pa.StructArray.from_arrays(chunks, columns) for chunks in parts]
        targets = self.roles["target"].chunks if "target" in self.roles else [None] * len(inputs)
        return [(rows, Batch(each, target)) for (rows, each), target in zip(_placed(inputs), targets, strict=True)]


def dealing_order(target: Array, stratified: bool) -> Array:
    """The order in which to deal cases out to folds. By class, each fold gets its share of a rare one."""
    if not stratified:
        return np.arange(len(target))
    keys = np.arange(len(target))  # A stable sort would be slower, and take memory that is not counted.
    keys |= target.astype(np.int64) << 32
    keys.sort()
    keys &= 2**32 - 1
    return keys


def columns_of(features: Iterable[Feature]) -> list[str]:
    return [*dict.fromkeys(feature.column for feature in features)]


def column_spans(features: Sequence[Feature]) -> list[slice]:
    """The features of each column, which lie next to each other."""
    groups = [list(places) for _, places in groupby(range(len(features)), lambda place: features[place].column)]
    return [slice(places[0], places[-1] + 1) for places in groups]


def fields(structs: pa.Array) -> dict[str, pa.Array]:
    return dict(zip((field.name for field in structs.type), structs.flatten(), strict=True))


def _placed(chunks: Sequence[pa.Array]) -> list[tuple[slice, pa.Array]]:
    firsts = starts(list(map(len, chunks))).tolist()
    return [(slice(first, first + len(chunk)), chunk) for first, chunk in zip(firsts, chunks, strict=False)]
