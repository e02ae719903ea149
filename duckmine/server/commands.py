"""The statements that the server answers itself, because DuckDB lacks them or means something else by them."""

from collections.abc import Callable, Sequence
from typing import Any

from duckmine.server.failures import Failure
from duckmine.server.portal import Portal
from duckmine.server.session import Session
from duckmine.server.settings import ISOLATIONS
from duckmine.server.statements import ENDS_TRANSACTION, Statement


def _begin(session: Session, statement: Statement) -> str:
    session.transaction.explicit = True
    _set_modes(session, statement)
    return "BEGIN"


def _modes(statement: Statement) -> tuple[str | None, bool | None]:
    phrase = " ".join(statement.words)
    isolation = next((level for level in ISOLATIONS if level in phrase), None)
    return isolation, True if "read only" in phrase else False if "read write" in phrase else None


def _set_modes(session: Session, statement: Statement) -> None:
    isolation, read_only = _modes(statement)
    session.transaction.isolation = isolation or session.transaction.isolation
    if read_only is not None:
        session.transaction.read_only = read_only


def _end(session: Session, statement: Statement) -> str:
    rest = [word for word in statement.words[1:] if word not in ("work", "transaction")]
    if statement.verb == "rollback" and rest[:1] == ["to"]:
        session.free_cursor()
        session.transaction.roll_back_to(statement.words[-1])
        return "ROLLBACK"
    if rest:
        raise Failure("0A000", f"{statement.text} is not supported; send COMMIT or ROLLBACK alone.")
    commit = statement.verb in ("commit", "end") and not session.transaction.failed
    session.end_transaction(commit)
    return "COMMIT" if commit else "ROLLBACK"


def _savepoint(session: Session, statement: Statement) -> str:
    session.transaction.save(statement.after(1).verb)
    return "SAVEPOINT"


def _release(session: Session, statement: Statement) -> str:
    session.transaction.release(statement.words[-1])
    return "RELEASE"


def _set(session: Session, statement: Statement) -> str:
    local = statement.words[1:2] == ["local"]
    rest = statement.after(2 if local or statement.words[1:2] == ["session"] else 1)
    if rest.verb == "transaction":
        _set_modes(session, rest)
    elif rest.verb == "characteristics":
        isolation, read_only = _modes(rest)
        if isolation:
            session.settings.change("default_transaction_isolation", isolation)
        if read_only is not None:
            session.settings.change("default_transaction_read_only", str(read_only))
    else:
        name = {"time": "timezone", "names": "client_encoding", "schema": "search_path"}.get(rest.verb, rest.verb)
        given = rest.after(2 if rest.words[1:2] in (["to"], ["="], ["zone"]) else 1)
        value = "".join(token.value + " " * (token.text == ",") for token in given.tokens)
        session.settings.change(name, None if given.words in (["default"], ["local"]) else value, local)
    return "SET"


def _reset(session: Session, statement: Statement) -> str:
    name = "".join(statement.after(1).words)
    for each in session.settings.values if name == "all" else [name]:
        session.settings.change(each, None)
    return "RESET"


def _deallocate(session: Session, statement: Statement) -> str:
    if statement.words[-1] == "all":
        session.prepared.clear()
        return "DEALLOCATE ALL"
    session.prepared.get(name := statement.tokens[-1].value)
    session.prepared.discard(name)
    return "DEALLOCATE"


def _discard(session: Session, statement: Statement) -> str:
    what = statement.after(1).verb
    if session.transaction.explicit:
        raise Failure("25001", "DISCARD cannot run in a transaction; end it first.")
    if what in ("all", "temp", "temporary"):
        session.renew_cursor()
    if what == "all":
        session.prepared.clear()
        session.settings.restore(session.settings.defaults)
    return f"DISCARD {what.upper()}"


def declared_query(statement: Statement) -> Statement:
    words = statement.words
    return statement.after(words.index("for") + 1 if "for" in words else len(words))


def declare(session: Session, statement: Statement, values: Sequence[Any]) -> str:
    words, query = statement.words, declared_query(statement)
    options = " ".join(words[2 : words.index("for")])
    if query.writes or "binary" in options:
        raise Failure("0A000", "A cursor is for a query that only reads, and is not BINARY.")
    portal = Portal(query, values, held="with hold" in options, started=True)
    session.add_portal(statement.tokens[1].value, portal)
    session.start(portal, query)
    return "DECLARE CURSOR"


def fetched(session: Session, statement: Statement) -> tuple[Portal, int]:
    """The cursor that a FETCH reads, and how many rows: 0 for all."""
    match [word for word in statement.words[1:-1] if word not in ("forward", "next", "from", "in")]:
        case []:
            count = 1
        case ["all"]:
            count = 0
        case [number] if number.isascii() and number.isdigit() and len(number) < 19 and int(number):
            count = int(number)
        case _:
            raise Failure("0A000", "A cursor moves only forward; FETCH a number of rows, or ALL.")
    return session.portal(statement.tokens[-1].value), count


def _close(session: Session, statement: Statement) -> str:
    name = statement.tokens[-1].value
    if statement.words[-1] != "all":
        session.portal(name)
    for each in list(session.portals) if statement.words[-1] == "all" else [name]:
        session.close_portal(each)
    return "CLOSE CURSOR"


COMMANDS: dict[str, Callable[[Session, Statement], str]] = {
    "begin": _begin,
    "start": _begin,
    **dict.fromkeys(ENDS_TRANSACTION, _end),
    "savepoint": _savepoint,
    "release": _release,
    "set": _set,
    "reset": _reset,
    "deallocate": _deallocate,
    "discard": _discard,
    "close": _close,
    "unlisten": lambda session, statement: "UNLISTEN",  # Pools send it, and nobody can be listening.
}
