"""Threads for kernels, which release the GIL."""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")


class Workers:
    """Runs pieces of work on up to `threads` threads.

    `checkpoint` is called before each piece. It may wait, or raise to end the work, which is how an
    interrupted query stops its kernels. `activity` is for a progress display.
    """

    def __init__(self, threads: int = 1, checkpoint: Callable[[], None] = lambda: None) -> None:
        self.threads = threads
        self.checkpoint = checkpoint
        self.activity = ""

    def alone(self) -> "Workers":
        """Workers for use inside a piece, when the other threads are busy with theirs."""
        return Workers(1, self.checkpoint)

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
        helpers = [threading.Thread(target=drain, daemon=True) for _ in waiting[1 : self.threads]]
        for helper in helpers:
            helper.start()
        drain()
        for helper in helpers:
            helper.join()
        if failures:
            raise failures[0]
        return [results[index] for index in range(len(waiting))]
