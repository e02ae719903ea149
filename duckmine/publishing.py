"""Storing a model as plain SQL in its database, so that any DuckDB client scores without Python."""

from duckdb import DuckDBPyConnection

from duckmine.calling import calls
from duckmine.database.sources import exported_scan
from duckmine.database.text import identifier, literal, name_parts, qualified
from duckmine.errors import Error
from duckmine.functions.using import ToSql

# The macro's parameter also marks it and its view as ours. A comment would be lost in EXPORT DATABASE.
_SOURCE = "__dm_source"
_ROWS = "__dm_published_rows"
_VIEWED = "__dm_viewed_rows"


def publish(
    con: DuckDBPyConnection, model: str, source: str, name: str | None, label: str | None, replace: bool
) -> str:
    """Make a table macro that scores any table, and a view of it over `source`. Returns the name of both."""
    for role, table in (("model", model), ("--source", source)):
        if exported_scan(table) != qualified(table):
            raise Error(f"{role} is {table!r}, but publish needs a table or a view of --db; create one from it.")
    parts = name_parts(name if name is not None else model)
    if not parts:
        raise Error("The name to publish under is empty; pass one with --name.")
    if name is None:
        parts[-1] += "_scores"
    target = ".".join(map(identifier, parts))
    if not replace:
        _check_is_ours(con, parts)
    if _with_schema(source).lower() == _with_schema(target).lower():
        raise Error(f"--source is {source!r}, which is the view to be published; name the table that it scores.")

    calls.run(ToSql, {"model": model, "source": source, "label": label}, con)  # Refuses what does not suit the model.
    # An exported query lists its source's columns. Passed through as one struct, those of any table will do.
    [(features,)] = con.sql(f"SELECT features FROM {qualified(model)}").fetchall()
    rows = f"SELECT {''.join(f'__dm_row.{identifier(each)}, ' for each in features)}__dm_row AS __dm_whole FROM"
    con.execute(f"CREATE OR REPLACE TEMP VIEW {_ROWS} AS {rows} {qualified(source)} __dm_row").complete()
    [(query,)] = calls.run(ToSql, {"model": model, "source": _ROWS, "label": label}, con).fetchall()
    con.execute(f"""
        DROP VIEW {_ROWS};
        BEGIN;
        CREATE OR REPLACE MACRO {target}({_SOURCE}) AS TABLE
            WITH {_ROWS} AS ({rows} query_table({_SOURCE}) __dm_row)
            SELECT unnest(s.__dm_whole), s.prediction, s.confidence, s.probability FROM ({query}) s;
        CREATE OR REPLACE VIEW {target} AS
            -- Given as text, the name would lose its schema main.
            WITH {_VIEWED} AS (FROM {_with_schema(source)}) FROM {target}({_SOURCE} := {literal(_VIEWED)});
        DESCRIBE {target}; -- Fails if the source reads the view that has just been replaced.
        COMMIT
    """).complete()
    return ".".join(parts)


def _with_schema(name: str) -> str:
    """A view would look for a bare name in its own schema first."""
    return qualified(name if len(name_parts(name)) > 1 else f"main.{name}")


def _check_is_ours(con: DuckDBPyConnection, parts: list[str]) -> None:
    """Only what an earlier publishing made is replaced unasked."""
    others = con.execute(
        """
        FROM (
            SELECT 'view' AS kind, database_name, schema_name, view_name AS name, sql FROM duckdb_views()
            UNION ALL
            SELECT 'macro', database_name, schema_name, function_name, macro_definition FROM duckdb_functions()
        )
        SELECT kind
        WHERE database_name = current_database() AND lower(name) = lower($1)
            AND lower(schema_name) IN (lower($2), CASE WHEN lower($2) = lower(database_name) THEN 'main' END)
            AND NOT contains(sql, $3)
        """,
        [parts[-1], parts[-2] if len(parts) > 1 else "main", _SOURCE],
    ).fetchall()
    if others:
        raise Error(f"The {others[0][0]} {'.'.join(parts)!r} exists; choose another --name, or add --replace.")
