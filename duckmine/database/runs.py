"""Running a task from inside one SQL statement: open it, feed it, wait for it, take its result.

DuckDB cannot interrupt a UDF. So the task computes on a thread of its own while the query polls it, and it
pauses as soon as the polls stop.
"""

import json
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from duckmine.compute.task import Task
from duckmine.compute.workers import Workers
from duckmine.database import custody
from duckmine.database.text import identifier, literal, render
from duckmine.database.udf import Batch, udf, whole
from duckmine.errors import Error

POLL_SECONDS = 0.1
PAUSE_AFTER_SECONDS = 0.5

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


class _Run:
    def __init__(self, task: Task, threads: int) -> None:
        self.task = task
        self.result: Batch = None
        self.failure: BaseException | None = None
        self.workers: Workers | None = Workers(threads, self._checkpoint)
        self._thread = threading.Thread(target=self._compute, daemon=True)
        self._polled = time.monotonic()
        self._abandoned = False

    def poll(self) -> bool:
        """Whether the task has ended, after a short wait for that."""
        self._polled = time.monotonic()
        if self._thread.ident is None and not self.failure:
            self._thread.start()
        if self._thread.is_alive():
            self._thread.join(POLL_SECONDS)
        return not self._thread.is_alive()

    def abandon(self) -> None:
        self._abandoned = True

    def _compute(self) -> None:
        try:
            assert self.workers
            self.result = self.task.compute(self.workers)
        except BaseException as failure:
            self.failure = failure
        finally:
            # Frees the input now, not at the next garbage collection.
            del self.task
            self.workers = None

    def _checkpoint(self) -> None:
        while not self._abandoned:
            if time.monotonic() - self._polled < PAUSE_AFTER_SECONDS:
                return
            time.sleep(POLL_SECONDS / 2)
        raise Error("The query was abandoned.")


def activity() -> str:
    """What the running tasks are doing."""
    workers = (run.workers for run in custody.held() if isinstance(run, _Run))
    return "; ".join(each.activity for each in workers if each and each.activity)


@udf("open", "BIGINT")
def open_run(owner: dict[str, Any], task: str, options: str, threads: int) -> int:
    run = _Run(resolve_name(_TASKS[task])(json.loads(options)), threads)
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
        try:
            if not run.failure:
                run.task.feed(rows.type.field(0).name, rows.field(0))
        except Error as refusal:
            run.failure = refusal
    return handles


@udf("wait", "VARCHAR")
def wait(handle: int) -> str | None:
    """NULL while the task runs; then its refusal, or '' for none. DuckDB would wrap a raised one in noise."""
    run: _Run = custody.get(handle)
    if not run.poll():
        return None
    if run.failure is None:
        return ""
    custody.release(handle)
    if isinstance(run.failure, Error):
        return str(run.failure)
    raise run.failure


def take(handles: Batch) -> Batch:
    import pyarrow as pa

    from duckmine.compute.arrays import starts, to_lists

    results = [custody.get(handle).result for handle in handles.to_pylist()]
    for handle in handles.to_pylist():
        custody.release(handle)
    return to_lists(starts(list(map(len, results))), results[0] if len(results) == 1 else pa.concat_arrays(results))
