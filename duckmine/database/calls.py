"""Calling a declared function from Python, through the same macro that SQL users call."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from uuid import uuid4

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from duckmine.database.registration import catalog_of
from duckmine.database.text import identifier, literal, qualified
from duckmine.errors import Error
from duckmine.functions.declaration import Function, RowFunction, ValueFunction


def run(function: type[Function], arguments: Mapping[str, Any], con: DuckDBPyConnection | None) -> DuckDBPyRelation:
    """The function's result, computed once. A scalar's is one row of one column."""
    sources = function.sources()
    con = connection(con, *(arguments.get(name) for name in sources))
    with refusals(), ExitStack() as cleanup:
        call = function(
            **{
                name: cleanup.enter_context(named(value, con)) if name in sources else _plain(value)
                for name, value in arguments.items()
            }
        )
        return con.sql(call_text(call, catalog_of(con))).materialize()


def connection(con: DuckDBPyConnection | None, *sources: Any) -> DuckDBPyConnection:
    """`con`, or else that of a relation among the sources, or else DuckDB's default connection."""
    if con is not None and not isinstance(con, DuckDBPyConnection):
        raise Error(f"con is {con!r}, but it must be a DuckDB connection, such as duckmine.connect() gives.")
    owners = (source._con for source in sources if isinstance(source, DuckDBPyRelation))
    return con or next(owners, None) or duckdb.default_connection()


def call_text(call: Function, catalog: str) -> str:
    arguments = ", ".join(
        f"{identifier(name)} := {literal(value)}"
        for name, value in call.arguments().items()
        if value is not call.parameters[name].default
    )
    text = f"{identifier(catalog)}.main.{identifier(call.function_name)}({arguments})"
    return f"SELECT {text} AS {call.function_name}" if isinstance(call, RowFunction | ValueFunction) else f"FROM {text}"


@contextmanager
def named(source: Any, con: DuckDBPyConnection) -> Iterator[Any]:
    """A name by which SQL on `con` can read `source`. What is no table is passed on, to be refused."""
    if isinstance(source, os.PathLike):
        yield os.fspath(source)
    elif hasattr(source, "__arrow_c_stream__"):
        if isinstance(source, DuckDBPyRelation) and source._con is not con:
            source = source.to_arrow_table()
        name = f"__dm_frame_{uuid4().hex}"
        con.register(name, source)
        try:
            yield name
        finally:
            with suppress(duckdb.TransactionException):  # The rollback that must follow drops it.
                con.unregister(name)
    else:
        yield source


def store_table(
    rows: DuckDBPyRelation,
    table: str,
    con: DuckDBPyConnection,
    *,
    replace: bool,
    remedy: str = "allow replacing it",
) -> None:
    """Create `table`, a name that may have a database or schema before it, in one statement."""
    with refusals(), named(rows, con) as source:
        try:
            con.execute(f"CREATE {'OR REPLACE ' * replace}TABLE {qualified(table)} AS FROM {source}").complete()
        except duckdb.CatalogException as error:
            if "already exists" in str(error):
                raise Error(f"The table {table!r} exists; choose another name, or {remedy}.") from error
            raise


@contextmanager
def refusals() -> Iterator[None]:
    """Turns DuckDB's errors into duckmine's, without the quoted SQL that the user did not write."""
    try:
        yield
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        if "executing the UDF: KeyboardInterrupt" in str(error):
            raise KeyboardInterrupt from None
        raise Error(sentence(error)) from error


def sentence(error: duckdb.Error) -> str:
    return re.sub(r"\A[\w ]+ Error: |\s*\nLINE \d+:.*", "", str(error), flags=re.S)


def _plain(value: Any) -> Any:
    """NumPy and pandas values, sets and ranges as plain Python."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | set | frozenset | range):
        return [_plain(element) for element in value]
    if isinstance(value, Mapping):
        return {_plain(key): _plain(element) for key, element in value.items()}
    return value
