"""Python objects that a running query refers to by number.

DuckDB does not tell a UDF that its query has ended, failed or been interrupted. So each object has an owner,
a connection and a query, and is let go when that connection moves on to another query or stays silent.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from duckmine.database.udf import udf
from duckmine.errors import Error

IDLE_SECONDS = 3600
# Closed connections leave their last query's objects behind. Past this many, the wait is shorter.
_CROWD, _IDLE_SECONDS_IN_A_CROWD = 256, 60


@dataclass
class _Entry:
    value: Any
    connection: str
    query: int
    on_release: Callable[[], None] | None
    used: float


_entries: dict[int, _Entry] = {}


def owner_sql(database: str) -> str:
    """SQL for the owner that `hold` takes. Connection numbers repeat from one database to the next."""
    return f"{{'connection': '{database}:' || current_connection_id(), 'query': current_query_id()}}"


def hold(owner: dict[str, Any], value: Any, on_release: Callable[[], None] | None = None) -> int:
    move_on(owner)
    handle = secrets.randbits(62) + 1  # No client of the server can guess another's.
    _entries[handle] = _Entry(value, owner["connection"], owner["query"], on_release, time.monotonic())
    return handle


@udf("move_on", "BOOLEAN")
def move_on(owner: dict[str, Any]) -> bool:
    """Let go of what the connection's earlier queries held, and of what has long been idle."""
    now = time.monotonic()
    patience = IDLE_SECONDS if len(_entries) < _CROWD else _IDLE_SECONDS_IN_A_CROWD
    for handle, entry in list(_entries.items()):
        superseded = entry.connection == owner["connection"] and entry.query != owner["query"]
        if superseded or now - entry.used > patience:
            release(handle)
    return True


def get(handle: int) -> Any:
    entry = _entries.get(handle)
    if entry is None:
        raise Error("This query was left unread for too long and its state was freed; run it again.")
    entry.used = time.monotonic()
    return entry.value


def held() -> list[Any]:
    return [entry.value for entry in list(_entries.values())]


def release(handle: int) -> None:
    entry = _entries.pop(handle, None)
    if entry and entry.on_release:
        entry.on_release()
