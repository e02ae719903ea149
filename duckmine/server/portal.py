"""A statement with its values, and the rows of it that the client has yet to be sent."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from duckmine.database.udf import Batch
from duckmine.server import limits
from duckmine.server.engine import Columns, Stream
from duckmine.server.failures import Failure, as_failure
from duckmine.server.statements import Statement


@dataclass
class Portal:
    statement: Statement | None
    """None for an empty query."""
    values: Sequence[Any] = ()
    formats: Sequence[int] = ()
    described: Columns | None = None
    """What the client was told of the prepared statement's columns, and will read the rows by."""
    held: bool = False
    """A cursor WITH HOLD outlives its transaction."""

    started: bool = False
    columns: Columns | None = None
    tag: str | None = None
    changed_rows: int = 0
    _stream: Stream | None = None
    _batches: Iterator[Batch] = field(default_factory=lambda: iter(()))
    _unsent: deque[Batch] = field(default_factory=deque)
    _failure: Failure | None = None

    def read_from(self, stream: Stream) -> None:
        self._stream, self._batches, self.columns = stream, iter(stream), stream.columns

    def take(self, most: int) -> Iterator[Batch]:
        """The next rows: all of them, if `most` is 0."""
        left = most or float("inf")
        while left and (batch := self._unsent.popleft() if self._unsent else next(self._batches, None)) is not None:
            if batch.num_rows > left:
                self._unsent.appendleft(batch.slice(left))
                batch = batch.slice(0, left)
            left -= batch.num_rows
            yield batch
        if left and self._failure:
            raise self._failure

    @property
    def unsent_bytes(self) -> int:
        return sum(batch.nbytes for batch in self._unsent)

    def set_aside(self, room: int) -> None:
        """Free the cursor for another statement. What goes wrong is told when the client asks for those rows."""
        try:
            for batch in self._batches:
                self._unsent.append(batch)
                if (room := room - batch.nbytes) < 0:
                    megabytes = limits.SET_ASIDE_BYTES >> 20
                    raise Failure(
                        "54000", f"Over {megabytes} MB were unread when another statement ran; read them first."
                    )
        except Exception as error:
            self._failure = as_failure(error)
        self.stop()

    def stop(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream, self._batches = None, iter(())
