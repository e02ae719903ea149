"""A model in Python's hands."""

import html
import json
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from duckmine.calling import calls
from duckmine.calling.failures import refusals
from duckmine.calling.storing import store_table
from duckmine.database.sources import scan
from duckmine.errors import Error, listing
from duckmine.functions import FUNCTIONS
from duckmine.models.scoring import check_model_columns
from duckmine.python import Relation, as_relation, as_row_values, as_value, is_spark, result_of
from duckmine.report import plot

if TYPE_CHECKING:
    from duckmine.report.page import Page

_SHOWN_PARTS = 15
_FACTS = ("method", "task", "summary", "rows", "notes", "features", "options", "digest")


class Model:
    """The one row of a model table, held apart from any connection.

    Each method is the function of that name, with this model as its first argument. A source given by name is
    looked up on `con`, or else on the connection that the model came from.
    """

    def __init__(self, row: DuckDBPyRelation) -> None:
        self._rows = calls.DetachedRows(row)
        self._con: Any = calls.connection(None, row)
        if self._rows.table.num_rows != 1:
            raise Error(f"model has {self._rows.table.num_rows:,} rows, but a model is one row; select just one.")
        facts = self._rows.table.drop_columns(["payload", "inputs", "outputs", "labels"]).to_pylist()[0]
        if lost := [name for name in _FACTS if facts.get(name) is None]:
            raise Error(f"This model is damaged: it lacks {listing(lost)}; restore it from a copy, or train it again.")
        self.method: str = facts["method"]
        self.target: str | None = facts.get("target")
        self.task: str = facts["task"]
        self.summary: str = facts["summary"]
        self.rows: int = facts["rows"]
        self.notes: str = facts["notes"]
        self.features: list[str] = facts["features"]
        self.options: dict[str, Any] = json.loads(facts["options"])
        self.digest: str = facts["digest"]

    def relation(self, con: Any = None) -> Any:
        """The model's row: a DuckDB relation or, on a Spark session, a DataFrame."""
        if is_spark(con or self._con):
            from duckmine.spark import models

            return models.to_frame(self, con or self._con)
        return self._rows.on(calls.connection(con or self._con))

    def save(self, name: str, con: Any = None, *, replace: bool = False) -> None:
        """Store it as the table `name`. An earlier model is replaced; any other table only with `replace`."""
        if is_spark(con or self._con):
            from duckmine.spark import models

            return models.save(self, name, con or self._con, replace=replace)
        con = calls.connection(con or self._con)
        store_table(self.relation(con), name, con, replace=replace, remedy="pass replace=True")

    def predict(self, rows: Any, *, con: DuckDBPyConnection | None = None) -> Any:
        """A NumPy array with an answer for each row of a source, or one answer for a dict."""
        return self._call("predict", con, as_row_values, row=rows)

    def probability(self, rows: Any, label: Any = None, *, con: DuckDBPyConnection | None = None) -> Any:
        return self._call("probability", con, as_row_values, row=rows, label=label)

    def explain(self, rows: Any, *, con: DuckDBPyConnection | None = None) -> Any:
        return self._call("explain", con, as_row_values, row=rows)

    def reasons(self, rows: Any, n: int = 3, *, con: DuckDBPyConnection | None = None) -> Any:
        return self._call("reasons", con, as_row_values, row=rows, n=n)

    def distance(self, rows: Any, *, con: DuckDBPyConnection | None = None) -> Any:
        return self._call("distance", con, as_row_values, row=rows)

    def neighbors(self, rows: Any, *, con: DuckDBPyConnection | None = None) -> Any:
        return self._call("neighbors", con, as_row_values, row=rows)

    def score(self, source: Any, label: Any = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        return self._call("score", con, source=source, label=label)

    def describe(self) -> DuckDBPyRelation:
        return self._call("describe", None)

    def importance(self, source: Any = None, *, con: DuckDBPyConnection | None = None) -> Relation:
        return cast(Relation, self._call("importance", con, source=source))

    def evaluate(self, source: Any, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        return self._call("evaluate", con, source=source)

    def confusion(self, source: Any, *, con: DuckDBPyConnection | None = None) -> Relation:
        return cast(Relation, self._call("confusion", con, source=source))

    def to_sql(
        self, source: str, label: Any = None, dialect: str = "duckdb", *, con: DuckDBPyConnection | None = None
    ) -> str:
        return str(self._call("to_sql", con, as_value, source=source, label=label, dialect=dialect))

    def plot(self, source: Any = None, label: Any = None, *, con: DuckDBPyConnection | None = None) -> "Page":
        return plot(self, source, label, con=con or (self._con if isinstance(source, str) else None))

    def _call(self, function: str, con: Any, convert: Callable[[Any], Any] = as_relation, **arguments: Any) -> Any:
        by_name = any(isinstance(arguments.get(name), str) for name in ("source", "row"))
        con = con or (self._con if by_name else None)
        return result_of(FUNCTIONS[function], {"model": self, **arguments}, con, convert)

    def title(self) -> str:
        of = f" of {self.target!r}" if self.target else ""
        return f"{self.method}{of}: {self.summary}, from {self.rows:,} rows and {len(self.features):,} columns"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_con": None}

    def __repr__(self) -> str:
        return "\n".join([f"<duckmine.Model {self.title()}>", *self.notes.splitlines()])

    def _repr_html_(self) -> str:
        def table(rows: DuckDBPyRelation) -> str:
            cells = [rows.columns, *rows.limit(_SHOWN_PARTS).fetchall()]
            lines = ("".join(f"<td style='text-align:left'>{_shown(cell)}</td>" for cell in row) for row in cells)
            more = f"<p>The first {_SHOWN_PARTS} of {len(rows):,}.</p>" if len(rows) > _SHOWN_PARTS else ""
            return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>{more}"

        notes = "".join(f"<li>{_shown(note)}</li>" for note in self.notes.splitlines())
        parts = self.describe().select("description, count, confidence, value")
        return f"<p><b>{_shown(self.title())}</b></p><ul>{notes}</ul>{table(self.importance())}{table(parts)}"


def _shown(value: Any) -> str:
    return "" if value is None else f"{value:.3g}" if isinstance(value, float) else html.escape(str(value))


def as_model(result: DuckDBPyRelation) -> Model:
    model = Model(result)
    if model.notes:
        logging.getLogger("duckmine").warning(model.notes)
    return model


def load(name: Any, con: Any = None) -> Model:
    """The model in a table, in a Parquet file, that a query gives, or in a Spark DataFrame."""
    if is_spark(name) or is_spark(con):
        from duckmine.spark import frames, models

        model = models.from_frame(name if is_spark(name) else frames.read(con, str(name)))
        model._con = name.sparkSession if is_spark(name) else con
        return model
    with refusals():
        return checked_model(calls.connection(con).sql(f"FROM {scan(str(name))}"))


def checked_model(row: DuckDBPyRelation) -> Model:
    check_model_columns(dict(zip(row.columns, map(str, row.types), strict=True)))
    model = Model(row)
    model.importance()  # Loads the payload, so that a damaged model is refused now.
    return model
