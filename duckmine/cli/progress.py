"""Progress in the shell. Unlike a run's own, it covers the reading of files and plain SQL too."""

import sys
from collections.abc import Callable
from typing import TypeVar

from duckdb import DuckDBPyConnection

from duckmine.database import runs
from duckmine.database.interruptible import interruptibly
from duckmine.database.progress import Progress

Result = TypeVar("Result")


def run_with_progress(work: Callable[[], Result], con: DuckDBPyConnection) -> Result:
    progress = Progress(rewrites=sys.stderr.isatty())
    con.execute("SET enable_progress_bar = false").complete()
    try:
        return interruptibly(work, con, lambda: progress.show(runs.activity() or "running the query"))
    finally:
        progress.clear()
