"""PostgreSQL's transactions on top of DuckDB's, which has one isolation level and no savepoints.

Under READ COMMITTED, DuckDB's transaction begins only at the first write. Until then each query sees what others have
committed, and a client that idles in a transaction, as most drivers do, holds nothing.
"""

import duckdb
from duckdb import DuckDBPyConnection
from pygwire.constants import TransactionStatus

from duckmine.server import limits
from duckmine.server.failures import Failure


class Transaction:
    def __init__(self, cursor: DuckDBPyConnection) -> None:
        self._cursor = cursor
        self._reset()

    def _reset(self) -> None:
        self.explicit = self.failed = False
        self.isolation: str | None = None
        self.read_only: bool | None = None
        self.is_begun = False
        self._writes = 0
        self._savepoints: list[tuple[str, int]] = []

    @property
    def status(self) -> TransactionStatus:
        return TransactionStatus("E" if self.failed else "T" if self.explicit else "I")

    def before(self, writes: bool, isolation: str) -> None:
        if not self.is_begun and (writes or (self.explicit and not isolation.startswith("read"))):
            self._run("BEGIN")
            self.is_begun = True
        self._writes += writes

    def end(self, commit: bool) -> None:
        begun, commit = self.is_begun, commit and not self.failed
        try:
            if begun and commit and self._is_aborted():
                self._run("ROLLBACK")
                raise Failure("40000", "The transaction was rolled back, because a statement in it did not finish.")
            if begun:
                self._run("COMMIT" if commit else "ROLLBACK")
        finally:
            self._reset()

    def save(self, name: str) -> None:
        if not self.explicit:
            raise Failure("25P01", "SAVEPOINT can only be used in a transaction; send BEGIN first.")
        if len(self._savepoints) >= limits.OPEN_OBJECTS:
            raise Failure("54000", f"A transaction may have {limits.OPEN_OBJECTS:,} savepoints; release some.")
        self._savepoints.append((name, self._writes))

    def release(self, name: str) -> None:
        del self._savepoints[self._place(name) :]

    def roll_back_to(self, name: str) -> None:
        place = self._place(name)
        writes = self._savepoints[place][1]
        if writes < self._writes or (self.is_begun and self._is_aborted()):
            if writes:
                raise Failure("0A000", "DuckDB cannot undo part of a transaction's writes; roll back all of it.")
            self._run("ROLLBACK")
            self.is_begun, self._writes = False, 0
        del self._savepoints[place + 1 :]
        self.failed = False

    def _place(self, name: str) -> int:
        places = [place for place, (saved, _) in enumerate(self._savepoints) if saved == name]
        if not places:
            raise Failure("3B001", f"There is no savepoint {name!r}.")
        return places[-1]

    def _is_aborted(self) -> bool:
        """DuckDB would answer COMMIT in such a transaction by rolling back in silence."""
        try:
            self._run("SELECT 1")
        except duckdb.TransactionException:
            return True
        return False

    def _run(self, text: str) -> None:
        self._cursor.execute(text).complete()
