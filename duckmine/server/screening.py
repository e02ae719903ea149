"""Which statements and functions a client may use."""

from collections.abc import Collection

from duckdb import DuckDBPyConnection

from duckmine.server.failures import Failure
from duckmine.server.statements import DEFINES, READS, WRITES, Statement

# No macros: one named like a built-in function would be called from inside duckmine's own.
_OBJECTS = {"table", "view", "schema", "index", "sequence", "type"}
_KNOWN = {"attach", "detach", "copy", "export", "import", "install", "load", "force", "pragma", "use", "set", "reset"}
# Every other table function is refused, so one that a later DuckDB adds is refused too. Some run text as SQL, some
# change the whole instance, and the file readers would still open the database's own files.
_TABLE_FUNCTIONS = """
    range generate_series unnest repeat repeat_row json_each json_tree query_table summary histogram histogram_values
    pg_timezone_names icu_calendar_names pragma_table_info pragma_show pragma_version pragma_collations test_all_types
    duckdb_columns duckdb_constraints duckdb_databases duckdb_dependencies duckdb_functions duckdb_indexes
    duckdb_keywords duckdb_schemas duckdb_sequences duckdb_settings duckdb_tables duckdb_types duckdb_views
"""
_FORBIDDEN_SCALARS = {"json_serialize_plan", "write_log"}


def forbidden_functions(con: DuckDBPyConnection) -> set[str]:
    built_in = con.execute(
        "SELECT function_name FROM duckdb_functions() WHERE database_name = 'system' AND function_type ^@ 'table'"
    ).fetchall()
    return {name for (name,) in built_in} - set(_TABLE_FUNCTIONS.split()) | _FORBIDDEN_SCALARS


def screen(statement: Statement, forbidden: Collection[str]) -> None:
    """Refuse what DuckDB's own locks leave open."""
    while statement.verb == "explain":
        statement = statement.explained()
    if statement.action not in READS | WRITES | {"call"}:
        raise _refusal(statement.action.upper()) if statement.action in _KNOWN else _unknown(statement)
    if statement.words[:3] in (["update", "extensions"], ["update", "extensions", "("]):
        raise _refusal("UPDATE EXTENSIONS")
    if statement.verb in DEFINES and statement.object not in _OBJECTS:
        raise _refusal(f"{statement.verb} {statement.object}".upper())
    if statement.verb in DEFINES and statement.object == "schema" and "duckmine" in statement.text.lower():
        raise _refusal("A schema with duckmine in its name")
    if "copy" in statement.nested_verbs:
        raise _refusal("COPY")
    for word in statement.words:
        if "__duckmine" in word:
            raise _refusal(f"The internal name {word}")
    for function in statement.calls:
        if function in forbidden:
            raise _refusal(f"The function {function}")


def _unknown(statement: Statement) -> Failure:
    return Failure("42601", f"No statement that the server runs starts with {statement.tokens[0].text[:40]}.")


def _refusal(what: str) -> Failure:
    return Failure("42501", f"{what} is not allowed through the server; use `duckmine sql` on its machine.")
