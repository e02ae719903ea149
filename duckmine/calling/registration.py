"""Making duckmine's functions available on a connection."""

import threading
from contextlib import suppress
from inspect import signature
from os import PathLike
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

import duckdb
from duckdb import DuckDBPyConnection
from duckdb.func import FunctionNullHandling, PythonUDFType

from duckmine.calling.macros import create_macro
from duckmine.database import custody
from duckmine.database.text import identifier
from duckmine.database.udf import UDFS, Udf
from duckmine.errors import Error
from duckmine.functions import FUNCTIONS

_MARKER_SCHEMA = "__duckmine"
_catalogs: WeakKeyDictionary[DuckDBPyConnection, str] = WeakKeyDictionary()
_lock = threading.Lock()


def connect(
    database: str | PathLike[str] = ":memory:",
    read_only: bool = False,
    config: dict[str, Any] | None = None,
    *,
    catalog: str = "duckmine",
) -> DuckDBPyConnection:
    """Open a DuckDB connection, as `duckdb.connect` does, with duckmine's functions on it."""
    con = duckdb.connect(str(database), read_only, config or {})
    try:
        return register(con, catalog=catalog)
    except BaseException:
        con.close()
        raise


def register(con: DuckDBPyConnection, *, catalog: str = "duckmine") -> DuckDBPyConnection:
    """Add duckmine's functions to `con`, its cursors and the process's other connections to its database.

    They live in an in-memory database named `catalog`. Nothing is written to the user's file.
    """
    # A cursor of our own leaves the caller's transaction and unread results alone.
    with _lock, con.cursor() as cursor:
        schemas = _schemas(cursor)
        if (catalog.lower(), _MARKER_SCHEMA) not in schemas:
            if any(catalog.lower() in names for names in schemas):
                raise Error(
                    f"A database or schema is already named {catalog!r}, so calls would be ambiguous; "
                    "rename it, or choose another prefix, as in register(con, catalog='mine')."
                )
            _install(cursor, catalog)
    _reach_open_transaction(con)
    _catalogs[con] = catalog
    return con


def catalog_of(con: DuckDBPyConnection) -> str:
    """The catalog that holds the functions on `con`, which is registered first if need be."""
    if con not in _catalogs:
        with con.cursor() as cursor:
            ours = [database for database, schema in _schemas(cursor) if schema == _MARKER_SCHEMA]
        register(con, catalog=ours[0] if ours else "duckmine")
    return _catalogs[con]


def free_leftovers(con: DuckDBPyConnection, catalog: str) -> None:
    """After a failed query, free what it held. If its transaction is aborted, the next call will."""
    with suppress(duckdb.Error):
        con.sql(f"SELECT {identifier(catalog)}.{_MARKER_SCHEMA}.move_on()").fetchall()


def _schemas(cursor: DuckDBPyConnection) -> list[tuple[str, str]]:
    return cursor.execute("SELECT lower(database_name), lower(schema_name) FROM duckdb_schemas()").fetchall()


def _create_udf(con: DuckDBPyConnection, name: str, udf: Udf) -> None:
    con.create_function(
        name,
        udf.function,
        None,
        udf.returns,
        type=PythonUDFType.ARROW if udf.arrow else PythonUDFType.NATIVE,
        null_handling=FunctionNullHandling.SPECIAL,
        side_effects=udf.volatile,
    )


def _reach_open_transaction(con: DuckDBPyConnection) -> None:
    """A transaction that began before the UDFs were made cannot see them, so it gets copies of its own."""
    with suppress(duckdb.ResourceInUseException, duckdb.TransactionException):
        if con.sql("SELECT txid_current()").fetchall() != con.sql("SELECT txid_current()").fetchall():
            return
        if not con.sql("FROM duckdb_functions() WHERE function_name = '__duckmine_generate'").fetchall():
            for name, udf in UDFS.items():
                copy, parameters = f"{name}_{uuid4().hex}", ", ".join(signature(udf.function).parameters)
                _create_udf(con, copy, udf)
                con.execute(f"CREATE TEMP MACRO {name}({parameters}) AS {copy}({parameters})").complete()


def _install(cursor: DuckDBPyConnection, catalog: str) -> None:
    # They exist already if the catalog was detached, or is being added under a second name.
    with suppress(duckdb.CatalogException):
        for name, udf in UDFS.items():
            _create_udf(cursor, name, udf)
    database = uuid4().hex
    statements = [
        f"ATTACH ':memory:' AS {identifier(catalog)} (READ_WRITE)",
        *(create_macro(function, catalog, database) for function in FUNCTIONS.values()),
        f"CREATE SCHEMA {identifier(catalog)}.{_MARKER_SCHEMA}",
        f"CREATE MACRO {identifier(catalog)}.{_MARKER_SCHEMA}.move_on() AS "
        f"__duckmine_move_on({custody.owner_sql(database)})",
    ]
    cursor.execute(";\n".join(statements)).fetchall()
