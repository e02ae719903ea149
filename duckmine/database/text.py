"""SQL as text: quoting, literals, templates, and the fields of a struct type."""

import math
import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from importlib.resources import files
from string import Template
from uuid import UUID

from duckmine.errors import Error


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def backquoted(name: str) -> str:
    """An identifier for Spark, which reads double quotes as text."""
    return "`" + name.replace("`", "``") + "`"


def spark_identifier(name: str) -> str:
    """For the text of a query, in which Spark puts a setting's value in place of ${name}, even between quotes."""
    if "${" in name:
        raise Error(f"The name {name!r} holds '${{', which Spark's SQL cannot quote; rename it.")
    return backquoted(name)


def spark_literal(value: object) -> str:
    """Awkward text is written as bytes, because what a backslash, a doubled quote and ${ mean depends on settings."""
    if isinstance(value, str) and re.search(r"['\\\x00-\x1f]|\$\{", value):
        return f"CAST(X'{value.encode().hex()}' AS STRING)"
    return literal(value)


def qualified(name: str) -> str:
    """A dotted name, each part of which may be in double quotes, with every part quoted."""
    return ".".join(map(identifier, name_parts(name)))


def name_parts(name: str) -> list[str]:
    return [_unquoted(part) for part in re.findall(r'(?:"[^"]*")+|[^.]+', name)]


def literal(value: object) -> str:
    """A Python value as a DuckDB constant."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case int():
            return str(value)
        case Decimal():
            return f"{value:f}"
        case float():
            # Without an exponent DuckDB reads a DECIMAL, whose cast to DOUBLE can be off by one bit.
            if not math.isfinite(value):
                return f"CAST('{value}' AS DOUBLE)"
            text = repr(float(value))
            return text if "e" in text else text + "e0"
        case str():
            return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"
        case bytes():
            return f"from_hex('{value.hex()}')"
        case datetime():
            return f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value}'"
        case date() | time() | UUID():
            return f"{type(value).__name__.upper()} '{value}'"
        case timedelta():
            return f"to_microseconds({value // timedelta(microseconds=1)})"
        case list() | tuple():
            return "[" + ", ".join(map(literal, value)) + "]"
        case Mapping() if value:
            return struct_of({str(name): literal(field) for name, field in value.items()})
        case Mapping():
            return "MAP {}"
    raise Error(f"{value!r} cannot be passed to DuckDB; use numbers, text, dates, lists and dicts.")


def render(template: str, /, **fragments: object) -> str:
    """The file sql/`template`.sql with each `$name` replaced by a fragment of SQL."""
    return _template(template).substitute(fragments).strip()


@cache
def _template(name: str) -> Template:
    return Template(files("duckmine.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8"))


def with_clauses(*clauses: str, select: str) -> str:
    return "WITH RECURSIVE\n" + ",\n\n".join(filter(None, clauses)) + "\n\n" + select


def at_least_one(parameter: str) -> str:
    """In a row function's macro, where arguments cannot be checked beforehand: a count, as an INTEGER."""
    return render("at_least_one", name=parameter, value=identifier(parameter))


def struct_of(fields: Mapping[str, str]) -> str:
    """A struct of SQL expressions."""
    return "{" + ", ".join(f"{literal(name)}: {sql}" for name, sql in fields.items()) + "}"


def struct_fields(struct_type: str) -> dict[str, str]:
    """Field names and types from what `typeof` says of a struct.

    `duckdb.sqltype` would parse it on the default connection, which may be the one that is calling us.
    """
    fields: list[list[str]] = [[]]
    depth = 0
    for token in re.findall(r"""(?:"[^"]*")+|(?:'[^']*')+|\w+|.""", struct_type[len("STRUCT(") : -1], re.S):
        depth += (token == "(") - (token == ")")
        if token == "," and depth == 0:
            fields.append([])
        elif fields[-1] or token != " ":
            fields[-1].append(token)
    return {_unquoted(name): "".join(rest).strip() for name, *rest in filter(None, fields)}


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name


def setting_bytes(setting: str) -> float | None:
    """A size as DuckDB shows it; None for a share of the disk."""
    size = re.fullmatch(r"([\d.]+) (?:bytes?|([KMGTP])iB)", setting)
    return size and float(size[1]) * 1024 ** " KMGTP".index(size[2] or " ")
