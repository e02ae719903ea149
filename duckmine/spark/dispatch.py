"""Which functions are distributed, and with which options."""

import os
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, SparkSession

from duckmine.calling import calls
from duckmine.calling.failures import refusals
from duckmine.errors import Error
from duckmine.functions.declaration import Function
from duckmine.model import Model, load
from duckmine.spark import frames, models, partitions


class Distributed(NamedTuple):
    runner: str
    """Takes the checked call and its sources by name. Gives a DataFrame, or what the call gives on DuckDB."""
    options: str
    """The parameters that it honours. Any other is refused unless it has its default."""


_BASKETS = "source basket item quantity max_basket_size min_count max_results"
_FREQUENT = f"{_BASKETS} min_support max_length ignore_items"
_RULES = "min_confidence min_lift max_consequent antecedent_in consequent_in prune_redundant significance measures"
_INPUTS = "source features ignore categorical keywords seed"
_TREE = "target task algorithm criterion max_depth min_leaf prune group_values costs"

DISTRIBUTED = {
    "cooccurrence": Distributed("baskets:mine", _BASKETS),
    "itemsets": Distributed("baskets:mine", f"{_FREQUENT} kind"),
    "rules": Distributed("baskets:mine", f"{_FREQUENT} {_RULES}"),
    "kmeans": Distributed("training:train", f"{_INPUTS} weights scale k init restarts max_iterations tolerance"),
    "tree": Distributed("training:train", f"{_INPUTS} {_TREE}"),
    "score": Distributed("scoring:answer", "model source label"),
    "predict": Distributed("scoring:answer", "model row"),
    "probability": Distributed("scoring:answer", "model row label"),
    "explain": Distributed("scoring:answer", "model row"),
    "reasons": Distributed("scoring:answer", "model row n"),
    "distance": Distributed("scoring:answer", "model row"),
    "neighbors": Distributed("scoring:answer", "model row"),
    "confusion": Distributed("scoring:confusion", "model source"),
    "to_sql": Distributed("scoring:to_sql", "model source label dialect"),
}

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
        con = None
    if isinstance(sources.get("model"), DataFrame):
        sources["model"] = models.from_frame(sources["model"])
    if not any(isinstance(source, DataFrame) for source in sources.values()):
        return calls.run(function, {**arguments, **sources}, con)
    if name not in DISTRIBUTED:
        then = "; the model can then score a DataFrame" if function.gives_model else ""
        raise Error(f"{name} is not distributed, so it takes no Spark DataFrame; {_ON_ONE_MACHINE}{then}.")
    names = {each: partitions.ROWS for each in sources if not isinstance(arguments[each], str)}
    given: dict[str, Any] = {each: names.get(each) or calls.plain(value) for each, value in arguments.items()}
    call = function(**given)
    runner, options = DISTRIBUTED[name]
    for option, value in call.arguments().items():
        if option not in options.split() and value != call.parameters[option].default:
            raise Error(f"{name} does not distribute {option}; leave it out, or {_ON_ONE_MACHINE}.")
    if "model" in sources and not isinstance(sources["model"], Model):
        with calls.named(sources["model"], con := calls.connection(con, sources["model"])) as stored:
            sources["model"] = load(stored, con)
    with refusals(), frames.refusals():
        return resolve_name(f"duckmine.spark.{runner}")(call, **sources)
