"""Compiling kernels. Importing this module imports Numba, so import it only when a kernel is needed."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, keep the machine code on disk, and run without the GIL."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def _popcount(_context: Any, word: Any) -> Any:
    return numba.int64(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


popcount: Callable[[Any], int] = intrinsic(_popcount)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why the first call on a machine is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("duckmine."):
            self.given = True
            print("duckmine: compiling kernels for this machine; later runs reuse them.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
