"""Turning a large matrix over. NumPy's copy does not keep to the cache, and takes several times as long."""

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import lean_kernel
from duckmine.compute.workers import Workers

_TILE = 64


def transposed(matrix: Array, workers: Workers) -> Array:
    turned = np.empty(matrix.shape[::-1], matrix.dtype)
    rows, columns = matrix.shape
    if rows >= columns:
        pieces = [(*_bounds(each), 0, columns) for each in workers.slices(rows, 1 + 2**18 // max(columns, 1))]
    else:
        pieces = [(0, rows, *_bounds(each)) for each in workers.slices(columns, 1 + 2**18 // max(rows, 1))]
    workers.map(lambda piece: _transpose(matrix, *piece, turned), pieces)
    return turned


def _bounds(span: slice) -> tuple[int, int]:
    return span.start, span.stop


@lean_kernel
def _transpose(matrix: Array, top: int, bottom: int, left: int, right: int, turned: Array) -> None:
    for first_row in range(top, bottom, _TILE):
        for first_column in range(left, right, 4 * _TILE):
            for row in range(np.uint64(first_row), np.uint64(min(first_row + _TILE, bottom))):
                for column in range(np.uint64(first_column), np.uint64(min(first_column + 4 * _TILE, right))):
                    turned[column, row] = matrix[row, column]
