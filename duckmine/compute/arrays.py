"""NumPy views of Arrow arrays, and back.

`pyarrow.array` and `Array.to_numpy` import pandas when it is installed, which takes longer than most jobs.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from duckmine.errors import Error

Array: TypeAlias = NDArray[Any]


def view(array: pa.Array, dtype: DTypeLike) -> Array:
    """The values of a fixed-width array, read-only and not copied. Those under a NULL are arbitrary."""
    return _read_only(array.buffers()[1], dtype, array.offset, len(array))


def list_offsets(array: pa.Array) -> Array:
    """Where each list starts in `array.values`, and where the last one ends."""
    if pa.types.is_list_view(array.type) or pa.types.is_large_list_view(array.type):
        raise Error("The setting arrow_output_list_view is on, and duckmine cannot read such lists; turn it off.")
    dtype = np.int64 if pa.types.is_large_list(array.type) else np.int32
    return _read_only(array.buffers()[1], dtype, array.offset, len(array) + 1)


def text_buffers(array: pa.Array) -> tuple[Array, Array]:
    """Where each string starts, and the bytes of them all."""
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    _, offsets, data = array.buffers()
    dtype = np.int64 if pa.types.is_large_string(array.type) else np.int32
    begins = _read_only(offsets, dtype, array.offset, len(array) + 1).astype(np.int64)
    return begins, _read_only(data, np.uint8, 0, begins[-1])


def nulls(array: pa.Array) -> Array:
    """True where the array is NULL."""
    if not array.null_count:
        return np.zeros(len(array), bool)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return np.logical_not(bits[array.offset : array.offset + len(array)])


def to_numbers(doubles: pa.Array) -> Array:
    """NULL becomes NaN."""
    return np.where(nulls(doubles), np.nan, view(doubles, np.float64))


def _read_only(buffer: pa.Buffer | None, dtype: DTypeLike, start: int, count: int) -> Array:
    values = np.frombuffer(buffer or b"", dtype, count, start * np.dtype(dtype).itemsize)
    values.flags.writeable = False  # Numba would otherwise compile a kernel once for each case.
    return values


def to_arrow(values: Array, missing: Array | None = None) -> pa.Array:
    buffers = [_validity(missing), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_doubles(values: Sequence[float] | Array) -> pa.Array:
    """NaN becomes NULL."""
    doubles = np.asarray(values, np.float64)
    return to_arrow(doubles, np.isnan(doubles))


def _validity(missing: Array | None) -> pa.Buffer | None:
    return pa.py_buffer(np.packbits(~missing, bitorder="little")) if missing is not None and missing.any() else None


def to_lists(offsets: Array, values: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(to_arrow(offsets.astype(np.int64, copy=False)), values)


def to_struct(**fields: pa.Array) -> pa.Array:
    return pa.StructArray.from_arrays(list(fields.values()), names=list(fields))


def to_binary(values: Sequence[bytes | None]) -> pa.Array:
    present = [value or b"" for value in values]
    missing = np.array([value is None for value in values], bool)
    buffers = [_validity(missing), pa.py_buffer(starts(list(map(len, present)))), pa.py_buffer(b"".join(present))]
    return pa.Array.from_buffers(pa.large_binary(), len(values), buffers)


def to_text(values: Sequence[str | None]) -> pa.Array:
    return to_binary([None if value is None else value.encode() for value in values]).view(pa.large_string())


def starts(lengths: Sequence[int] | Array) -> Array:
    """Where each of several runs starts when they are laid end to end, and then their total."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=result[1:])
    return result


def aligned_zeros(count: int, dtype: DTypeLike) -> Array:
    """They start on a cache line: a vector load across two costs double."""
    spare = np.zeros(count + 16, dtype)
    return spare[-spare.ctypes.data % 64 // spare.itemsize :][:count]
