"""Text parameters such as '30.5', which DuckDB would round to fit an integer or a decimal beside them.

As in PostgreSQL, such text is refused where an integer belongs, and keeps all its digits where a decimal does.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import duckdb

from duckmine.database.text import literal
from duckmine.server import limits
from duckmine.server.describing import bound_part
from duckmine.server.failures import Failure
from duckmine.server.parameters import is_fraction, value_of
from duckmine.server.pg_types import BY_NAME, TEXT, PgType, wire_type
from duckmine.server.session import Session
from duckmine.server.statements import Statement

_ARITHMETIC = {"+", "-", "*", "/", "//", "%"}


def unrounded(session: Session, statement: Statement | None, values: Sequence[Any]) -> list[Any]:
    result = list(values)
    fractions = {number for number, value in enumerate(values, 1) if is_fraction(value)}
    if fractions and (statement := bound_part(statement)):
        uses = {place: number for place, number in statement.parameter_uses.items() if number in fractions}
        types = _inferred(session, statement)
        if sum(number not in types for number in uses.values()) > limits.UNCLEAR_FRACTIONS:
            raise Failure(
                "42P18",
                f"Over {limits.UNCLEAR_FRACTIONS} text parameters may be numbers or text; cast them, as in $1::FLOAT8.",
            )
        for place, number in uses.items():
            kind = types.get(number) or _type_of_use(session, statement, place, values)
            if kind.is_whole or kind.name == "numeric":
                result[number - 1] = value_of(values[number - 1].encode(), kind.oid, binary=False)
    return result


def _inferred(session: Session, statement: Statement) -> dict[int, PgType]:
    """By number, the types of the parameters for which DuckDB can tell one."""
    with suppress(duckdb.BinderException):  # It may bind once it has its values, and if not, it fails then.
        found = session.describe(statement).parameters.items()
        return {int(name): wire_type(kind).element for name, kind in found if name.isdigit() and str(kind) != "UNKNOWN"}
    return {}


def _type_of_use(session: Session, statement: Statement, place: int, values: Sequence[Any]) -> PgType:
    """DuckDB stops inferring at the first unclear parameter, so all the others are written out."""
    texts = {at: _constant(values[number - 1]) for at, number in statement.parameter_uses.items()}
    neighbours = {*statement.words[place - 1 : place], *statement.words[place + 2 : place + 3]}
    otherwise = BY_NAME["numeric"] if neighbours & _ARITHMETIC else TEXT.element
    return _inferred(session, statement.filled(texts | {place: "$1"})).get(1, otherwise)


def _constant(value: Any) -> str:
    return (
        f"CAST({literal(value.object)} AS {value.type})" if isinstance(value, duckdb.Value) else f"({literal(value)})"
    )
