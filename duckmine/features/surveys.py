"""Facts about whole columns, each found in one pass and in bounded memory."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from duckmine.compute.arrays import Array, to_arrow, view
from duckmine.compute.workers import Workers
from duckmine.features.cases import columns_of
from duckmine.features.encoder import Encoder
from duckmine.features.feature import Feature
from duckmine.features.source import Batch, CaseSource

MOST_COUNTED = 250_000


class Counts(NamedTuple):
    """Values other than NULL, in no order, and how many rows have each."""

    values: pa.Array
    rows: Array

    @classmethod
    def of(cls, column: pa.Array) -> "Counts":
        is_text = not pa.types.is_primitive(column.type)
        values, rows = pc.value_counts(column.cast(pa.large_string()) if is_text else column).flatten()
        kept = pc.indices_nonzero(pc.is_valid(values) if is_text else pc.is_finite(values))
        return cls(values.take(kept), view(rows.take(kept), np.int64))

    def plus(self, other: "Counts") -> "Counts":
        both = pa.concat_arrays([self.values, other.values]).dictionary_encode()
        rows = np.bincount(view(both.indices, np.int32), np.append(self.rows, other.rows), len(both.dictionary))
        return Counts(both.dictionary, rows.astype(np.int64))

    def commonest(self, count: int) -> pa.Array:
        """Of equally common values, the lowest."""
        if len(self.values) <= count:
            return self.values
        table = pa.table({"rows": to_arrow(self.rows), "values": self.values})
        return self.values.take(pc.sort_indices(table, [("rows", "descending"), ("values", "ascending")])[:count])


def count_values(
    cases: CaseSource, readers: Mapping[str, Callable[[pa.Array], pa.Array]], workers: Workers
) -> dict[str, Counts | None]:
    """The counts of what each column's reader makes of it; None past MOST_COUNTED values."""
    return cases.fold([*readers], partial(_count, readers), _add_counts, workers) if readers else {}


def _count(readers: Mapping[str, Callable[[pa.Array], pa.Array]], batch: Batch) -> dict[str, Counts | None]:
    return {name: _bounded(Counts.of(read(batch.inputs.field(name)))) for name, read in readers.items()}


def _add_counts(one: dict[str, Counts | None], other: dict[str, Counts | None]) -> dict[str, Counts | None]:
    return {name: counts and (more := other[name]) and _bounded(counts.plus(more)) for name, counts in one.items()}


def _bounded(counts: Counts) -> Counts | None:
    return counts if len(counts.values) <= MOST_COUNTED else None


class Extents(NamedTuple):
    """For each feature. The bounds are NaN if it is always unknown."""

    lowest: Array
    highest: Array
    has_unknown: Array

    @classmethod
    def of(cls, matrix: Array) -> "Extents":
        return cls(np.fmin.reduce(matrix), np.fmax.reduce(matrix), np.asarray(np.isnan(matrix).any(axis=0)))

    def joined(self, other: "Extents") -> "Extents":
        return Extents(np.fmin(self[0], other[0]), np.fmax(self[1], other[1]), self[2] | other[2])

    @property
    def vary(self) -> Array:
        """Whether there are two values, of which one may be unknown."""
        return (self.lowest < self.highest) | (self.has_unknown & (self.lowest == self.highest))


def extents(cases: CaseSource, features: Sequence[Feature], workers: Workers) -> Extents:
    encoder = Encoder(features)
    return cases.fold(columns_of(features), lambda b: Extents.of(encoder.encode(b.inputs)), Extents.joined, workers)
