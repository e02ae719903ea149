"""Which functions are distributed, and with which options."""

import os
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, SparkSession

from duckmine.database import calls
from duckmine.errors import Error
from duckmine.functions.declaration import Function
from duckmine.spark import frames, partitions


class Distributed(NamedTuple):
    runner: str
    """Takes the checked call and its sources by name. Gives a DataFrame, or what the call gives on DuckDB."""
    options: str
    """The parameters that it honours. Any other is refused unless it has its default."""


DISTRIBUTED: dict[str, Distributed] = {}

_ON_ONE_MACHINE = (
    "call it on a sample, as in source.sample(0.01).toArrow(), or write the rows to Parquet and pass the files' name"
)


def run(function: type[Function], arguments: Mapping[str, Any], con: Any) -> Any:
    """A call that has a DataFrame among its sources, or a SparkSession as `con`."""
    name = function.function_name
    sources = {each: arguments[each] for each in function.sources() if arguments.get(each) is not None}
    if isinstance(con, SparkSession):
        named = {each: os.fspath(source) for each, source in sources.items() if isinstance(source, str | os.PathLike)}
        sources |= {each: frames.read(con, source) for each, source in named.items()}
    if name not in DISTRIBUTED:
        then = "; the model can then score a DataFrame" if function.gives_model else ""
        raise Error(f"{name} is not distributed, so it takes no Spark DataFrame; {_ON_ONE_MACHINE}{then}.")
    call = function(**{each: partitions.ROWS if each in sources else calls.plain(v) for each, v in arguments.items()})
    runner, options = DISTRIBUTED[name]
    for option, value in call.arguments().items():
        if option not in options.split() and value != call.parameters[option].default:
            raise Error(f"{name} does not distribute {option}; leave it out, or {_ON_ONE_MACHINE}.")
    for each in sources.keys() & {"source", "row"}:
        if not isinstance(sources[each], DataFrame):
            raise Error(f"{each} is no Spark DataFrame, but another argument is from Spark; pass {each} as one too.")
    with calls.refusals():
        return resolve_name(f"duckmine.spark.{runner}")(call, **sources)
