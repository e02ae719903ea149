"""Accepting connections, a thread for each, within limits."""

import itertools
import secrets
import socket
import threading
import time
from contextlib import closing, suppress

from pygwire import messages as pg

from duckmine.server import limits
from duckmine.server.conversation import Conversation
from duckmine.server.database import Database
from duckmine.server.failures import Fatal, as_failure
from duckmine.server.login import Gate
from duckmine.server.session import Session
from duckmine.server.wire import Gone, Wire

_WATCH_SECONDS = 0.05
_FAREWELL_SECONDS = 5


class Listener:
    def __init__(self, database: Database, gate: Gate, max_connections: int) -> None:
        self._database, self._gate = database, gate
        self._places = threading.Semaphore(max_connections)
        self._numbers = itertools.count(1)
        self._logging_in: dict[Wire, None] = {}
        self._conversations: dict[tuple[int, bytes], Conversation] = {}

    def serve(self, listening: socket.socket) -> None:
        """Until KeyboardInterrupt."""
        listening.settimeout(_WATCH_SECONDS)
        try:
            while True:
                self._accept(listening)
                self._watch()
        finally:
            for wire in [*self._logging_in, *(each.wire for each in list(self._conversations.values()))]:
                wire.hang_up()
            deadline = time.monotonic() + _FAREWELL_SECONDS
            while self._conversations and time.monotonic() < deadline:
                for conversation in list(self._conversations.values()):
                    conversation.cancel()
                time.sleep(_WATCH_SECONDS)

    def _watch(self) -> None:
        for conversation in list(self._conversations.values()):
            conversation.watch()

    def _accept(self, listening: socket.socket) -> None:
        try:
            wire = Wire(listening.accept()[0])
            # The oldest makes way, so that connections which never log in cannot shut out one that does.
            for oldest in list(self._logging_in)[: 1 - limits.LOGINS_AT_ONCE]:
                self._logging_in.pop(oldest, None)
                oldest.hang_up()
            self._logging_in[wire] = None
            threading.Thread(target=self._attend, args=(wire,), daemon=True).start()
        except TimeoutError:
            pass
        except (OSError, RuntimeError):  # Out of descriptors or threads for now.
            time.sleep(_WATCH_SECONDS)

    def _attend(self, wire: Wire) -> None:
        try:
            request = self._gate.admit(wire)
            self._logging_in.pop(wire, None)
            if not isinstance(request, pg.CancelRequest):
                self._converse(wire, request)
            elif conversation := self._conversations.get((request.process_id, request.secret_key)):
                conversation.cancel()
        except Gone:
            pass
        except Exception as error:
            with suppress(Gone):
                wire.send(as_failure(error).response("FATAL"))
                wire.flush()
        finally:
            self._logging_in.pop(wire, None)
            wire.close()

    def _converse(self, wire: Wire, parameters: dict[str, str]) -> None:
        if not self._places.acquire(blocking=False):
            raise Fatal("53300", "The server has as many clients as --max-connections allows; try again later.")
        wire.deadline = None
        key = next(self._numbers), secrets.token_bytes(4)
        try:
            with closing(Session(self._database, parameters["user"])) as session:
                session.settings.start_with(parameters)
                self._conversations[key] = Conversation(wire, session)
                wire.send(pg.BackendKeyData(*key))
                self._conversations[key].run()
        finally:
            self._conversations.pop(key, None)
            self._places.release()
