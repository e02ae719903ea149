"""Machine instructions that Numba has no Python spelling for. They work only inside kernels."""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_Intrinsic = Callable[..., Any]
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _define(typer: _Intrinsic) -> _Intrinsic:
    return intrinsic(typer)


def _element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of `array[index]`, the first two arguments, counting through a contiguous array."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], signature.args[1], types.int64)])


@_define
def popcount(_typing: Any, word: Any) -> Any:
    return types.int64(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@_define
def trailing_zeros(_typing: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(word), generate


@_define
def float_from_bits(_typing: Any, bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.DoubleType())

    return types.float64(types.int64), generate


@_define
def add_pair(_typing: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """`array[index] += first` and `array[index + 1] += second` on int64s, as one vector addition."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = ir.VectorType(_I64, 2)
        address = builder.bitcast(_element(context, builder, signature, arguments), pair.as_pointer())
        addend = ir.Constant(pair, ir.Undefined)
        for lane in (0, 1):
            addend = builder.insert_element(addend, arguments[2 + lane], _I32(lane))
        builder.store(builder.add(builder.load(address, align=8), addend), address, align=8)

    return types.void(array, index, types.int64, types.int64), generate


@_define
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_element(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, index), generate


@_define
def publish(_typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Store an int64 so that a thread that `observe`s it also sees all that this one wrote before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store_atomic(arguments[2], _element(context, builder, signature, arguments), "release", 8)

    return types.void(array, index, types.int64), generate


@_define
def observe(_typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_element(context, builder, signature, arguments), "acquire", 8)

    return types.int64(array, index), generate


@_define
def pointer(_typing: Any, address: Any, dtype: Any) -> Any:
    """An address as something to index, without bounds."""
    result = types.CPointer(dtype.instance_type)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(result))

    return result(types.int64, dtype), generate


@_define
def call_address(_typing: Any, address: Any, first: Any, second: Any) -> Any:
    """Call the C function at an address, which takes two int64s and gives one."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        function = builder.inttoptr(arguments[0], ir.FunctionType(_I64, [_I64, _I64]).as_pointer())
        return builder.call(function, arguments[1:])

    return types.int64(types.int64, types.int64, types.int64), generate


yield_processor: _Intrinsic = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)
