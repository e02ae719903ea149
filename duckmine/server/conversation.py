"""The messages of a client that has logged in: simple and extended queries."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import duckdb
from pygwire import messages as pg

from duckmine.server import commands, describing, limits, parameters, rows
from duckmine.server.engine import Columns
from duckmine.server.failures import Failure, Fatal, as_failure
from duckmine.server.pg_types import BY_OID, wire_type
from duckmine.server.portal import Portal
from duckmine.server.session import Session
from duckmine.server.settings import REPORTED
from duckmine.server.statements import ENDS_TRANSACTION, Statement, split
from duckmine.server.unrounding import unrounded
from duckmine.server.wire import Gone, Wire, decoded


class Conversation:
    def __init__(self, wire: Wire, session: Session) -> None:
        self.wire, self.session = wire, session
        self._reported: dict[str, str] = {}
        self._skipping = False
        self._to_describe: str | None = None
        self._deadline: float | None = None
        """When the work in hand is to be stopped. None while there is none."""
        self._handlers: dict[bytes, tuple[type[pg.PGMessage], Callable[[Any], None]]] = {
            b"Q": (pg.Query, self._query),
            b"P": (pg.Parse, self._parse),
            b"B": (pg.Bind, self._bind),
            b"D": (pg.Describe, self._describe),
            b"E": (pg.Execute, self._execute),
            b"C": (pg.Close, self._close),
            b"H": (pg.Flush, lambda _: wire.flush()),
            b"S": (pg.Sync, lambda _: None),
        }

    def run(self) -> None:
        self._ready()
        while True:
            tag, body = self.wire.receive(limits.MESSAGE_BYTES)
            if tag == b"X":
                return
            if tag not in self._handlers:
                raise Fatal("08P01", f"Messages of type {tag!r} are not supported.")
            kind, handler = self._handlers[tag]
            message = decoded(kind, body)
            if not self._skipping:
                self._skipping = not self._attempt(self._handle, handler, message) and tag != b"Q"
            if tag == b"S" or (tag == b"Q" and not self._skipping):
                self._skipping = False
                if not self.session.transaction.explicit:
                    self._attempt(self.session.end_transaction, True)
                self._ready()

    def cancel(self) -> None:
        """From any thread."""
        if self._deadline is not None:
            self._deadline = 0
            self.watch()

    def watch(self) -> None:
        """From any thread, again and again: an interrupt that falls between two steps of a statement is lost."""
        if self._is_overdue() or (self._deadline is not None and self.wire.has_hung_up()):
            with suppress(duckdb.Error):
                self.session.cursor.interrupt()

    def _is_overdue(self) -> bool:
        deadline = self._deadline  # Read once: another thread may clear it.
        return deadline is not None and time.monotonic() > deadline

    def _attempt(self, work: Callable[..., None], *arguments: Any) -> bool:
        try:
            work(*arguments)
        except (Fatal, Gone):
            raise
        except Exception as error:
            self._deadline = None
            self.wire.send(as_failure(error).response())
            self.wire.flush()
            self.session.fail()
            return False
        return True

    def _handle(self, handler: Callable[[Any], None], message: pg.PGMessage) -> None:
        # A portal's description waits for the next message: if that runs it, it need not be bound twice.
        name, self._to_describe = self._to_describe, None
        if isinstance(message, pg.Execute) and message.portal == name:
            self._run(self.session.portal(name), message.max_rows, describe=True)
            return
        if name is not None:
            portal = self.session.portal(name)
            columns = (
                portal.columns if portal.started else describing.columns(self.session, portal.statement, portal.values)
            )
            self.wire.send(_description(columns, portal.formats))
        handler(message)

    def _ready(self) -> None:
        for name in REPORTED:
            if (value := self.session.settings.values[name.lower()]) != self._reported.get(name):
                self._reported[name] = value
                self.wire.send(pg.ParameterStatus(name, value))
        self.wire.send(pg.ReadyForQuery(self.session.transaction.status))
        self.wire.flush()

    def _query(self, message: pg.Query) -> None:
        for statement in split(message.query_string) or (None,):
            portal = Portal(statement)
            self.session.add_portal("", portal)
            self._run(portal, 0, describe=True, simple=True)

    def _parse(self, message: pg.Parse) -> None:
        self.session.prepared.add(message.statement, message.query, message.param_types)
        self.wire.send(pg.ParseComplete())

    def _bind(self, message: pg.Bind) -> None:
        prepared, given = self.session.prepared.get(message.statement), message.param_values
        if len(given) != len(prepared.oids):
            raise Failure("08P01", f"The statement has {len(prepared.oids)} parameters, but got {len(given)}.")
        unclear = [not oid and parameters.needs_its_type(data) for oid, data in zip(prepared.oids, given, strict=True)]
        oids = describing.parameter_types(self.session, prepared, unclear)
        values = list(map(parameters.value_of, given, oids, _binary(message.param_formats, len(given))))
        values = unrounded(self.session, prepared.statement, values)
        self.session.add_portal(
            message.portal, Portal(prepared.statement, values, message.result_formats, prepared.columns)
        )
        self.wire.send(pg.BindComplete())

    def _describe(self, message: pg.Describe) -> None:
        if message.kind == "P":
            self._to_describe = message.name
            return
        prepared = self.session.prepared.get(message.name)
        prepared.oids = describing.parameter_types(self.session, prepared, [oid not in BY_OID for oid in prepared.oids])
        prepared.columns = describing.columns(
            self.session, prepared.statement, list(map(parameters.sample, prepared.oids))
        )
        self.wire.send(pg.ParameterDescription(prepared.oids), _description(prepared.columns, ()))

    def _execute(self, message: pg.Execute) -> None:
        self._run(self.session.portal(message.portal), message.max_rows, describe=False)

    def _close(self, message: pg.Close) -> None:
        if message.kind == "P":
            self.session.close_portal(message.name)
        else:
            self.session.prepared.discard(message.name)
        self.wire.send(pg.CloseComplete())

    def _run(self, portal: Portal, most: int, *, describe: bool, simple: bool = False) -> None:
        statement, source, most = portal.statement, portal, max(most, 0)
        if statement:
            self.session.check_not_failed(statement)
            if statement.verb == "fetch":
                source, count = commands.fetched(self.session, statement)
            elif not portal.started:
                portal.started = True
                self._start(portal, statement)
        if describe and (source.columns is not None or not simple):
            self.wire.send(_description(source.columns, portal.formats))
        if not statement:
            self.wire.send(pg.EmptyQueryResponse())
        elif source is not portal:
            self.wire.send(pg.CommandComplete(f"FETCH {self._send_rows(source, count, portal.formats)}"))
        elif portal.columns is None:
            self.wire.send(pg.CommandComplete(portal.tag or statement.tag(portal.changed_rows)))
        else:
            _check_as_described(portal)
            sent = self._send_rows(portal, most, portal.formats)
            self.wire.send(pg.PortalSuspended() if most and sent == most else pg.CommandComplete(statement.tag(sent)))
        self._deadline = None

    def _start(self, portal: Portal, statement: Statement) -> None:
        if statement.verb not in ENDS_TRANSACTION:
            self._start_clock()
        if statement.verb in commands.COMMANDS:
            portal.tag = commands.COMMANDS[statement.verb](self.session, statement)
        elif statement.verb == "declare":
            portal.tag = commands.declare(self.session, statement, portal.values)
        else:
            self.session.start(portal, statement)

    def _start_clock(self) -> None:
        self._deadline = time.monotonic() + self.session.settings.timeout_seconds

    def _send_rows(self, portal: Portal, most: int, formats: Sequence[int]) -> int:
        if self._deadline is None:
            self._start_clock()
        types = [wire_type(kind) for _, kind in portal.columns or ()]
        binary, sent = _binary(formats, len(types)), 0
        for batch in portal.take(most):
            if self._is_overdue():
                raise Failure("57014", "The statement was cancelled, or ran past statement_timeout.")
            self.wire.send(rows.joined(rows.data_rows(batch, types, binary, self.session.formatter)))
            sent += batch.num_rows
        return sent


def _binary(formats: Sequence[int], count: int) -> list[bool]:
    """No format means text, and one format is for all."""
    if len(formats) not in (0, 1, count) or not set(formats) <= {0, 1}:
        raise Failure("08P01", f"The formats {list(formats)[:10]} do not suit {count} values.")
    return [bool(code) for code in formats] if len(formats) == count else [any(formats)] * count


def _description(columns: Columns | None, formats: Sequence[int]) -> pg.PGMessage:
    if columns is None:
        return pg.NoData()
    fields = []
    for (name, kind), binary in zip(columns, _binary(formats, len(columns)), strict=True):
        wire = wire_type(kind)
        fields.append(pg.FieldDescription(name.replace("\0", ""), 0, 0, wire.oid, wire.size, wire.modifier, binary))
    return pg.RowDescription(fields)


def _check_as_described(portal: Portal) -> None:
    """Otherwise the client would misread the rows. Drivers know this message, and prepare the statement again."""
    if portal.described is not None:
        told, given = ([wire_type(kind).oid for _, kind in each or ()] for each in (portal.described, portal.columns))
        if len(told) != len(given) or (any(portal.formats) and told != given):
            raise Failure("0A000", "cached plan must not change result type")
