"""Calling a declared function from Python, through the same macro that SQL users call."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from uuid import uuid4

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from duckmine.calling.failures import refusals
from duckmine.calling.registration import catalog_of, free_leftovers
from duckmine.database.interruptible import interruptibly
from duckmine.database.sources import FRAME_PREFIX, file_format, scan
from duckmine.database.text import identifier, literal
from duckmine.errors import Error
from duckmine.files.file import File, is_path
from duckmine.functions.declaration import Function, RowFunction, ValueFunction


def run(function: type[Function], arguments: Mapping[str, Any], con: DuckDBPyConnection | None) -> DuckDBPyRelation:
    """The function's result, computed once. A scalar's is one row of one column."""
    con = connection(con, *(arguments.get(name) for name in function.sources()))
    with prepared(function, arguments, con) as call:
        text = call_text(call, catalog := catalog_of(con))
        try:
            return interruptibly(lambda: con.sql(text).materialize(), con)
        except BaseException:
            free_leftovers(con, catalog)
            raise


@contextmanager
def prepared(function: type[Function], arguments: Mapping[str, Any], con: DuckDBPyConnection) -> Iterator[Function]:
    """The call, with each source as a name or a query that holds until the block ends."""
    sources = function.sources()
    with refusals(), ExitStack() as cleanup:
        passed = {
            name: cleanup.enter_context(named(value, con)) if name in sources else plain(value)
            for name, value in arguments.items()
        }
        given = {name: passed[name] for name in sources if isinstance(passed.get(name), File)}
        passed |= {name: file.path for name, file in given.items()}
        call = function(**passed)  # Refuses a bad argument before any file is read.
        if files := _files_to_read(call, given):
            from duckmine.files.reading import as_queries

            call = function(**passed | cleanup.enter_context(as_queries(call, files, con)))
        yield call


def _files_to_read(call: Function, given: Mapping[str, File]) -> dict[str, File]:
    """The sources that go through duckmine's reader. SQL reads the others, such as Parquet files, by their names."""
    files = {}
    for name in call.sources():
        source = getattr(call, name)
        if name == "model" or not isinstance(source, str) or file_format(source) == "parquet":
            continue
        if name not in given and not is_path(source):
            continue
        file = given.get(name) or File(source)
        if not isinstance(call, ValueFunction) and "://" not in source:
            files[name] = file
        elif options := [key for key, value in vars(file).items() if key != "path" and value is not None]:
            # A query that other programs run must name the file itself, and only DuckDB can fetch a URL.
            raise file.refusal(options[0], f"here DuckDB alone reads {source}; load it into a table, and name that")
    return files


def connection(con: DuckDBPyConnection | None, *sources: Any) -> DuckDBPyConnection:
    """`con`, or else that of a relation among the sources, or else DuckDB's default connection."""
    if con is not None and not isinstance(con, DuckDBPyConnection):
        raise Error(f"con is {con!r}, but it must be a DuckDB connection, such as duckmine.connect() gives.")
    owners = (source._con for source in sources if isinstance(source, DuckDBPyRelation))
    return con or next(owners, None) or duckdb.default_connection()


def call_text(call: Function, catalog: str) -> str:
    """A row function that is given a whole source gives that source's columns, and then its own."""
    rows = getattr(call, "row", None)
    rows = rows if isinstance(rows, str) else None
    arguments = ", ".join(
        f"{identifier(name)} := {'__dm_row' if rows and name == 'row' else literal(value)}"
        for name, value in call.arguments().items()
        if value is not call.parameters[name].default
    )
    text = f"{identifier(catalog)}.main.{identifier(call.function_name)}({arguments})"
    if not isinstance(call, RowFunction | ValueFunction):
        return f"FROM {text}"
    if rows:
        return f"SELECT __dm_row.*, {text} AS {identifier(call.function_name)} FROM {scan(rows)} __dm_row"
    return f"SELECT {text} AS {identifier(call.function_name)}"


class DetachedRows:
    """Rows that outlive their connection, with the types that Arrow alone would lose."""

    def __init__(self, rows: DuckDBPyRelation) -> None:
        self.table = rows.to_arrow_table()
        columns = zip(map(identifier, rows.columns), rows.types, strict=True)
        self._casts = ", ".join(f"CAST({name} AS {column_type}) AS {name}" for name, column_type in columns)

    def on(self, con: DuckDBPyConnection) -> DuckDBPyRelation:
        return con.from_arrow(self.table).project(self._casts)


@contextmanager
def named(source: Any, con: DuckDBPyConnection) -> Iterator[Any]:
    """A name by which SQL on `con` can read `source`. What is no table is passed on, to be refused."""
    if callable(getattr(type(source), "relation", None)):  # a Model
        source = source.relation(con)
    if isinstance(source, os.PathLike):
        yield os.fspath(source)
    elif getattr(source, "ndim", 0) == 1 and hasattr(source, "to_dict"):  # a row of a pandas frame
        yield plain(source.to_dict())
    elif hasattr(source, "__arrow_c_stream__"):
        if isinstance(source, DuckDBPyRelation) and source._con is not con:
            source = source.to_arrow_table()
        name = FRAME_PREFIX + uuid4().hex
        con.register(name, source)
        try:
            yield name
        finally:
            with suppress(duckdb.TransactionException):  # The rollback that must follow drops it.
                con.unregister(name)
    else:
        yield plain(source)


def plain(value: Any) -> Any:
    """NumPy, pandas and Polars values, sets and ranges as plain Python."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if as_list := getattr(value, "tolist", None) or getattr(value, "to_list", None):
        value = as_list()
    if isinstance(value, list | tuple | set | frozenset | range):
        return [plain(element) for element in value]
    if isinstance(value, Mapping):
        return {plain(key): plain(element) for key, element in value.items()}
    return value
