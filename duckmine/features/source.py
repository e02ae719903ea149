"""What may be asked of training rows wherever they lie: in memory, in a file or on other machines."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

import pyarrow as pa

from duckmine.compute.workers import Workers

if TYPE_CHECKING:
    from duckmine.features.cases import Cases

Sums = TypeVar("Sums")


class Batch(NamedTuple):
    inputs: pa.Array
    """Structs."""
    target: pa.Array | None


class CaseSource(Protocol):
    def __len__(self) -> int: ...

    def first(self, rows: int) -> "Cases":
        """The first cases, which are a random sample."""
        ...

    def fold(
        self,
        columns: Sequence[str],
        work: Callable[[Batch], Sums],
        merge: Callable[[Sums, Sums], Sums],
        workers: Workers,
    ) -> Sums:
        """One pass over some columns. How the rows fall into batches, and their order, is chance."""
        ...
