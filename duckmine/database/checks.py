"""Checking the types of a row function's arguments while its call is bound, before any row is read."""

import threading
from collections.abc import Callable

from duckmine.database.text import literal
from duckmine.database.udf import udf
from duckmine.errors import Error

# `query` takes no subquery or column as an argument, so it reads what an earlier call left on this thread.
NOTED = "(FROM query(__duckmine_noted()))"

_CHECKS: dict[str, Callable[..., None]] = {}
_last = threading.local()


def checked(check: Callable[..., None], values: list[str], expression: str) -> str:
    """`expression`, refused at bind time if `check`, given the types of the SQL `values`, raises an Error."""
    _CHECKS[check.__name__] = check
    types = ", ".join(f"typeof({value})" for value in values)
    raised = f"CASE WHEN typeof({NOTED}) IS NOT NULL THEN (\n{expression}\n) END"
    return _after(f"__duckmine_check('{check.__name__}', [{types}])", raised)


def noting_type(value: str, expression: str) -> str:
    """`expression`, in which NOTED is the type of `value`.

    A subquery that said `typeof(value)` itself would be correlated: slow, and free to reorder the rows.
    """
    return _after(f"__duckmine_note(typeof({value}))", expression)


def _after(call: str, expression: str) -> str:
    """The key of `struct_extract` is evaluated at bind time, before `expression` is bound."""
    return f"CASE WHEN struct_extract({{'ok': true}}, {call}) THEN {expression} END"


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


@udf("note", "VARCHAR", volatile=False)
def note(text: str) -> str:
    _last.query = f"SELECT {literal(text)}"
    return "ok"


@udf("noted", "VARCHAR", volatile=False)
def noted() -> str:
    return str(_last.query)
