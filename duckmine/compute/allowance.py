"""How much memory a task may take, and the nameless files that hold the rest.

DuckDB may fill its `memory_limit` by itself, and does not count what a UDF holds. So all the tasks of a process
share a further quarter of it: under the default limit, that is what the machine has left.
"""

import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from duckmine.errors import Error

_SHARE_OF_LIMIT = 0.25


class _Ledger:
    """The bytes that the process's tasks hold in one place."""

    def __init__(self) -> None:
        self.used = 0
        self._lock = threading.RLock()  # The garbage collector may repay in the middle of a claim.

    def claim(self, size: int, ceiling: float) -> bool:
        with self._lock:
            granted = self.used + size <= ceiling
            self.used += size * granted
        return granted

    def repay_with(self, holder: object, size: int) -> None:
        weakref.finalize(holder, self.repay, size).atexit = False

    def repay(self, size: int) -> None:
        with self._lock:
            self.used -= size


MEMORY, DISK = _Ledger(), _Ledger()


@dataclass(frozen=True)
class Allowance:
    """DuckDB's settings, in bytes."""

    memory_limit: float = float("inf")
    temp_directory: str = ""
    max_temp_directory_size: float | None = None
    temp_file_encryption: bool = False

    @property
    def memory(self) -> float:
        return self.memory_limit * _SHARE_OF_LIMIT

    def new_file(self) -> IO[bytes]:
        """It has no name, so it is gone once it is closed and unmapped, however the process ends."""
        if sys.platform != "linux":
            raise Error("This needs more memory than memory_limit leaves, and files can help only on Linux; raise it.")
        if not self.temp_directory or self.temp_file_encryption:
            cause = "temp_file_encryption forbids plain files" if self.temp_directory else "temp_directory is empty"
            raise Error(f"This needs more memory than memory_limit leaves, and {cause}; change either setting.")
        # DuckDB makes and removes the folder as it needs. Until then, the nearest one above is on the same disk.
        wanted = Path(self.temp_directory).absolute()
        with self.writing(0):
            return TemporaryFile(dir=next(filter(os.path.isdir, [wanted, *wanted.parents])), buffering=0)

    @contextmanager
    def writing(self, size: int) -> Iterator[None]:
        """Claims disk space, which the caller must repay unless the writing fails."""
        if not DISK.claim(size, float("inf") if self.max_temp_directory_size is None else self.max_temp_directory_size):
            raise Error("This needs more disk than max_temp_directory_size allows; raise it, or raise memory_limit.")
        try:
            yield
        except OSError as error:
            DISK.repay(size)
            raise Error(
                f"This needs more memory than memory_limit leaves, and temp_directory {self.temp_directory!r} cannot "
                f"take the rest ({error.strerror or error}); make room there, or change either setting."
            ) from error


def check_fits(size: float, memory: float, what: str, remedy: str) -> None:
    """For what can be neither made smaller nor kept in a file."""
    if size > memory:
        raise Error(
            f"{what} needs {_in_words(size)} of memory, but memory_limit leaves {_in_words(memory)}; "
            f"raise it to {_in_words(size / _SHARE_OF_LIMIT * 1.1)}, or {remedy}."
        )


def _in_words(size: float) -> str:
    return f"{size / 2**30:.1f}GiB" if size >= 2**30 else f"{size / 2**20:.0f}MiB"
