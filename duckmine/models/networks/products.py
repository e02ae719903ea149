"""Matrix products that keep a tile of the result in vector registers. BLAS would bring threads that fight DuckDB's.

Each element is summed in the order of its terms, so it does not depend on the tile that it falls in.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from duckmine.compute.arrays import Array
from duckmine.compute.jit import routine
from duckmine.compute.tiles import LANES, WIDE, VectorCode


def padded(count: int) -> int:
    """The width of a row of `count` numbers: whole vectors of either precision."""
    return -(-count // 16) * 16


def _tile(rows: int, vectors: int) -> Callable[..., None]:
    """The intrinsic that does `multiply` for one tile of this size, whose corner is `at`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = VectorCode(context, builder, signature, arguments, signature.args[0].dtype.bitwidth)
        out, start, left, right = (array.data for array in code.arguments[:4])
        start_row, left_row, left_step, depth, width = cgutils.unpack_tuple(builder, arguments[4])
        top, first = cgutils.unpack_tuple(builder, arguments[5])
        times, columns = builder.mul, range(0, vectors * code.lanes, code.lanes)
        numbers = [builder.add(top, ir.IntType(64)(row)) for row in range(rows)]
        sums = {
            (row, column): cgutils.alloca_once_value(
                builder, code.load(start, times(numbers[row], start_row), first, column)
            )
            for row, column in product(range(rows), columns)
        }
        with cgutils.for_range(builder, depth) as loop:
            terms = {column: code.load(right, times(loop.index, width), first, column) for column in columns}
            for row, number in enumerate(numbers):
                factor = code.splat(builder.load(code.at(left, times(number, left_row), times(loop.index, left_step))))
                for column, term in terms.items():
                    total = sums[row, column]
                    builder.store(code.call("fmuladd", factor, term, builder.load(total)), total)
        for (row, column), total in sums.items():
            builder.store(builder.load(total), code.vector_at(out, times(numbers[row], width), first, column), align=4)

    def typer(_typing: Any, out: Any, start: Any, left: Any, right: Any, shape: Any, at: Any) -> Any:
        return types.void(out, start, left, right, types.UniTuple(types.int64, 5), at), generate

    return intrinsic(typer)


# Sixteen sums need AVX-512's 32 registers.
_WIDEST = 4 if WIDE else 2
_four_wide, _four_double, _four_single = _tile(4, _WIDEST), _tile(4, 2), _tile(4, 1)
_one_wide, _one_single = _tile(1, _WIDEST), _tile(1, 1)


@routine
def multiply(out: Array, start: Array, left: Array, right: Array, rows: int, shape: tuple[int, ...]) -> None:
    """`out = start + left @ right`, on flat arrays. `shape` is `(start_row, left_row, left_step, depth, width)`.

    `out` is `rows` by `width` and `right` is `depth` by `width`, which is `padded`. The first three are strides:
    `start_row` of 0 repeats one row, and swapping the other two transposes `left`.
    """
    width, lanes = shape[4], 4 * LANES // out.itemsize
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
