"""Describing a statement without running it, and streaming one that is bound only once.

DuckDB's public Python API has neither: `execute` gathers the whole result before it gives Arrow, and `sql` binds a
query twice, tells no parameter types and runs a write at once. So this file, alone, uses its private module.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection, _seam
from duckdb.sqltypes import DuckDBPyType

from duckmine.database.udf import Batch

_BATCH_ROWS = 16_384

Columns = list[tuple[str, DuckDBPyType]]


class Signature(NamedTuple):
    columns: Columns | None
    """None if the statement gives no rows."""
    parameters: dict[str, DuckDBPyType]
    resolved: bool
    """False if the columns depend on values that were not given."""


def describe(cursor: DuckDBPyConnection, text: str, values: Sequence[Any] = ()) -> Signature:
    bound = _seam.bind(cursor, text, values=list(values) or None)
    columns = list(zip(bound.names, bound.types, strict=True)) if bound.return_type == "query_result" else None
    return Signature(columns, dict(bound.parameters), all(str(each) != "UNKNOWN" for each in bound.types))


class Stream:
    """A running statement. Its cursor can run no other until this one is read out or closed."""

    def __init__(self, cursor: DuckDBPyConnection, text: str, values: Sequence[Any]) -> None:
        result: Any = _seam.submit(cursor, text, list(values) or None, "stream", _BATCH_ROWS)
        gives_rows = result.return_type == "query_result"
        self.columns: Columns | None = [column[:2] for column in result.description] if gives_rows else None
        self._reader = result.arrow_reader()

    def __iter__(self) -> Iterator[Batch]:
        return (batch for batch in self._reader if batch.num_rows)

    def close(self) -> None:
        self._reader.close()
