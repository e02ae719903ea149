"""Compiling kernels. Importing this module imports Numba, so import it only when a kernel is needed."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, keep the machine code on disk, and run without the GIL."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def brief_kernel(function: Function) -> Function:
    """A kernel that keeps the GIL. Handing it to another thread and back takes longer than a few microseconds' work.

    NumPy hands it over in every operation, so scoring, which DuckDB calls from several threads, avoids NumPy.
    """
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates no array. It counts no references, which in tight code can cost more than the work."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy", _nrt=False)(function))


def routine(function: Function, *, inline: bool = False) -> Function:
    """Allocates no array, and is called by kernels only: Python cannot call it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(forceinline=inline, error_model="numpy", **options)(function))


def helper(function: Function) -> Function:
    """A routine that is compiled into its callers."""
    return routine(function, inline=True)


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
