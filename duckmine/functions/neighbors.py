"""The functions that decide a row by its nearest neighbours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from duckmine.database.sources import Column, Table
from duckmine.errors import Error
from duckmine.functions.distances import ByDistance
from duckmine.functions.parameters import Choice, Flag, Text, Whole
from duckmine.functions.training import Supervised
from duckmine.functions.using import OnRow
from duckmine.models import scoring
from duckmine.models.queries import TrainingPlan


class Knn(ByDistance, Supervised):
    """Nearest neighbours: a row is decided by the most similar known cases, and can show them."""

    function_name = "knn"
    example = "CREATE TABLE similar_cases AS FROM duckmine.knn('customers', target := 'churned', id := 'id')"

    k: Annotated[int | None, Whole("How many neighbours decide; NULL to choose by leave-one-out.", 1, 10_000)] = None
    metric: Annotated[str, Choice("How the columns' differences add up.", "euclidean", "manhattan")] = "euclidean"
    vote: Annotated[
        str, Choice("Neighbours weigh the same, or in inverse proportion to distance.", "majority", "distance")
    ] = "majority"
    estimate: Annotated[
        str, Choice("For a number: the neighbours' mean, or a plane fitted through them.", "mean", "linear")
    ] = "mean"
    id: Annotated[str | None, Text("The column that names a case in `neighbors` and `explain`.")] = None
    condense: Annotated[bool, Flag("Keep only the cases needed to decide the others; k is then 1 by default.")] = False

    def plan(self, table: Table, reserved: Sequence[Column] = ()) -> TrainingPlan:
        if self.id is None:
            return super().plan(table, reserved)
        key = table.column("id", self.id)
        plan = super().plan(table, [*reserved, key])
        if key.name in (plan.target.name, *(column.name for column in plan.inputs)):
            raise Error(f"id names {key.name!r}, which is also the target or in features; name another column.")
        return replace(plan, key=key, options=plan.options | {"id": key.name})

    def check_task(self, task: str) -> None:
        if task == "regression" and self.condense:
            raise Error("condense is true, but it is for classes and the task is regression; leave it out.")
        if task == "classification" and self.estimate == "linear":
            raise Error("estimate is 'linear', but the task is classification; leave it out.")


class Neighbors(OnRow):
    """The known cases most like a row, without those that have the row's own id."""

    function_name = "neighbors"
    returns = "a list of `{id, label, distance}`, nearest first"
    example = "SELECT id, duckmine.neighbors('similar_cases', p) FROM prospects p"

    @classmethod
    def applied(cls, owner: str) -> str:
        return scoring.as_neighbors(super().applied(owner))
