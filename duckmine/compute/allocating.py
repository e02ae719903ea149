"""Arrays for kernels whose needs show only as they run. Large ones come from NumPy, where `spill` counts them."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from duckmine.compute.arrays import Array
from duckmine.compute.jit import kernel

# Shorter arrays are under a megabyte, and not worth taking the GIL for.
_LONG = 2**17


def _type_from_numpy(_typing: Any, count: Any, dtype: Any) -> Any:
    """`numpy.empty(count, dtype)`, called under the GIL; an array of length 0 if that fails."""
    result = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        numpy = python.import_module(context.insert_const_string(builder.module, "numpy"))
        name = python.string_from_string(context.insert_const_string(builder.module, str(result.dtype)))
        length = python.long_from_longlong(arguments[0])
        made = python.call_method(numpy, "empty", [length, name])
        array = cgutils.alloca_once_value(builder, context.get_constant_null(result))
        with builder.if_else(cgutils.is_null(builder, made)) as (failed, succeeded):
            with failed:
                python.err_clear()
            with succeeded:
                python.nrt_adapt_ndarray_from_python(made, builder.bitcast(array, python.voidptr))
        for each in (made, name, length, numpy):
            python.decref(each)
        python.gil_release(lock)
        return builder.load(array)

    return result(types.int64, dtype), generate


_from_numpy = intrinsic(_type_from_numpy)


@kernel
def empty(count: int, dtype: Any) -> Array:
    if count >= _LONG:
        array: Array = _from_numpy(count, dtype)
        # Numba frees nothing when a kernel raises. So a full disk is left for the next checkpoint to report.
        if len(array):
            return array
    return np.empty(count, dtype)


@kernel
def zeros(count: int, dtype: Any) -> Array:
    array = empty(count, dtype)
    for index in range(count):
        array[index] = 0
    return array


@kernel
def with_room(rows: Array, needed: int) -> Array:
    if needed <= len(rows):
        return rows
    source, target = rows.reshape(-1), empty(2 * needed * rows.shape[1], rows.dtype)
    for index in range(len(source)):
        target[index] = source[index]
    return target.reshape(2 * needed, rows.shape[1])
