"""The shape of work that a query hands to Python."""

import threading
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from duckmine.compute.workers import Workers

if TYPE_CHECKING:
    import pyarrow as pa

_BATCHES_PER_BLOCK = 16


class Task:
    """Is fed rows in any order, from several threads, and then computes a result from them."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options

    def feed(self, part: str, rows: "pa.Array") -> None:
        """Take a batch of the input called `part`."""
        raise NotImplementedError

    def compute(self, workers: Workers) -> "pa.Array":
        """The rows of the result, as structs."""
        raise NotImplementedError


class Gathering(Task):
    """Keeps each input's batches.

    DuckDB's batch is freed only with its last column. So batches are joined into blocks whose columns can be freed
    one by one.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(options)
        self.batches: defaultdict[str, list[pa.Array]] = defaultdict(list)
        self._joined: defaultdict[str, int] = defaultdict(int)
        self._lock = threading.Lock()

    def feed(self, part: str, rows: "pa.Array") -> None:
        import pyarrow as pa

        with self._lock:
            batches = self.batches[part]
            batches.append(rows)
            small = batches[self._joined[part] :]
            if len(small) < _BATCHES_PER_BLOCK:
                return
            del batches[self._joined[part] :]
        block = pa.concat_arrays(small, pa.system_memory_pool())
        with self._lock:
            batches.insert(0, block)
            self._joined[part] += 1
