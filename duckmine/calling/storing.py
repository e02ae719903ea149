"""Storing a result as a table, without replacing one by accident."""

from collections.abc import Iterable

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from duckmine.calling.calls import named
from duckmine.calling.failures import refusals
from duckmine.calling.registration import catalog_of
from duckmine.database.text import identifier, qualified
from duckmine.errors import Error


def store_table(rows: DuckDBPyRelation, table: str, con: DuckDBPyConnection, *, replace: bool, remedy: str) -> None:
    """Create `table`, a name that may have a database or schema before it, in one statement."""
    with refusals(), named(rows, con) as source:
        replacing = check_table_is_free(table, con, replace=replace, for_model="payload" in rows.columns, remedy=remedy)
        con.execute(f"CREATE {'OR REPLACE ' * replacing}TABLE {qualified(table)} AS FROM {source}").complete()


def check_table_is_free(table: str, con: DuckDBPyConnection, *, replace: bool, for_model: bool, remedy: str) -> bool:
    """Whether there is a table to replace. A model may replace a model; anything else needs `replace`."""
    if qualified(table).lower().startswith(f"{identifier(catalog_of(con))}.".lower()):
        raise Error(f"The table {table!r} would be in duckmine's own catalog, which is never saved; drop the prefix.")
    try:
        columns = con.sql(f"FROM {qualified(table)}").columns  # Only binds, so a failure leaves a transaction intact.
    except duckdb.CatalogException:
        return False
    if not (replace or (for_model and is_model_table(columns))):
        raise Error(f"The table {table!r} exists; choose another name, or {remedy}.")
    return True


def is_model_table(columns: Iterable[str]) -> bool:
    return {"format_version", "digest", "payload"} <= set(columns)
