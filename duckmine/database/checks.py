"""Checking the types of a row function's arguments while its call is bound, before any row is read."""

import threading
from collections.abc import Callable

from duckmine.database.text import literal
from duckmine.database.udf import udf
from duckmine.errors import Error

_CHECKS: dict[str, Callable[..., None]] = {}
_last = threading.local()


def checked(check: Callable[..., None], values: list[str], expression: str) -> str:
    """`expression`, refused at bind time if `check`, given the types of the SQL `values`, raises an Error.

    A table function such as `query` takes no subquery or column, so the check runs in the key of
    `struct_extract`, and `query` then raises what it left behind.
    """
    _CHECKS[check.__name__] = check
    types = ", ".join(f"typeof({value})" for value in values)
    return (
        f"CASE WHEN struct_extract({{'ok': true}}, __duckmine_check('{check.__name__}', [{types}])) "
        f"AND typeof((FROM query(__duckmine_verdict()))) IS NOT NULL THEN (\n{expression}\n) END"
    )


def refusing_query(refusal: Error) -> str:
    """Raises when it is bound: before any work, and without the preamble of a Python exception."""
    return f"FROM query(error({literal(str(refusal))}))"


@udf("check", "VARCHAR", volatile=False)
def run_check(name: str, types: list[str]) -> str:
    try:
        _CHECKS[name](*types)
        _last.query = "SELECT 1"
    except Error as refusal:
        _last.query = refusing_query(refusal)
    return "ok"


@udf("verdict", "VARCHAR", volatile=False)
def verdict() -> str:
    return str(_last.query)
