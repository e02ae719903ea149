"""Timing calls in a child process, so that one which runs too long, or crashes, costs only its own cell."""

import logging
import multiprocessing
import os
import signal
import statistics
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import duckdb
from breadth_fronts import FRONTS, NEW_PROCESS
from harness import SLOW_SECONDS, seconds

import duckmine
from duckmine.calling.failures import sentence

WARM_UP_ROWS = 1000
_COMPILING_SECONDS = 300
_MOST_RUNS, _ENOUGH_SECONDS = 5, 0.3


class Outcome(NamedTuple):
    kind: str
    """timed, capped, refused or failed."""
    seconds: float = 0.0
    message: str = ""


def warm_up_of(call):
    return call._replace(rows=min(call.rows, WARM_UP_ROWS))


class Timer:
    def __init__(self, front, database):
        self._front, self._database = front, database
        self._child = self._pipe = None

    def measure(self, call, cap):
        """The median of a few runs, without the first unless that is slow. A new process is timed once."""
        if self._front in NEW_PROCESS:
            return self.run(call, cap)
        self.warm_up(call)
        outcome, times = self.run(call, cap), []
        while outcome.kind == "timed" and outcome.seconds < SLOW_SECONDS:
            if len(times) == _MOST_RUNS or sum(times) > _ENOUGH_SECONDS:
                return Outcome("timed", statistics.median(times))
            outcome = self.run(call, cap)
            times.append(outcome.seconds)
        return outcome

    def warm_up(self, call):
        """Compiles the call's kernels, or loads them."""
        self.run(warm_up_of(call), _COMPILING_SECONDS)

    def run(self, call, cap):
        if self._child is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._child = context.Process(target=_serve, args=(self._front, self._database, theirs))
            self._child.start()
            theirs.close()
        try:
            self._pipe.send(call)
            self._pipe.recv()  # It is ready, and starts its clock.
            outcome = self._pipe.recv() if self._pipe.poll(cap) else Outcome("capped", cap)
        except (EOFError, ConnectionError):
            self._child.join()
            outcome = Outcome("failed", message=f"The process ended with status {self._child.exitcode}.")
        if outcome.kind in ("capped", "failed"):
            self.close()
        return outcome

    def close(self):
        if self._child is not None:
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.kill()
            self._child.join()
            self._child = None


def _serve(front, database, pipe):
    os.setsid()  # So that its server or shell command is stopped with it,
    os.environ["TMPDIR"] = str(Path(database).parent)  # and what they leave behind is removed.
    logging.disable(logging.WARNING)
    with FRONTS[front](database) as ready, suppress(EOFError):
        while True:
            job = ready(pipe.recv())
            pipe.send(None)
            try:
                outcome = Outcome("timed", seconds(job))
            except (duckmine.Error, duckdb.InvalidInputException) as refusal:
                message = sentence(refusal).removeprefix("duckmine: ")
                outcome = Outcome("failed" if "Python exception" in message else "refused", message=message)
            except Exception as error:
                outcome = Outcome("failed", message=repr(error))
            pipe.send(outcome)
