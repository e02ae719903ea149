"""Running a task from inside one SQL statement: open it, feed it, wait for it, take its result.

DuckDB cannot interrupt a UDF. So the task computes on a thread of its own while the query polls it, and it
pauses as soon as the polls stop. DuckDB sets one run's polls aside only for those of another run of the query, so a
longer silence of them all means that the query has ended, and the run is freed.
"""

import json
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any
from weakref import WeakValueDictionary

from duckmine.compute.allowance import Allowance
from duckmine.compute.task import Task
from duckmine.compute.workers import Workers
from duckmine.database import custody
from duckmine.database.progress import Progress
from duckmine.database.text import identifier, literal, render, setting_bytes
from duckmine.database.udf import Batch, udf, whole
from duckmine.errors import Error

POLL_SECONDS = 0.1
PAUSE_AFTER_SECONDS = 0.5
# Counted, not timed, so that suspending the whole process is no silence.
_MISSED_POLLS = 15
# The rows of a result that one row of a call of `take` stands for. DuckDB holds a call's 2,048 outside its limit.
_SLICE_ROWS = 32

_TASKS: dict[str, str] = {}


@dataclass(frozen=True)
class TaskKind:
    """A task that SQL may run: its name there, its class (imported on first use) and its result columns."""

    name: str
    task_class: str
    columns: str

    def __post_init__(self) -> None:
        _TASKS[self.name] = self.task_class
        udf(f"take_{self.name}", f"STRUCT({self.columns})[]", arrow=True)(take)

    def query(self, owner: str, options: Mapping[str, Any], inputs: Mapping[str, str]) -> str:
        """A query for the task's result. Each of `inputs` is a query with one column, named `__dm_value`."""
        feeds = (render("run_feed", part=identifier(part), rows=rows) for part, rows in inputs.items())
        return render("run", task=self.name, owner=owner, options=literal(json.dumps(options)), feeds=" + ".join(feeds))


class _Query:
    """What the runs of one query share."""

    polls = 0


_queries: WeakValueDictionary[tuple[str, int], _Query] = WeakValueDictionary()
_opening = threading.Lock()


class _Run:
    def __init__(self, task: Task, query: _Query, threads: int, progress: Progress | None) -> None:
        self.result: Batch = None
        self.rows_taken, self.taking = 0, threading.Lock()
        self.failure: BaseException | None = None
        self.workers = Workers(threads, self._checkpoint, task.allowance.memory)
        self._task: Task | None = task
        self._thread: threading.Thread | None = None
        self._fed_rows = self._fed_bytes = 0
        self._query, self._progress = query, progress
        self._polled = time.monotonic()
        self._answered, self._watched = threading.Event(), False

    def feed(self, labelled: Batch) -> None:
        try:
            if task := self._task:
                task.feed(labelled.type.field(0).name, labelled.field(0))
                self._fed_bytes += labelled.get_total_buffer_size()
                self._fed_rows += len(labelled)
                if self._progress:
                    self._progress.show(self.activity)
        except Error as refusal:
            self.failure, self._task = Error(str(refusal)), None

    def poll(self, give_up: Callable[[], None]) -> bool:
        """Whether the task has ended, after a short wait for that. Calls `give_up` if no poll comes to see it end."""
        self._polled = time.monotonic()
        self._query.polls += 1
        if self._task:
            self._thread = threading.Thread(target=self._compute, args=[self._task], daemon=True)
            self._task = None  # So the input is freed with the thread, and not at the next garbage collection.
            self._thread.start()
        if self._thread:
            self._thread.join(POLL_SECONDS)
        if not (self._thread and self._thread.is_alive()):
            self._answered.set()
        elif not self._watched:
            self._watched = True
            threading.Thread(target=self._watch, args=[give_up], daemon=True).start()
        if self._progress:
            self._progress.show(self.activity)
        return self._answered.is_set()

    @property
    def activity(self) -> str:
        return f"reading, {self._fed_rows:,} row(s) so far" if self._task else self.workers.activity or "computing"

    def abandon(self) -> None:
        self.workers.stop[0], self._task, self.result = 1, None, None
        if self._progress:
            self._progress.clear()

    def _watch(self, give_up: Callable[[], None]) -> None:
        seen = missed = 0
        while not self._answered.wait(POLL_SECONDS):
            seen, missed = self._query.polls, missed + 1 if self._query.polls == seen else 1
            if missed > _MISSED_POLLS:
                return give_up()

    def _compute(self, task: Task) -> None:
        compute = partial(task.compute, self.workers)
        try:
            if task.most_bytes(self._fed_bytes) > task.allowance.memory:
                from duckmine.compute import spill

                compute = partial(spill.within, task.allowance, compute, self.abandon)
            result = compute()
            self._checkpoint()  # A kernel that was told to stop may have returned a part of its result.
            self.result = result
        except Error as refusal:
            self.failure = Error(str(refusal))  # Without the frames, which hold arrays.
        except BaseException as failure:
            self.failure = failure

    def _checkpoint(self) -> None:
        while not self.workers.stop[0]:
            if time.monotonic() - self._polled < PAUSE_AFTER_SECONDS:
                return
            time.sleep(POLL_SECONDS / 2)
        raise Error("The query was abandoned.")


def activity() -> str:
    """What the running tasks are doing."""
    return "; ".join(run.activity for run in custody.held() if isinstance(run, _Run))


@udf("open", "BIGINT")
def open_run(owner: dict[str, Any], kind: str, options: str, settings: dict[str, Any]) -> int:
    task = resolve_name(_TASKS[kind])(json.loads(options))
    task.allowance = Allowance(
        setting_bytes(settings["memory_limit"]) or 0,
        settings["temp_directory"],
        setting_bytes(settings["max_temp_directory_size"]),
        settings["temp_file_encryption"],
    )
    with _opening:
        query = _queries.setdefault((owner["connection"], owner["query"]), _Query())
    run = _Run(task, query, settings["threads"], Progress(rewrites=True) if settings["shows_progress"] else None)
    return custody.hold(owner, run, run.abandon)


@udf("feed", "BIGINT", arrow=True)
def feed(handles: Batch, labelled: Batch) -> Batch:
    """`labelled` is a struct of one field, named for the input."""
    from duckmine.compute.arrays import to_arrow, view

    numbers, batch = view(whole(handles), "int64"), whole(labelled)
    # In a correlated subquery DuckDB opens a run for each outer row, and mixes their rows in a batch.
    mixed = (numbers != numbers[0]).any()
    for handle in set(numbers.tolist()) if mixed else [int(numbers[0])]:
        run: _Run = custody.get(handle)
        rows = batch.take(to_arrow((numbers == handle).nonzero()[0])) if mixed else batch
        run.feed(rows)
    return handles


@udf("wait", "VARCHAR")
def wait(handle: int) -> str | None:
    """NULL while the task runs; then its refusal, or '' for none. DuckDB would wrap a raised one in noise."""
    run: _Run = custody.get(handle)
    if not run.poll(partial(custody.release, handle)):
        return None
    if run.failure is None:
        return ""
    custody.release(handle)
    if isinstance(run.failure, Error):
        return str(run.failure)
    raise run.failure


@udf("slices", "BIGINT")
def slices(handle: int) -> int:
    rows = len(custody.get(handle).result)
    if not rows:
        custody.release(handle)
    return -(-rows // _SLICE_ROWS)


def take(handles: Batch) -> Batch:
    """The next slice of its run's result, for each row."""
    import numpy as np
    import pyarrow as pa

    from duckmine.compute.arrays import starts, to_lists, view

    numbers, pieces, lengths = view(whole(handles), "int64"), [], []
    for same in np.split(numbers, np.flatnonzero(numbers[1:] != numbers[:-1]) + 1):
        run: _Run = custody.get(handle := int(same[0]))
        with run.taking:
            piece = run.result.slice(run.rows_taken, len(same) * _SLICE_ROWS)
            run.rows_taken += len(piece)
            if run.rows_taken == len(run.result):
                custody.release(handle)
        pieces.append(piece)
        lengths.append(np.minimum(_SLICE_ROWS, len(piece) - _SLICE_ROWS * np.arange(len(same))))
    return to_lists(starts(np.concatenate(lengths)), pieces[0] if len(pieces) == 1 else pa.concat_arrays(pieces))
