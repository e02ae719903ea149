"""Float32 distances between a few rows and a panel of points, as vector code that stays in registers.

A panel holds PANEL points side by side, one line for each coordinate, after a line with their squared lengths.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from duckmine.compute.arrays import Array

_WIDE = bool(binding.get_host_cpu_features().get("avx512f"))
LANES = 16 if _WIDE else 8
# The TILE_ROWS x _VECTORS running sums take half of the vector registers.
TILE_ROWS, _VECTORS = (8 if _WIDE else 4), 2
PANEL = LANES * _VECTORS

_I32, _I64, _FLOAT = ir.IntType(32), ir.IntType(64), ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)


def rounding(width: int) -> float:
    """A tile's error is at most this share of the sizes of the two points: squared lengths, or summed coordinates."""
    return (width + 8) * 2.0**-23


def panels(points: Array, sizes: Array, factor: float) -> Array:
    """`points` times `factor`, under a line of `sizes`. The last panel is filled up with points infinitely far away."""
    count, width = points.shape
    lines = np.zeros((-(-count // PANEL) * PANEL, width + 1), np.float32)
    lines[:count, 0], lines[count:, 0], lines[:count, 1:] = sizes, np.inf, points * factor
    memory = np.empty(lines.size + 16, np.float32)
    first = -memory.ctypes.data % 64 // 4  # A load across two cache lines costs double.
    packed = memory[first : first + lines.size].reshape(-1, width + 1, PANEL)
    packed[:] = lines.reshape(-1, PANEL, width + 1).transpose(0, 2, 1)
    return packed


class _Code:
    """Vector operations on the arguments of an intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def at(self, address: Any, *offsets: Any) -> Any:
        for offset in offsets:
            address = self.builder.gep(address, [_I64(offset) if isinstance(offset, int) else offset])
        return address

    def vector_at(self, address: Any, *offsets: Any) -> Any:
        return self.builder.bitcast(self.at(address, *offsets), _VECTOR.as_pointer())

    def load(self, address: Any, *offsets: Any) -> Any:
        return self.builder.load(self.vector_at(address, *offsets), align=4)

    def splat(self, number: Any) -> Any:
        one = self.builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), number, _I32(0))
        return self.shuffle(one, [0] * LANES)

    def shuffle(self, vector: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_I32, LANES), lanes))

    def call(self, name: str, *vectors: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return self.builder.call(function, vectors)

    def pick(self, comparison: str, a: Any, b: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(comparison, a, b), a, b)

    def least(self, vector: Any) -> Any:
        """The least lane, in every lane."""
        for bit in range(LANES.bit_length() - 1):
            vector = self.pick("<", vector, self.shuffle(vector, [lane ^ (1 << bit) for lane in range(LANES)]))
        return vector

    def mask(self, comparison: str, vectors: list[Any], limit: Any) -> Any:
        """A bit for each lane of `vectors` that passes the comparison with `limit`."""
        builder, bits = self.builder, _I64(0)
        for place, vector in enumerate(vectors):
            passed = builder.bitcast(builder.fcmp_ordered(comparison, vector, limit), ir.IntType(LANES))
            bits = builder.or_(bits, builder.shl(builder.zext(passed, _I64), _I64(place * LANES)))
        return bits

    def tile(self, summed: bool) -> list[list[Any]]:
        """The sums for the arguments `points, rows, first, packed, panel`: rows[first:] names the points."""
        builder, (points, rows, first, packed, panel) = self.builder, self.arguments[:5]
        width = builder.extract_value(points.shape, 1)
        lines = self.at(packed.data, builder.mul(panel, builder.mul(builder.add(width, _I64(1)), _I64(PANEL))))
        starts = [
            self.at(points.data, builder.mul(builder.load(self.at(rows.data, first, row)), width))
            for row in range(TILE_ROWS)
        ]
        sizes = [self.load(lines, part * LANES) for part in range(_VECTORS)]
        sums = [[cgutils.alloca_once_value(builder, size) for size in sizes] for _ in starts]
        with cgutils.for_range(builder, width) as loop:
            line = self.at(lines, PANEL, builder.mul(loop.index, _I64(PANEL)))
            theirs = [self.load(line, part * LANES) for part in range(_VECTORS)]
            for start, totals in zip(starts, sums, strict=True):
                ours = self.splat(builder.load(self.at(start, loop.index)))
                for other, total in zip(theirs, totals, strict=True):
                    if summed:
                        value = builder.fadd(builder.load(total), self.call("fabs", builder.fsub(other, ours)))
                    else:
                        value = self.call("fmuladd", ours, other, builder.load(total))
                    builder.store(value, total)
        return [[builder.load(total) for total in totals] for totals in sums]


def _score_tile(_typing: Any, points: Any, rows: Any, first: Any, packed: Any, panel: Any, scores: Any) -> Any:
    """Writes each size plus dot product to `scores[row of the tile, point]`."""

    def generate(*call: Any) -> None:
        code = _Code(*call)
        builder, (panel, scores) = code.builder, code.arguments[4:]
        stride, column = builder.extract_value(scores.shape, 1), builder.mul(panel, _I64(PANEL))
        for row, totals in enumerate(code.tile(summed=False)):
            for part, total in enumerate(totals):
                address = code.vector_at(scores.data, builder.mul(stride, _I64(row)), column, part * LANES)
                builder.store(total, address, align=4)

    return types.void(points, rows, types.int64, packed, types.int64, scores), generate


def _screen(summed: bool) -> Any:
    def screen(_typing: Any, points: Any, rows: Any, first: Any, packed: Any, panel: Any, limits: Any, out: Any) -> Any:
        """Whether any sum is within its row's limit. If so, `out` has for each row a bit for each such point."""

        def generate(*call: Any) -> Any:
            code = _Code(*call)
            builder, first, (limits, out) = code.builder, code.arguments[2], code.arguments[5:]
            tile = code.tile(summed)
            bounds = [code.splat(builder.load(code.at(limits.data, first, row))) for row in range(TILE_ROWS)]
            found = _I64(0)
            for totals, bound in zip(tile, bounds, strict=True):
                found = builder.or_(found, code.mask("<=", [code.pick("<", *totals)], bound))
            passed = builder.icmp_unsigned("!=", found, _I64(0))
            with builder.if_then(passed, likely=False):
                for row, (totals, bound) in enumerate(zip(tile, bounds, strict=True)):
                    builder.store(code.mask("<=", totals, bound), code.at(out.data, row))
            return passed

        return types.boolean(points, rows, types.int64, packed, types.int64, limits, out), generate

    return intrinsic(screen)


def _two_least(_typing: Any, scores: Any, row: Any) -> Any:
    """The place of the least of a row of scores, that score, and the next."""
    result = types.Tuple([types.int64, types.float32, types.float32])

    def generate(context: Any, builder: Any, *call: Any) -> Any:
        code = _Code(context, builder, *call)
        scores, row = code.arguments
        stride = builder.extract_value(scores.shape, 1)
        start = code.at(scores.data, builder.mul(row, stride))
        far, lanes = code.splat(_FLOAT(np.inf)), ir.Constant(_VECTOR, [float(lane) for lane in range(LANES)])
        best, second, where, places = (cgutils.alloca_once_value(builder, value) for value in (far, far, lanes, lanes))
        with cgutils.for_range(builder, builder.udiv(stride, _I64(PANEL))) as loop:
            for part in range(_VECTORS):
                new, old = code.load(start, builder.mul(loop.index, _I64(PANEL)), part * LANES), builder.load(best)
                lower = builder.fcmp_ordered("<", new, old)
                builder.store(builder.select(lower, builder.load(places), builder.load(where)), where)
                builder.store(code.pick("<", code.pick(">", new, old), builder.load(second)), second)
                builder.store(builder.select(lower, new, old), best)
                builder.store(builder.fadd(builder.load(places), code.splat(_FLOAT(LANES))), places)
        least = code.least(builder.load(best))
        lane = builder.cttz(code.mask("==", [builder.load(best)], least), cgutils.true_bit)
        winner = builder.fcmp_ordered("==", lanes, code.splat(builder.sitofp(lane, _FLOAT)))
        rival = code.least(builder.select(winner, builder.load(second), builder.load(best)))
        place = builder.fptosi(builder.extract_element(builder.load(where), lane), _I64)
        return context.make_tuple(
            builder, result, [place, *(builder.extract_element(each, _I32(0)) for each in (least, rival))]
        )

    return result(scores, types.int64), generate


score_tile, two_least = intrinsic(_score_tile), intrinsic(_two_least)
screen_products, screen_differences = _screen(summed=False), _screen(summed=True)
