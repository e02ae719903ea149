"""On an executor: DuckDB, with duckmine's functions, over the Arrow batches of one partition."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckmine.database.calls import DetachedRows, refusals
from duckmine.database.registration import connect

# What a query calls the partition's rows.
ROWS = "__dm_partition"

_BATCH_ROWS = 65_536


@cache
def _database() -> DuckDBPyConnection:
    """Spark reuses its Python workers, and gives each one core."""
    con = connect(config={"threads": 1})
    con.execute("SET GLOBAL TimeZone = 'UTC'").complete()
    return con


def query(sql: str, batches: Iterable[pa.RecordBatch], **tables: DetachedRows) -> Iterator[pa.RecordBatch]:
    """The result of `sql`, which may read `tables` by name, and ROWS once. Nothing, if there are no batches.

    The rows stream through in order, so the partition need not fit in memory.
    """
    batches = iter(batches)
    if (first := next(batches, None)) is None:
        return
    with _database().cursor() as con, refusals():
        con.register(ROWS, pa.RecordBatchReader.from_batches(first.schema, chain([first], batches)))
        for name, rows in tables.items():
            con.register(name, rows.on(con))
        yield from con.sql(sql).to_arrow_reader(_BATCH_ROWS)
