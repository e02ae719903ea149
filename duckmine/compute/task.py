"""The shape of work that a query hands to Python."""

from typing import TYPE_CHECKING, Any

from duckmine.compute.allowance import Allowance
from duckmine.compute.workers import Workers

if TYPE_CHECKING:
    import pyarrow as pa


class Task:
    """Is fed rows in any order, from several threads, and then computes a result from them."""

    allowance = Allowance()
    """Set before the first rows come. While it computes, NumPy's arrays keep to this; see `spill`."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options

    def feed(self, part: str, rows: "pa.Array") -> None:
        """Take a batch of the input called `part`."""
        raise NotImplementedError

    def most_bytes(self, fed_bytes: int) -> int:
        """What its arrays are taken to stay within. While that fits the allowance, they need not be counted."""
        return 256 * fed_bytes

    def compute(self, workers: Workers) -> "pa.Array":
        """The rows of the result, as structs."""
        raise NotImplementedError
