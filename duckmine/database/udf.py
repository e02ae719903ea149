"""The Python functions that SQL can call.

They are module-level functions on purpose: DuckDB frees a closure with the connection that registered it,
and the next call from another connection then crashes the process.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

# An Arrow array. DuckDB evaluates the annotations of a UDF, and pyarrow is imported only when first needed.
Batch: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Udf:
    function: Callable[..., Any]
    returns: str
    arrow: bool
    """Takes and gives Arrow arrays, a batch at a time."""
    volatile: bool
    """Keeps DuckDB from running it at bind time, or twice when a filter reads its result."""


UDFS: dict[str, Udf] = {}


def udf(name: str, returns: str, *, arrow: bool = False, volatile: bool = True) -> Callable[[Function], Function]:
    """Make a function callable from SQL as `__duckmine_<name>`."""

    def declare(function: Function) -> Function:
        UDFS[f"__duckmine_{name}"] = Udf(function, returns, arrow, volatile)
        return function

    return declare


def whole(column: Batch) -> Batch:
    """A UDF's argument as one array."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
