"""Showing that long work goes on, and stopping it on Ctrl-C."""

import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from duckdb import DuckDBPyConnection

from duckmine.database import runs

Result = TypeVar("Result")

_QUIET_SECONDS = 1.5
_LOG_SECONDS = 10


def run_with_progress(work: Callable[[], Result], con: DuckDBPyConnection) -> Result:
    """Runs `work` on another thread, so that this one always hears Ctrl-C."""
    outcome: Future[Result] = Future()
    ended = threading.Event()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as failure:
            outcome.set_exception(failure)
        ended.set()

    con.execute("SET enable_progress_bar = false").complete()
    terminal, start, pause = sys.stderr.isatty(), time.monotonic(), _QUIET_SECONDS
    threading.Thread(target=run, daemon=True).start()
    try:
        while not ended.wait(pause):
            line = f"duckmine: {runs.activity() or 'running the query'} ({time.monotonic() - start:.0f} s)"
            print(
                f"\r\x1b[K{line}" if terminal else line,
                end="" if terminal else "\n",
                file=sys.stderr,
                flush=True,
            )
            pause = 0.2 if terminal else _LOG_SECONDS
    except KeyboardInterrupt:
        # Again and again, because an interrupt that falls between two statements is lost.
        while not ended.wait(0.02):
            con.interrupt()
        raise
    finally:
        if terminal and pause != _QUIET_SECONDS:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
    return outcome.result()
