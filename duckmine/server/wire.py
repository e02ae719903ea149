"""A client's socket, as whole messages of bounded size."""

import select
import socket
import ssl
import struct
import time
from contextlib import suppress
from typing import Any, TypeVar

from pygwire.exceptions import PygwireError
from pygwire.messages import PGMessage

from duckmine.server import limits
from duckmine.server.failures import Fatal

Message = TypeVar("Message", bound=PGMessage)

_CHUNK_BYTES = 1 << 16


class Gone(Exception):
    """The client left, or stalled for too long."""


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self._socket = connection
        self._watched = connection.dup()  # For other threads: a TLS socket may be used by one only.
        self._received = bytearray()
        self._unsent = bytearray()
        self.deadline: float | None = time.monotonic() + limits.LOGIN_SECONDS
        """By when all reading must be done."""

    @property
    def encrypted(self) -> bool:
        return isinstance(self._socket, ssl.SSLSocket)

    def encrypt(self, context: ssl.SSLContext) -> None:
        if self._received:  # Someone in between could have put these bytes there.
            raise Fatal("08P01", "Unencrypted data followed the request for TLS.")
        self.send(b"S")
        self.flush()
        self._socket.settimeout(self._patience(idle=False))
        try:
            self._socket = context.wrap_socket(self._socket, server_side=True)
        except OSError as error:
            raise Gone from error

    def receive(self, most_bytes: int, *, tagged: bool = True) -> tuple[bytes, memoryview]:
        """A message's tag and its body. Only the first messages of a connection have no tag."""
        tag = self._read(1, idle=True) if tagged else b""
        length = int.from_bytes(self._read(4))
        if not 4 <= length <= most_bytes:
            raise Fatal("08P01", f"A message has {length:,} bytes, but it must have from 4 to {most_bytes:,}.")
        return tag, memoryview(self._read(length - 4))

    def send(self, *messages: PGMessage | bytes | memoryview) -> None:
        for message in messages:
            self._unsent += message.to_wire() if isinstance(message, PGMessage) else message
        if len(self._unsent) > _CHUNK_BYTES:
            self.flush()

    def flush(self) -> None:
        unsent, self._unsent = self._unsent, bytearray()
        try:
            self._socket.settimeout(limits.STALLED_SECONDS)
            self._socket.sendall(unsent)
        except OSError as error:
            raise Gone from error

    def has_hung_up(self) -> bool:
        if not hasattr(select, "POLLRDHUP"):  # Outside Linux, it shows when a result is sent.
            return False
        with suppress(ValueError, OSError):
            poll = select.poll()
            poll.register(self._watched, select.POLLRDHUP)
            return bool(poll.poll(0))
        return True

    def hang_up(self) -> None:
        """From any thread: makes the client's own thread find it gone."""
        with suppress(OSError):
            self._watched.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._watched.close()
        self._socket.close()

    def _read(self, count: int, idle: bool = False) -> bytes:
        while len(self._received) < count:
            try:
                self._socket.settimeout(self._patience(idle))
                chunk = self._socket.recv(_CHUNK_BYTES)
            except OSError as error:
                raise Gone from error
            if not chunk:
                raise Gone
            self._received += chunk
        wanted = bytes(self._received[:count])
        del self._received[:count]
        return wanted

    def _patience(self, idle: bool) -> float | None:
        if self.deadline is None:
            return None if idle else limits.STALLED_SECONDS
        if (left := self.deadline - time.monotonic()) <= 0:
            raise Gone
        return left


def decoded(kind: type[Message], body: memoryview) -> Message:
    decoder: Any = kind
    try:
        return decoder.decode(body)
    except (PygwireError, struct.error, ValueError, IndexError) as error:
        raise Fatal("08P01", f"A {kind.__name__} message is malformed, or is not UTF-8.") from error
