"""Threads for kernels, which release the GIL."""

import array
import contextvars
import copy
import math
import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")


class Workers:
    """Runs pieces of work on up to `threads` threads.

    `checkpoint` is called before each piece. It may wait, or raise to end the work, which is how an
    interrupted query stops its kernels. A kernel too long for that polls `stop`, one int64 that turns 1 when the work
    is given up. `activity` is for a progress display. `memory` is the bytes that the work may keep in memory.
    """

    def __init__(
        self, threads: int = 1, checkpoint: Callable[[], None] = lambda: None, memory: float = math.inf
    ) -> None:
        self.threads, self.memory = threads, memory
        self.checkpoint = checkpoint
        self.stop = array.array("q", [0])
        self._activity = [""]

    @property
    def activity(self) -> str:
        return self._activity[0]

    @activity.setter
    def activity(self, doing: str) -> None:
        self._activity[0] = doing

    def alone(self) -> "Workers":
        """Workers for use inside a piece, when the other threads are busy with theirs."""
        one = copy.copy(self)
        one.threads = 1
        return one

    def sized_for(self, rows: int) -> "Workers":
        """These workers, or one of them if starting a thread would take longer than a pass over the rows."""
        return self if rows > 20_000 else self.alone()

    def slices(self, count: int, least: int = 16_384) -> list[slice]:
        """`range(count)` cut into one slice a thread, or fewer if they would be shorter than `least`."""
        parts = max(1, min(self.threads, count // least))
        return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]

    def together(self, work: Callable[[int], Result], size: int) -> list[Result]:
        """`work(0)` to `work(size - 1)`, all at once and with no pause, for pieces that wait for each other."""
        self.checkpoint()
        all_started = threading.Barrier(size)
        return Workers(size).map(lambda rank: (all_started.wait(), work(rank))[1], range(size))

    def map(self, work: Callable[[Piece], Result], pieces: Iterable[Piece], activity: str = "") -> list[Result]:
        waiting = list(enumerate(pieces))
        queue = iter(waiting)
        results: dict[int, Result] = {}
        failures: list[BaseException] = []

        def drain() -> None:
            try:
                for index, piece in queue:
                    if failures:
                        return
                    self.checkpoint()
                    if activity:
                        self.activity = f"{activity}, {len(results)} of {len(waiting)}"
                    results[index] = work(piece)
            except BaseException as failure:
                failures.append(failure)

        # Not ThreadPoolExecutor: the interpreter waits for its threads at exit, even after Ctrl-C.
        helpers = [
            threading.Thread(target=contextvars.copy_context().run, args=[drain], daemon=True)
            for _ in waiting[1 : self.threads]
        ]
        for helper in helpers:
            helper.start()
        drain()
        for helper in helpers:
            helper.join()
        if failures:
            del failures[1:]
            raise failures.pop()  # Kept, it would make a cycle that holds the arrays of every frame it passed.
        return [results[index] for index in range(len(waiting))]
