"""Showing that long work goes on."""

import sys
import time
from collections.abc import Callable
from typing import TypeVar

from duckdb import DuckDBPyConnection

from duckmine.database import runs
from duckmine.database.interruptible import interruptibly

Result = TypeVar("Result")

_QUIET_SECONDS = 1.5
_LOG_SECONDS = 10


def run_with_progress(work: Callable[[], Result], con: DuckDBPyConnection) -> Result:
    """A terminal gets one line that is rewritten; a log gets a line now and then."""
    terminal, start, due = sys.stderr.isatty(), time.monotonic(), _QUIET_SECONDS

    def show() -> None:
        nonlocal due
        if (elapsed := time.monotonic() - start) >= due:
            line = f"duckmine: {runs.activity() or 'running the query'} ({elapsed:.0f} s)"
            print(f"\x1b[K{line}" if terminal else line, end="\r" if terminal else "\n", file=sys.stderr, flush=True)
            due = elapsed if terminal else elapsed + _LOG_SECONDS

    con.execute("SET enable_progress_bar = false").complete()
    try:
        return interruptibly(work, con, show)
    finally:
        if terminal and due != _QUIET_SECONDS:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
