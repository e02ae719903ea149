"""Letting Ctrl-C stop a query. DuckDB itself misses it while one of its own threads runs a recursive query."""

import threading
from collections.abc import Callable
from typing import TypeVar

from duckdb import DuckDBPyConnection

Result = TypeVar("Result")

_TICK_SECONDS = 0.2


def interruptibly(
    work: Callable[[], Result], con: DuckDBPyConnection, tick: Callable[[], None] = lambda: None
) -> Result:
    """Runs `work` on another thread, so that the main one always hears Ctrl-C. Calls `tick` now and then."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    results: list[Result] = []
    failures: list[BaseException] = []
    ended = threading.Event()

    def run() -> None:
        try:
            results.append(work())
        except BaseException as failure:
            failures.append(failure)
        ended.set()

    threading.Thread(target=run, daemon=True).start()
    try:
        while not ended.wait(_TICK_SECONDS):
            tick()
    finally:
        # Again and again, because an interrupt that falls between two statements is lost.
        while not ended.wait(0.02):
            con.interrupt()
    if failures:
        raise failures.pop()
    return results[0]
