"""Showing that long work goes on. DuckDB's own bar cannot tell how far a task is."""

import sys
import time

QUIET_SECONDS = 1.5
_REWRITE_SECONDS, _LOG_SECONDS = 0.2, 10


class Progress:
    """One line on standard error that is rewritten or, for a log, a new line now and then."""

    def __init__(self, *, rewrites: bool) -> None:
        self._rewrites, self._start, self._due, self._width = rewrites, time.monotonic(), QUIET_SECONDS, 0

    def show(self, doing: str) -> None:
        if (elapsed := time.monotonic() - self._start) >= self._due:
            self._due = elapsed + (_REWRITE_SECONDS if self._rewrites else _LOG_SECONDS)
            self._write(f"duckmine: {doing} ({elapsed:.0f} s)")

    def clear(self) -> None:
        if self._width:
            self._write("")

    def _write(self, line: str) -> None:
        # Spaces, since a notebook knows no code that erases a line.
        print(line.ljust(self._width), end="\r" if self._rewrites else "\n", file=sys.stderr, flush=True)
        self._width = len(line) * self._rewrites
