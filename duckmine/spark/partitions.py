"""On an executor: DuckDB, with duckmine's functions, over the Arrow batches of one partition."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import gettempdir
from typing import TypeVar
from uuid import uuid4

import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckmine.calling.calls import DetachedRows
from duckmine.calling.failures import refusals, sentence
from duckmine.calling.registration import connect
from duckmine.database.sources import FRAME_PREFIX
from duckmine.errors import Error

# What a query calls the partition's rows.
ROWS = FRAME_PREFIX + "partition"

_BATCH_ROWS = 65_536

Part = TypeVar("Part")


@cache
def _database() -> DuckDBPyConnection:
    """Spark reuses its Python workers, and gives each one core. They share a folder, so each spills to its own."""
    con = connect(config={"threads": 1, "temp_directory": str(Path(gettempdir(), f"duckmine-{uuid4().hex}"))})
    con.execute("SET GLOBAL TimeZone = 'UTC'").complete()
    return con


def connection() -> DuckDBPyConnection:
    return _database().cursor()


def in_settled_worker(parts: Iterable[Part]) -> Iterable[Part]:
    """Spark collects garbage after each task, and walking Numba's and pandas' objects takes longer than a pass."""
    _freeze(len(sys.modules))
    return parts


@cache
def _freeze(modules: int) -> None:
    """Only after new imports, since a frozen cycle is never freed."""
    gc.freeze()


def gathered(parts: Iterable[Part], size: Callable[[Part], int], least: int) -> Iterator[list[Part]]:
    """Runs of parts whose sizes add up to `least` or more, but for the last."""
    run, total = [], 0
    for part in parts:
        run.append(part)
        total += size(part)
        if total >= least:
            yield run
            run, total = [], 0
    if run:
        yield run


def query(sql: str, batches: Iterable[pa.RecordBatch], **tables: DetachedRows) -> Iterator[pa.RecordBatch]:
    """The result of `sql`, which may read `tables` by name, and ROWS once. Nothing, if there are no batches.

    The rows stream through in order, so the partition need not fit in memory.
    """
    batches = iter(batches)
    if (first := next(batches, None)) is not None:
        with _result(sql, first, batches, tables) as reader:
            yield from reader


def schema_of(sql: str, sample: pa.RecordBatch, **tables: DetachedRows) -> pa.Schema:
    """The columns that `query` gives. It is run on `sample`, so that a refusal comes now."""
    with _result(sql, sample, [], tables) as reader:
        return reader.read_all().schema


@contextmanager
def _result(
    sql: str, first: pa.RecordBatch, rest: Iterable[pa.RecordBatch], tables: Mapping[str, DetachedRows]
) -> Iterator[pa.RecordBatchReader]:
    with connection() as con, refusals():
        con.register(ROWS, pa.RecordBatchReader.from_batches(first.schema, chain([first], rest)))
        for name, rows in tables.items():
            con.register(name, rows.on(con))
        try:
            yield con.sql(sql).to_arrow_reader(_BATCH_ROWS)
        except OSError as failure:  # How Arrow's reader passes on DuckDB's errors.
            raise Error(sentence(failure)) from failure
