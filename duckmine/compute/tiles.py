"""Float32 distances between a few rows and a panel of points, as vector code that stays in registers.

A panel holds PANEL points side by side, one line for each coordinate, after a line with their squared lengths.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from duckmine.compute.arrays import Array, aligned_zeros
from duckmine.compute.jit import lean_kernel

WIDE = bool(binding.get_host_cpu_features().get("avx512f"))
LANES = 16 if WIDE else 8
# The TILE_ROWS x _VECTORS running sums take half of the vector registers.
TILE_ROWS, _VECTORS = (8 if WIDE else 4), 2
PANEL = LANES * _VECTORS

_I32, _I64, _FLOAT = ir.IntType(32), ir.IntType(64), ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)
# In each lane: the least score so far, the next one, and the place of the least.
_Ranking = tuple[Any, ...]


def rounding(width: int) -> float:
    """A tile's error is at most this share of the sizes of the two points: squared lengths, or summed coordinates."""
    return (width + 8) * 2.0**-23


def panels(points: Array, sizes: Array, factor: float) -> Array:
    """`points` times `factor`, under a line of `sizes`. The last panel is filled up with points infinitely far away."""
    count, width = points.shape
    packed = aligned_zeros(-(-count // PANEL) * PANEL * (width + 1), np.float32).reshape(-1, width + 1, PANEL)
    packed[-1, 0] = np.inf
    _fill_panels(points, sizes, factor, packed)
    return packed


@lean_kernel
def _fill_panels(points: Array, sizes: Array, factor: float, packed: Array) -> None:
    for point in range(len(points)):
        panel, lane = point // PANEL, point % PANEL
        packed[panel, 0, lane] = sizes[point]
        for place in range(points.shape[1]):
            packed[panel, 1 + place, lane] = points[point, place] * factor


class VectorCode:
    """Vector operations on the arguments of an intrinsic, on numbers of 32 or 64 `bits`."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, bits: int = 32) -> None:
        self.builder, self.bits, self.lanes = builder, bits, LANES * 32 // bits
        self.vector = ir.VectorType(_FLOAT if bits == 32 else ir.DoubleType(), self.lanes)
        self.arguments = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def at(self, address: Any, *offsets: Any) -> Any:
        for offset in offsets:
            address = self.builder.gep(address, [_I64(offset) if isinstance(offset, int) else offset])
        return address

    def vector_at(self, address: Any, *offsets: Any) -> Any:
        return self.builder.bitcast(self.at(address, *offsets), self.vector.as_pointer())

    def load(self, address: Any, *offsets: Any) -> Any:
        return self.builder.load(self.vector_at(address, *offsets), align=4)

    def splat(self, number: Any) -> Any:
        one = self.builder.insert_element(ir.Constant(self.vector, ir.Undefined), number, _I32(0))
        return self.shuffle(one, one, [0] * self.lanes)

    def shuffle(self, one: Any, other: Any, lanes: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(one, other, ir.VectorType(_I32, len(lanes))(list(lanes)))

    def call(self, name: str, *vectors: Any) -> Any:
        kind = ir.FunctionType(self.vector, [self.vector] * len(vectors))
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}.v{self.lanes}f{self.bits}")
        return self.builder.call(function, vectors)

    def pick(self, comparison: str, a: Any, b: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(comparison, a, b), a, b)

    def merged(self, one: _Ranking, other: _Ranking) -> _Ranking:
        second = self.pick("<", self.pick(">", other[0], one[0]), self.pick("<", one[1], other[1]))
        place = self.builder.select(self.builder.fcmp_ordered("<", other[0], one[0]), other[2], one[2])
        return self.pick("<", other[0], one[0]), second, place

    def alternate(self, one: _Ranking, other: _Ranking, start: int) -> _Ranking:
        """Every second lane of one, and then of the other."""
        return tuple(self.shuffle(a, b, range(start, 2 * LANES, 2)) for a, b in zip(one, other, strict=True))

    def mask(self, comparison: str, vectors: list[Any], limit: Any) -> Any:
        """A bit for each lane of `vectors` that passes the comparison with `limit`."""
        builder, bits = self.builder, _I64(0)
        for place, vector in enumerate(vectors):
            passed = builder.bitcast(builder.fcmp_ordered(comparison, vector, limit), ir.IntType(LANES))
            bits = builder.or_(bits, builder.shl(builder.zext(passed, _I64), _I64(place * LANES)))
        return bits

    def tile(self, panel: Any, summed: bool) -> list[list[Any]]:
        """The sums for the arguments `points, rows, first, packed`: rows[first:] names the points."""
        builder, (points, rows, first, packed) = self.builder, self.arguments[:4]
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
        code = VectorCode(*call)
        builder, (panel, scores) = code.builder, code.arguments[4:]
        stride, column = builder.extract_value(scores.shape, 1), builder.mul(panel, _I64(PANEL))
        for row, totals in enumerate(code.tile(panel, summed=False)):
            for part, total in enumerate(totals):
                address = code.vector_at(scores.data, builder.mul(stride, _I64(row)), column, part * LANES)
                builder.store(total, address, align=4)

    return types.void(points, rows, types.int64, packed, types.int64, scores), generate


def _screen(summed: bool) -> Any:
    def screen(_typing: Any, points: Any, rows: Any, first: Any, packed: Any, panel: Any, limits: Any, out: Any) -> Any:
        """Whether any sum is within its row's limit. If so, `out` has for each row a bit for each such point."""

        def generate(*call: Any) -> Any:
            code = VectorCode(*call)
            builder, first, (limits, out) = code.builder, code.arguments[2], code.arguments[5:]
            tile = code.tile(code.arguments[4], summed)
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


def _nearest_tile(
    _typing: Any, points: Any, rows: Any, first: Any, packed: Any, least: Any, second: Any, places: Any
) -> Any:
    """Over all the panels: writes at `first` each row's least score, its next one, and the place of the least."""

    def generate(*call: Any) -> None:
        code = VectorCode(*call)
        builder, (first, packed, *results) = code.builder, code.arguments[2:]

        def rank(panel: Any) -> list[_Ranking]:
            start = code.splat(builder.sitofp(builder.mul(panel, _I64(PANEL)), _FLOAT))
            low, high = (builder.fadd(start, _VECTOR([float(at + lane) for lane in range(LANES)])) for at in (0, LANES))
            return [
                (code.pick("<", b, a), code.pick(">", b, a), builder.select(builder.fcmp_ordered("<", b, a), high, low))
                for a, b in code.tile(panel, summed=False)
            ]

        kept = [[cgutils.alloca_once_value(builder, part) for part in ranking] for ranking in rank(_I64(0))]
        with cgutils.for_range(builder, builder.extract_value(packed.shape, 0), start=_I64(1)) as loop:
            for slots, new in zip(kept, rank(loop.index), strict=True):
                for slot, part in zip(slots, code.merged(tuple(map(builder.load, slots)), new), strict=True):
                    builder.store(part, slot)
        # Two rows share each step of the reduction across lanes, which ends with one lane for each row.
        rankings = [tuple(map(builder.load, slots)) for slots in kept]
        for _ in range(LANES.bit_length() - 1):
            pairs = zip(rankings[::2], rankings[1::2] or rankings, strict=True)
            rankings = [code.merged(code.alternate(*pair, 0), code.alternate(*pair, 1)) for pair in pairs]
        for array, part in zip(results, rankings[0], strict=True):
            lanes = code.shuffle(part, part, range(TILE_ROWS))
            builder.store(lanes, builder.bitcast(code.at(array.data, first), lanes.type.as_pointer()), align=4)

    return types.void(points, rows, types.int64, packed, least, second, places), generate


score_tile, nearest_tile = intrinsic(_score_tile), intrinsic(_nearest_tile)
screen_products, screen_differences = _screen(summed=False), _screen(summed=True)
