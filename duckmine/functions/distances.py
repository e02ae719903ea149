"""The options of every function that rests on a distance between rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from duckmine.database.sources import Column, Table
from duckmine.errors import Error
from duckmine.functions.declaration import TableFunction
from duckmine.functions.parameters import Choice, Number, Struct
from duckmine.functions.training import SCALES, Trainer
from duckmine.models.queries import TrainingPlan


class DistanceOptions(TableFunction):
    weights: Annotated[
        dict[str, float] | None,
        Struct(Number("What to multiply a column's differences by; 1 by default.", 0, 1_000_000), "{'age': 2}"),
    ] = None
    scale: Annotated[
        str,
        Choice(
            "How numbers are made comparable; 'auto' standardises, after a logarithm if a column is skewed.",
            *SCALES,
        ),
    ] = "auto"


class ByDistance(DistanceOptions, Trainer):
    def plan(self, table: Table, reserved: Sequence[Column] = ()) -> TrainingPlan:
        plan = super().plan(table, reserved)
        weights = {table.column("weights", name).name: weight for name, weight in (self.weights or {}).items()}
        for name in sorted(weights.keys() - {column.name for column in plan.inputs}):
            raise Error(f"weights names {name!r}, which is not learned from; take it out, or list it in features.")
        return replace(plan, options=plan.options | {"weights": weights or None})
