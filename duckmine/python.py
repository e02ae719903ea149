"""The Python function of each declaration."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from duckmine.calling.calls import run
from duckmine.errors import Error
from duckmine.functions.declaration import REQUIRED, Function
from duckmine.functions.manual import docstring
from duckmine.report import plot

if TYPE_CHECKING:
    from duckmine.report.page import Page

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Relation(DuckDBPyRelation):
    """A DuckDB relation that can also draw itself. Those derived from it are DuckDB's own; see `duckmine.plot`."""

    __slots__ = ()

    def plot(self) -> "Page":
        return plot(self)


def as_relation(result: DuckDBPyRelation) -> Relation:
    result.__class__ = Relation  # DuckDB's relations have no constructor.
    return cast(Relation, result)


def as_value(result: DuckDBPyRelation) -> Any:
    return result.fetchall()[0][0]


def as_row_values(result: DuckDBPyRelation) -> Any:
    """What a row function gave: one value for one row, or a NumPy array for a source."""
    if len(result.columns) == 1:
        return as_value(result)
    values = result.project(f"#{len(result.columns)} AS answer")
    if values.types[0].id in ("list", "enum"):
        import numpy as np

        return np.fromiter((row[0] for row in values.fetchall()), object)
    return values.fetchnumpy()["answer"]


def is_spark(value: Any) -> bool:
    """Whether it is a Spark DataFrame or session. Neither can exist before the user has imported pyspark."""
    spark = sys.modules.get("pyspark.sql")
    return spark is not None and isinstance(value, spark.DataFrame | spark.SparkSession)


def result_of(
    function: type[Function], arguments: Mapping[str, Any], con: Any, convert: Callable[[DuckDBPyRelation], Any]
) -> Any:
    """A call's result, through `convert` unless it is a Spark DataFrame."""
    if not any(map(is_spark, [con, *(arguments.get(name) for name in function.sources())])):
        return convert(run(function, arguments, con))
    from duckmine.spark import dispatch

    result = dispatch.run(function, arguments, con)
    return result if is_spark(result) else convert(result)


def python_function(
    declaration: Callable[Parameters, Function], convert: Callable[[DuckDBPyRelation], Result]
) -> Callable[Parameters, Result]:
    """A function with the declaration's signature and help, whose result goes through `convert`."""
    function = cast(type[Function], declaration)

    def call(*positional: Any, con: DuckDBPyConnection | None = None, **named: Any) -> Result:
        arguments = dict(zip(function.parameters, positional, strict=False))
        if len(arguments) < len(positional) or arguments.keys() & named.keys():
            raise Error(f"{function.function_name} got an argument twice, or one too many; pass them by name.")
        return cast(Result, result_of(function, arguments | named, con, convert))

    call.__name__ = call.__qualname__ = function.function_name
    call.__module__ = "duckmine"
    call.__doc__ = docstring(function)
    call.__signature__ = _signature(function)  # type: ignore[attr-defined]
    return cast(Callable[Parameters, Result], call)


def _signature(function: type[Function]) -> inspect.Signature:
    parameters = []
    kind: Any = inspect.Parameter.POSITIONAL_OR_KEYWORD
    optional_seen = False
    for p in function.parameters.values():
        if optional_seen and p.default is REQUIRED:
            kind = inspect.Parameter.KEYWORD_ONLY
        optional_seen |= p.default is not REQUIRED
        parameters.append(inspect.Parameter(p.name, kind, default=p.default, annotation=p.annotation))
    con = inspect.Parameter("con", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=DuckDBPyConnection | None)
    return inspect.Signature([*parameters, con])
