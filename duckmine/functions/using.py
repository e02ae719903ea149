"""The functions that apply and read a stored model."""

from typing import Annotated, Any

from duckmine.database.sources import exported_scan
from duckmine.database.text import at_least_one
from duckmine.functions.declaration import Binding, Function, RowFunction, TableFunction, ValueFunction
from duckmine.functions.parameters import Choice, Label, Row, Source, Whole
from duckmine.models import queries, scoring
from duckmine.models.queries import StoredModel


class HasModel(Function):
    model: Annotated[Any, Source("The table that holds the model.")]

    def stored(self, binding: Binding, label: str | None = None) -> StoredModel:
        return StoredModel(binding.tables, binding.owner, self.function_name, label)


class OnRow(HasModel, RowFunction):
    row: Annotated[Any, Row("A table's alias, or a struct. In Python and the shell, also a whole source.")]

    @classmethod
    def expression(cls, owner: str) -> str:
        return scoring.with_checks(cls.applied(owner))

    @classmethod
    def applied(cls, owner: str) -> str:
        return scoring.call(cls.function_name, owner)


class Predict(OnRow):
    """A model's answer for a row.

    It holds a subquery, so DuckDB refuses it in a lambda, in a generated column, and where the same SELECT list
    reuses its alias. Compute it in an inner query, or use `score`.
    """

    function_name = "predict"
    returns = "the label in the target's own type, the estimate, or the cluster number from 1"
    example = "SELECT id, duckmine.predict('churn', p) FROM prospects p"

    @classmethod
    def applied(cls, owner: str) -> str:
        return scoring.prediction(super().applied(owner), scoring.MODEL)


class Probability(OnRow):
    """How likely a label is for a row."""

    function_name = "probability"
    returns = "a number from 0 to 1"
    example = "SELECT id, duckmine.probability('churn', p, label := true) FROM prospects p"

    label: Annotated[Any, Label("NULL for the predicted label.")] = None

    @classmethod
    def applied(cls, owner: str) -> str:
        return scoring.call(cls.function_name, owner, 'CAST("label" AS VARCHAR)')


class Explain(OnRow):
    """Why a row gets its answer, in one sentence."""

    function_name = "explain"
    returns = "text"
    example = "SELECT id, duckmine.explain('churn', p) FROM prospects p"


class Reasons(OnRow):
    """The columns that weighed most in a row's answer, for it (positive) or against it."""

    function_name = "reasons"
    returns = "a list of `{feature, value, contribution}`, largest first"
    example = "SELECT id, unnest(duckmine.reasons('churn', p), recursive := true) FROM prospects p"

    n: Annotated[int, Whole("Most columns to list.", 1)] = 3

    @classmethod
    def applied(cls, owner: str) -> str:
        return scoring.call(cls.function_name, owner, at_least_one("n"))


class _Scoring(HasModel):
    source: Annotated[Any, Source("The rows to score.")]
    label: Annotated[Any, Label("Whose probability to give; of two classes, by default the true or rarer one.")] = None


class Score(_Scoring, TableFunction):
    """A table with a model's answers added."""

    function_name = "score"
    returns = "the source's columns, then `prediction, confidence, probability`; those without a meaning are NULL"
    example = "FROM duckmine.score('churn', 'prospects') ORDER BY probability DESC"

    def query(self, binding: Binding) -> str:
        return queries.score(self.stored(binding, self.label))


class ToSql(_Scoring, ValueFunction):
    """The text of a query that gives the result of `score` with no duckmine and no Python."""

    function_name = "to_sql"
    returns = "text"
    example = "SELECT duckmine.to_sql('churn', 'prospects', dialect := 'postgres')"

    dialect: Annotated[
        str, Choice("The database that will run the query.", "duckdb", "postgres", "postgresql", "sqlite", "spark")
    ] = "duckdb"

    def query(self, binding: Binding) -> str:
        dialect = self.dialect.replace("postgresql", "postgres")
        return queries.to_sql(self.stored(binding, self.label), dialect, exported_scan(self.source, dialect))


class Describe(HasModel, TableFunction):
    """A model as rows that a person can read."""

    function_name = "describe"
    returns = "`kind, number, description, prediction, count, confidence, value`"
    example = "FROM duckmine.describe('churn')"

    def query(self, binding: Binding) -> str:
        return queries.describe(self.stored(binding))
