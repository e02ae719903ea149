"""NumPy's passes over all the rows, a piece at a time, so that an interrupt does not wait for the whole."""

from collections.abc import Iterator

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.workers import Workers

WAVE_ROWS = 2_000_000
"""Rows whose intermediate results are held at once."""


def pieces(count: int, workers: Workers, size: int | None = None) -> Iterator[slice]:
    size = size or WAVE_ROWS
    for begin in range(0, count, size):
        workers.checkpoint()
        yield slice(begin, begin + size)


def spread(values: Array, heads: Array, end: int, workers: Workers) -> Array:
    """`end` entries, which hold each value from its head up to the next. The first head is 0."""
    result = np.empty(end, values.dtype)
    for piece in pieces(len(heads), workers):
        first, last = heads[piece.start], heads[piece.stop] if piece.stop < len(heads) else end
        result[first:last] = np.repeat(values[piece], np.diff(heads[piece], append=last))
    return result
