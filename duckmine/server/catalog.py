"""Queries on PostgreSQL's catalog, translated into queries on the macros of sql/pg_catalog.sql."""

import logging
import re
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import sqlglot
from duckdb import DuckDBPyConnection
from sqlglot import exp
from sqlglot.errors import SqlglotError

from duckmine.database.text import literal, render
from duckmine.server.parameters import array_elements
from duckmine.server.pg_types import FOR_DUCKDB, TYPES
from duckmine.server.settings import VERSION
from duckmine.server.statements import Statement

_SCHEMA = "duckmine.pg"
_TELLTALES = {"pg_catalog", "information_schema", "regclass", "regtype", "current_user", "session_user"}
_TEXT_TYPES = {"name", "char", "regproc", "regprocedure", "regnamespace", "pg_node_tree"}
# These lists are counted from zero, and written with spaces.
_VECTORS = {"indkey", "indoption", "i_indoption", "indclass"}
# DuckDB takes such a keyword for the column that is named after it, so they become calls.
_KEYWORD_FUNCTIONS: dict[type, str] = {
    exp.CurrentDate: "today",
    exp.CurrentTime: "get_current_time",
    exp.CurrentTimestamp: "get_current_timestamp",
    exp.Localtime: "current_localtime",
    exp.Localtimestamp: "current_localtimestamp",
    exp.CurrentCatalog: "current_database",
}

logging.getLogger("sqlglot").setLevel(logging.ERROR)


@cache
def _definitions() -> str:
    return render(
        "pg_catalog",
        pg=_SCHEMA,
        version=VERSION,
        types=", ".join(f"({', '.join(map(literal, each[:6]))})" for each in TYPES),
        for_duckdb=", ".join(f"({literal(name)}, {each.oid}, {each.array_oid})" for name, each in FOR_DUCKDB.items()),
    )


@cache
def _names() -> frozenset[str]:
    return frozenset(re.findall(rf"CREATE MACRO {_SCHEMA}\.(\w+)", _definitions()))


def install(con: DuckDBPyConnection) -> None:
    con.execute(_definitions()).complete()


def is_asked_about(statement: Statement) -> bool:
    words = set(statement.words)
    functions = statement.calls & {"current_setting", *_names()}
    return bool(words & _TELLTALES or functions or any(word.startswith("pg_") for word in words & _names()))


@lru_cache(maxsize=256)
def translated(text: str, settings: tuple[tuple[str, str], ...]) -> str:
    """The text itself if it is not PostgreSQL's SQL, since it may be DuckDB's."""
    with suppress(SqlglotError, RecursionError):
        tree: Any = sqlglot.parse_one(text, read="postgres")
        if not isinstance(tree, exp.Command):
            for select in tree.find_all(exp.Select):
                select.set("expressions", list(map(_named, select.expressions)))
            values = dict(settings)
            for node in reversed(list(tree.walk(bfs=False))):  # Children come before their parents.
                if (new := _rewritten(node, values)) is not node:
                    node.replace(new)
            return tree.sql("duckdb", comments=False)
    return text


def _named(column: Any) -> Any:
    """PostgreSQL names a column for the function or the column in it, and DuckDB for its whole text."""
    inner = column
    while isinstance(inner, exp.Cast | exp.Dot):
        inner = inner.expression if isinstance(inner, exp.Dot) else inner.this
    if isinstance(inner, exp.Column) and (inner is not column or inner.name in _VECTORS):
        return exp.alias_(column, inner.name, quoted=True, copy=False)
    if isinstance(inner, exp.Func) and (name := re.match(r"\w+", inner.sql("postgres"))):
        return exp.alias_(column, name[0].lower(), quoted=True, copy=False)
    return column


def _rewritten(node: Any, settings: dict[str, str]) -> Any:
    match node:
        case exp.Table():
            return _table(node, settings)
        case exp.Dot() if node.this.name.lower() in ("pg_catalog", "information_schema"):
            return node.expression
        case exp.Column() if node.db.lower() in ("pg_catalog", "information_schema"):
            node.set("db", None)
            return _rewritten(node, settings)
        case exp.Column() if node.name in _VECTORS and _is_shown(node):
            return _call("vector_text", node.copy())
        case exp.Column() if node.table.lower() == "pg_catalog":
            return exp.column(node.name)
        case exp.Anonymous() if node.name.lower() == "current_setting" and node.expressions:
            if not node.expressions[0].is_string:
                return _call("client_setting", node.expressions[0], *_as_lists(settings))
            value = settings.get(node.expressions[0].name.lower())
            return node if value is None else exp.Literal.string(value)
        case exp.Anonymous() if node.name.lower() == "pg_partition_ancestors":  # Stands in FROM as well as in SELECT.
            return exp.Anonymous(
                this="unnest", expressions=[exp.Array(expressions=[_call("to_regclass", *node.expressions)])]
            )
        case exp.Anonymous() if node.name.lower() in _names():
            return _call(node.name.lower(), *node.expressions)
        case exp.Anonymous() if node.name.lower() == "json_build_object":
            return exp.Anonymous(this="json_object", expressions=node.expressions)
        case exp.CurrentVersion():
            return _call("version")
        case exp.Func() if type(node) in _KEYWORD_FUNCTIONS:
            return exp.Anonymous(this=_KEYWORD_FUNCTIONS[type(node)])
        case exp.CurrentUser() | exp.SessionUser():
            return exp.Literal.string(settings["session_authorization"])
        case exp.Cast():
            return _cast(node)
        case exp.Collate():
            return node.this
        case exp.Operator():
            symbol = node.args["operator"].removeprefix("pg_catalog.")
            template: Any = sqlglot.parse_one(f":left {symbol} :right", read="postgres")
            return exp.replace_placeholders(template, left=node.this, right=node.expression)
        case exp.Any() if node.this.unnest().is_string:
            return exp.Any(this=exp.paren(_array(node.this.unnest())))
        case exp.Bracket() if node.this.name.lower() in _VECTORS:
            return _call("from_zero", node.this, exp.paren(node.expressions[0]) + 1)
    return node


def _is_shown(column: Any) -> bool:
    """Whether the client gets it, or it becomes text."""
    if isinstance(column.parent, exp.Cast):
        return column.parent.to.is_type("text", "varchar")
    return isinstance(column.parent, exp.Alias) and column.parent.parent is column.root()


def _table(table: exp.Table, settings: dict[str, str]) -> exp.Table:
    schema, name = table.db.lower(), table.name.lower()
    if isinstance(table.this, exp.Func):
        if schema == "pg_catalog":
            table.set("db", None)
        return table
    macro = f"information_schema_{name}" if schema == "information_schema" else name
    if macro in _names() and (schema == "information_schema" or (schema in ("", "pg_catalog") and name[:3] == "pg_")):
        table.set("alias", table.args.get("alias") or exp.TableAlias(this=exp.to_identifier(name)))
        given = _as_lists(settings) if name == "pg_settings" else []
        table.set("this", _call(macro, *given))
        table.set("db", None)
        table.set("catalog", None)
    return table


def _as_lists(settings: dict[str, str]) -> list[Any]:
    return [exp.convert(list(settings)), exp.convert(list(settings.values()))]


def _cast(cast: exp.Cast) -> Any:
    written = cast.to.sql("postgres").lower().replace("pg_catalog.", "").replace('"', "")
    name, value = written.removesuffix("[]"), cast.this
    if name != written and value.is_string:
        value = _array(value)
    if cast.to.is_type("text", "varchar") and (looked_up := re.fullmatch(rf"{_SCHEMA}\.to_(reg\w+)", value.name)):
        return _call(f"{looked_up[1]}_name", value)
    if name in ("regclass", "regtype") and name == written:
        # PostgreSQL's value is a number that shows as a name. Text is cast for the number, a column for the name.
        is_text = value.is_string or isinstance(value, exp.Parameter | exp.Placeholder | exp.Cast | exp.DPipe)
        return _call(f"to_{name}" if is_text else f"{name}_name", value)
    if name in _TEXT_TYPES or name in ("oid", "regclass", "regtype"):
        written = written.replace(name, "text" if name in _TEXT_TYPES else "bigint")
    elif "pg_catalog" not in cast.to.sql("postgres").lower():
        return exp.Cast(this=value, to=cast.to)
    return exp.Cast(this=value, to=exp.DataType.build(written, dialect="postgres", udt=True))


def _array(text: Any) -> Any:
    try:
        return exp.Array(expressions=list(map(exp.convert, array_elements(text.name))))
    except ValueError:
        return text


def _call(macro: str, *arguments: Any) -> exp.Anonymous:
    return exp.Anonymous(this=f"{_SCHEMA}.{macro}", expressions=list(arguments))
