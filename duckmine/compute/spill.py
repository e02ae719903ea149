"""NumPy arrays that keep to an allowance: past it, they are mapped from files, which the system can page out.

This goes through NumPy's allocator hook (NEP 49), so a method is written once, for plain arrays, and its results
cannot depend on where they lie. What Numba and Arrow allocate is not counted, and must stay small.
"""

import contextvars
import ctypes
import os
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
import pyarrow as pa
from numba import types

from duckmine.compute.allowance import DISK, MEMORY, Allowance
from duckmine.compute.intrinsics import call_address, pointer
from duckmine.compute.jit import helper
from duckmine.errors import Error

Result = TypeVar("Result")

_COUNTED_FROM = 1 << 20
# Large arrays leave this share of the allowance to the small ones, which come and go too fast to be worth a file.
_KEPT_FOR_SMALL = 0.25
# Two words come before an array's data: the Python object that owns the block, if any, and the data's size.
_HEADER = 16

_current: contextvars.ContextVar[tuple[Allowance, Callable[[Error], None]]] = contextvars.ContextVar("allowance")


def within(allowance: Allowance, work: Callable[[], Result], give_up: Callable[[], None] = lambda: None) -> Result:
    """The hook holds on this thread, and on those that copy its context. `give_up` is called if an array is refused."""
    refusals: list[Error] = []

    def refuse(refusal: Error) -> None:
        refusals.append(refusal.with_traceback(None))
        give_up()

    def hooked() -> Result:
        _current.set((allowance, refuse))
        _set_handler(_HANDLER)
        return work()

    try:
        result = contextvars.copy_context().run(hooked)
        if not refusals:  # A kernel cannot raise one, and may return a part of its result instead.
            return result
        del result
    except (MemoryError, Error):
        if not refusals:
            raise
    raise refusals.pop()


def _block(size: int, zeroed: bool, allowance: Allowance) -> tuple[object, int]:
    """Its owner and its address."""
    is_small = size < allowance.memory * _KEPT_FOR_SMALL / 4
    if MEMORY.claim(size, allowance.memory * (1 if is_small else 1 - _KEPT_FOR_SMALL)):
        try:
            # A new context has NumPy's own allocator.
            array = contextvars.Context().run(np.zeros if zeroed else np.empty, size, np.uint8)
        except MemoryError:
            MEMORY.repay(size)
            raise
        MEMORY.repay_with(array, size)
        return array, array.ctypes.data
    with allowance.new_file() as file, allowance.writing(size):
        # Space is reserved now, since a full disk would later kill the process at a mere assignment.
        os.posix_fallocate(file.fileno(), 0, size)
        # Unlike Python's, Arrow's mapping keeps no descriptor, of which a process has few.
        with pa.memory_map(f"/dev/fd/{file.fileno()}", "r+") as mapping:
            buffer = mapping.read_buffer()
    array = np.frombuffer(buffer, np.uint8)
    DISK.repay_with(array, size)
    return array, buffer.address


@ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)  # type: ignore[untyped-decorator]
def _counted(size: int, zeroed: int) -> int:
    """The address of a block's header, or 0."""
    allowance, refuse = _current.get((Allowance(), lambda _: None))
    try:
        owner, address = _block(size, bool(zeroed), allowance)
    except Error as refusal:
        refuse(refusal)
        return 0
    except MemoryError:
        return 0
    ctypes.c_int64.from_address(address).value = id(owner)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))
    return address


_WORD = types.int64
_c_malloc = types.ExternalFunction("malloc", _WORD(_WORD))
_c_calloc = types.ExternalFunction("calloc", _WORD(_WORD, _WORD))
_c_free = types.ExternalFunction("free", types.void(_WORD))
_take_gil = types.ExternalFunction("PyGILState_Ensure", types.int32())
_give_gil = types.ExternalFunction("PyGILState_Release", types.void(types.int32))
_drop_reference = types.ExternalFunction("Py_DecRef", types.void(_WORD))


@helper
def _allocate(counted: int, size: int, zeroed: bool) -> int:
    if size >= _COUNTED_FROM:
        block = call_address(counted, size + _HEADER, int(zeroed))
    else:
        block = _c_calloc(size + _HEADER, 1) if zeroed else _c_malloc(size + _HEADER)
        if block:
            pointer(block, np.int64)[0] = 0
    if not block:
        return 0
    pointer(block, np.int64)[1] = size
    return block + _HEADER


@helper
def _release(data: int) -> None:
    """Runs no Python function: NumPy frees arrays while an exception is on its way, which a callback would lose."""
    if not data:
        return
    owner = pointer(data - _HEADER, np.int64)[0]
    if owner:
        state = _take_gil()
        _drop_reference(owner)
        _give_gil(state)
    else:
        _c_free(data - _HEADER)


def _malloc(counted: int, size: int) -> int:
    return _allocate(counted, size, False)


def _calloc(counted: int, count: int, width: int) -> int:
    return _allocate(counted, count * width, True)


def _realloc(counted: int, data: int, size: int) -> int:
    moved = _allocate(counted, size, False)
    if moved and data:
        for at in range(min(size, pointer(data - _HEADER, np.int64)[1])):
            pointer(moved, np.uint8)[at] = pointer(data, np.uint8)[at]
        _release(data)
    return moved


def _free(_counted: int, data: int, _size: int) -> int:
    _release(data)
    return 0


class _Handler(ctypes.Structure):
    """NumPy's PyDataMem_Handler. Each of the four functions is given `context` first."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("context", ctypes.c_void_p),
        ("functions", ctypes.c_void_p * 4),
    )


def _python_api(name: str, *signature: Any) -> Any:
    return ctypes.PYFUNCTYPE(*signature)((name, ctypes.pythonapi))


def _new_handler() -> object:
    compiled = [
        numba.cfunc(_WORD(*[_WORD] * function.__code__.co_argcount), cache=True)(function)
        for function in (_malloc, _calloc, _realloc, _free)
    ]
    addresses = (ctypes.c_void_p * 4)(*(function.address for function in compiled))
    handler, name = _Handler(b"duckmine", 1, ctypes.cast(_counted, ctypes.c_void_p), addresses), b"mem_handler"
    # Kept for ever, since an array may outlive this module while the interpreter shuts down.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((compiled, handler, name, _counted)))
    new_capsule = _python_api("PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    return new_capsule(ctypes.addressof(handler), name, None)


def _numpy_api(number: int, *signature: Any) -> Any:
    """A function of NumPy's C interface, whose numbers never change within a major version."""
    contents = _python_api("PyCapsule_GetPointer", ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    table = contents(np._core._multiarray_umath._ARRAY_API, None)  # type: ignore[attr-defined]
    return ctypes.PYFUNCTYPE(*signature)(table[number])


_HANDLER = _new_handler()
_set_handler = _numpy_api(304, ctypes.py_object, ctypes.py_object)  # PyDataMem_SetHandler
