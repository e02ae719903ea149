"""The types of a statement's parameters and columns, without running it."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import duckdb

from duckmine.server import commands
from duckmine.server.engine import Columns
from duckmine.server.failures import Failure
from duckmine.server.pg_types import wire_type
from duckmine.server.prepared import Prepared
from duckmine.server.session import Session
from duckmine.server.statements import Statement

_OWN = {*commands.COMMANDS, "declare", "fetch"}


def bound_part(statement: Statement | None) -> Statement | None:
    """What DuckDB will be given of the statement, with its parameters."""
    if statement and statement.verb == "declare":
        return commands.declared_query(statement)
    return None if not statement or statement.verb in _OWN else statement


def parameter_types(session: Session, prepared: Prepared, wanted: list[bool]) -> list[int]:
    """The prepared statement's, with those that are `wanted` inferred from their places in it."""
    oids = list(prepared.oids)
    if any(wanted) and (statement := bound_part(prepared.statement)):
        inferred = session.describe(statement).parameters
        for place in compress(range(len(oids)), wanted):
            kind = wire_type(inferred.get(str(place + 1), duckdb.sqltypes.VARCHAR))
            oids[place] = kind._replace(is_array=kind.is_array or statement.takes_array(place + 1)).oid
    return oids


def columns(session: Session, statement: Statement | None, values: Sequence[Any]) -> Columns | None:
    if statement and statement.verb == "fetch":
        return commands.fetched(session, statement)[0].columns
    if not statement or statement.verb in _OWN:
        return None
    signature = session.describe(statement, values)
    if not signature.resolved:
        raise Failure("0A000", "The statement's columns depend on its data; list a PIVOT's values with IN.")
    return signature.columns
