"""Matrix products that keep a tile of the result in vector registers. BLAS would bring threads that fight DuckDB's.

Each element is summed in the order of its terms, so it does not depend on the tile that it falls in.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from duckmine.compute.arrays import Array
from duckmine.compute.jit import routine

_AVX512 = "+avx512f" in (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
_VECTOR_BYTES = 64 if _AVX512 else 32
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def padded(count: int) -> int:
    """The width of a row of `count` numbers: whole vectors of either precision."""
    return -(-count // 16) * 16


def aligned_zeros(count: int, dtype: Any) -> Array:
    """They start on a cache line, so that no vector straddles two."""
    spare = np.zeros(count + 16, dtype)
    return spare[-spare.ctypes.data % 64 // spare.itemsize :][:count]


def _tile(rows: int, vectors: int) -> Callable[..., None]:
    """The intrinsic that does `multiply` for one tile of this size, whose corner is `at`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, start, left, right = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args[:4], arguments, strict=False)
        )
        start_row, left_row, left_step, depth, width = cgutils.unpack_tuple(builder, arguments[4])
        top, first = cgutils.unpack_tuple(builder, arguments[5])
        dtype = signature.args[0].dtype
        lanes = 8 * _VECTOR_BYTES // dtype.bitwidth
        vector = ir.VectorType(context.get_value_type(dtype), lanes)
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lanes}f{dtype.bitwidth}"
        )

        def address(array: Any, row: Any, stride: Any, column: int) -> Any:
            place = builder.add(builder.mul(row, stride), builder.add(first, _I64(column * lanes)))
            return builder.bitcast(builder.gep(array, [place]), vector.as_pointer())

        numbers = [builder.add(top, _I64(row)) for row in range(rows)]
        sums = {
            (row, column): cgutils.alloca_once_value(
                builder, builder.load(address(start, numbers[row], start_row, column), align=4)
            )
            for row, column in product(range(rows), range(vectors))
        }
        with cgutils.for_range(builder, depth) as loop:
            terms = [builder.load(address(right, loop.index, width, column), align=4) for column in range(vectors)]
            for row, number in enumerate(numbers):
                place = builder.add(builder.mul(number, left_row), builder.mul(loop.index, left_step))
                factor = builder.insert_element(vector(ir.Undefined), builder.load(builder.gep(left, [place])), _I32(0))
                factor = builder.shuffle_vector(factor, factor, ir.VectorType(_I32, lanes)(None))
                for column, term in enumerate(terms):
                    total = sums[row, column]
                    builder.store(builder.call(fused, [factor, term, builder.load(total)]), total)
        for (row, column), total in sums.items():
            builder.store(builder.load(total), address(out, numbers[row], width, column), align=4)

    def typer(_typing: Any, out: Any, start: Any, left: Any, right: Any, shape: Any, at: Any) -> Any:
        return types.void(out, start, left, right, types.UniTuple(types.int64, 5), at), generate

    return intrinsic(typer)


# Sixteen sums need AVX-512's 32 registers.
_WIDEST = 4 if _AVX512 else 2
_four_wide, _four_double, _four_single = _tile(4, _WIDEST), _tile(4, 2), _tile(4, 1)
_one_wide, _one_single = _tile(1, _WIDEST), _tile(1, 1)


@routine
def multiply(out: Array, start: Array, left: Array, right: Array, rows: int, shape: tuple[int, ...]) -> None:
    """`out = start + left @ right`, on flat arrays. `shape` is `(start_row, left_row, left_step, depth, width)`.

    `out` is `rows` by `width` and `right` is `depth` by `width`, which is `padded`. The first three are strides:
    `start_row` of 0 repeats one row, and swapping the other two transposes `left`.
    """
    width, lanes = shape[4], _VECTOR_BYTES // out.itemsize
    for row in range(0, rows - 3, 4):
        column = np.int64(0)
        while column < width:
            if width - column >= _WIDEST * lanes:
                _four_wide(out, start, left, right, shape, (row, column))
                column += _WIDEST * lanes
            elif width - column >= 2 * lanes:
                _four_double(out, start, left, right, shape, (row, column))
                column += 2 * lanes
            else:
                _four_single(out, start, left, right, shape, (row, column))
                column += lanes
    for row in range(rows - rows % 4, rows):
        column = np.int64(0)
        while column < width:
            if width - column >= _WIDEST * lanes:
                _one_wide(out, start, left, right, shape, (row, column))
                column += _WIDEST * lanes
            else:
                _one_single(out, start, left, right, shape, (row, column))
                column += lanes
