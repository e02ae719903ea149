"""Telling a model or a result by its columns."""

from collections.abc import Callable
from typing import Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from duckmine.calling import calls
from duckmine.calling.failures import refusals
from duckmine.database.interruptible import interruptibly
from duckmine.database.sources import scan
from duckmine.errors import Error, listing
from duckmine.model import load
from duckmine.report import baskets, classes, forecasts, learning, models, rules
from duckmine.report.page import Page

# For each function, the columns that its page needs.
_RESULTS: dict[str, tuple[str, Callable[[DuckDBPyRelation], Page]]] = {
    "rules": ("antecedent consequent rule count support confidence lift", rules.page),
    "cooccurrence": ("item_a item_b count lift", baskets.pairs_page),
    "itemsets": ("items length count", baskets.itemsets_page),
    "generalized_rules": ("any_of rule count", baskets.generalized_page),
    "choose_k": ("k within silhouette smallest_cluster", learning.choice_of_k_page),
    "cross_validate": ("fold metric value baseline", learning.folds_page),
    "forecast": ("time forecast lower upper method notes", forecasts.page),
    "confusion": ("actual predicted count", classes.confusion_page),
    "importance": ("feature importance", models.importance_page),
}


def page_of(subject: Any, source: Any, label: Any, con: DuckDBPyConnection | None) -> Page:
    if label is not None and source is None:
        raise Error(f"label is {label!r}, but its curves need rows; pass a source too, or leave label out.")
    con = calls.connection(con, source, subject)
    with refusals(), calls.named(subject, con) as name:
        if not isinstance(name, str):
            raise Error(f"subject is of type {type(subject).__name__}; pass a table's name, a query or a frame.")
        result = con.sql(f"FROM {scan(name)}")
        if "format_version" in result.columns:
            return interruptibly(lambda: models.page(load(name, con), source, label, con), con)
        return interruptibly(lambda: _result_page(result, source), con)


def _result_page(result: DuckDBPyRelation, source: Any) -> Page:
    for function, (columns, page) in _RESULTS.items():
        if set(columns.split()) <= set(result.columns):
            if source is not None:
                cure = "call forecast with history, such as 60, instead" if function == "forecast" else "leave it out"
                raise Error(f"source is for judging a model, but this is a result of {function}; {cure}.")
            result = result.materialize()
            return page(result) if len(result) else Page("Nothing to show", f"This result of {function} has no rows.")
    raise Error(
        f"There is no picture of a table with the columns {listing(map(repr, result.columns))}; "
        f"pass a model, or all the columns of a result of {listing(_RESULTS)}."
    )
