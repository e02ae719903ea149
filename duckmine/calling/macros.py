"""The macro of each declared function, and the UDFs that write its query at bind time."""

import threading
from typing import Any

from duckmine.database import custody
from duckmine.database.checks import refusing_query
from duckmine.database.sources import Column, Table, file_format, scan
from duckmine.database.text import identifier, literal, render, setting_bytes, struct_fields
from duckmine.database.udf import udf
from duckmine.errors import Error
from duckmine.functions import FUNCTIONS
from duckmine.functions.declaration import (
    REQUIRED,
    Binding,
    Function,
    RowFunction,
    TableFunction,
    ValueFunction,
)

# DuckDB binds a call's probes and then its generator on one thread, with nothing in between.
_row_types = threading.local()


def create_macro(function: type[Function], catalog: str, database: str) -> str:
    """The statement that creates the function's macro. `database` tells this database from others."""
    # Required parameters default to NULL, so that leaving one out gets our sentence and not DuckDB's.
    signature = ", ".join(
        f"{identifier(name)} := {literal(None if p.default is REQUIRED else p.default)}"
        for name, p in function.parameters.items()
    )
    if issubclass(function, RowFunction):
        body = function.expression(custody.owner_sql(database))
    elif issubclass(function, ValueFunction):
        body = f"({_generated(function, database)})"
    else:
        body = f"TABLE {_generated(function, database)}"
    return f"CREATE MACRO {identifier(catalog)}.main.{identifier(function.function_name)}({signature}) AS {body}"


def _generated(function: type[Function], database: str) -> str:
    probes = [
        f"struct_extract({{'ok': 1}}, __duckmine_see('{name}', typeof(("
        f"SELECT __dm_row FROM query(__duckmine_scan({identifier(name)}, {kind.as_written})) __dm_row))))"
        for name, kind in function.sources().items()
    ]
    return render(
        "table_macro",
        name=function.function_name,
        database=database,
        probes=", ".join(probes) or "1",
        arguments="{" + ", ".join(f"'{name}': {identifier(name)}" for name in function.parameters) + "}",
    )


@udf("scan", "VARCHAR", volatile=False)
def scan_source(source: Any, as_written: bool) -> str:
    # An absent or unusable source gets a placeholder: the generator says what is wrong with it.
    if isinstance(source, str) and source.strip():
        try:
            return f"FROM {scan(source, as_written=as_written)}"
        except Error as refusal:
            return refusing_query(refusal)
    return "SELECT 1"


@udf("see", "VARCHAR", volatile=False)
def see_columns(parameter: str, row_type: str) -> str:
    setattr(_row_types, parameter, row_type)
    return "ok"


@udf("generate", "VARCHAR", volatile=False)
def generate(name: str, arguments: dict[str, Any], database: str, memory_limit: str) -> str:
    try:
        call = FUNCTIONS[name](**arguments)
        assert isinstance(call, TableFunction)
        tables = {
            parameter: Table(
                parameter,
                scan(arguments[parameter], as_written=kind.as_written),
                [Column(*field) for field in struct_fields(getattr(_row_types, parameter)).items()],
                file_format(arguments[parameter]) == "parquet",
            )
            for parameter, kind in call.sources().items()
            if arguments[parameter] is not None
        }
        return call.query(Binding(tables, custody.owner_sql(database), setting_bytes(memory_limit) or 0))
    except Error as refusal:
        return refusing_query(refusal)
