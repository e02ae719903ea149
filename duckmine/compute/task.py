"""The shape of work that a query hands to Python."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from duckmine.compute.workers import Workers

if TYPE_CHECKING:
    import pyarrow as pa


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
    """Keeps each input's batches as they come."""

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(options)
        self.batches: defaultdict[str, list[pa.Array]] = defaultdict(list)

    def feed(self, part: str, rows: "pa.Array") -> None:
        self.batches[part].append(rows)
