"""A client's prepared statements, by name."""

from dataclasses import dataclass

from duckmine.server import limits
from duckmine.server.engine import Columns
from duckmine.server.failures import Failure
from duckmine.server.statements import Statement, split


@dataclass
class Prepared:
    statement: Statement | None
    """None for an empty query."""
    oids: list[int]
    """The parameters' types; 0 where the client named none."""
    columns: Columns | None = None


class PreparedStatements:
    def __init__(self) -> None:
        self._by_name: dict[str, Prepared] = {}

    def add(self, name: str, text: str, oids: list[int]) -> None:
        if name and name in self._by_name:
            raise Failure("42P05", f"The prepared statement {name!r} exists; close it first.")
        if name and len(self._by_name) >= limits.OPEN_OBJECTS:
            raise Failure("54000", f"A client may have {limits.OPEN_OBJECTS:,} prepared statements; close some.")
        statements = split(text)
        if len(statements) > 1:
            raise Failure("42601", "A prepared statement must be one statement; send each by itself.")
        statement = statements[0] if statements else None
        untyped = (statement.parameter_count if statement else 0) - len(oids)
        self._by_name[name] = Prepared(statement, oids + [0] * untyped)

    def get(self, name: str) -> Prepared:
        if name not in self._by_name:
            raise Failure("26000", f"There is no prepared statement {name!r}.")
        return self._by_name[name]

    def discard(self, name: str) -> None:
        self._by_name.pop(name, None)

    def clear(self) -> None:
        self._by_name.clear()
