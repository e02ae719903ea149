"""What the functions that train share."""

from collections.abc import Sequence
from typing import Annotated, Any

from duckmine.database.sources import Column, Table
from duckmine.functions.declaration import DECLARED, Binding, TableFunction
from duckmine.functions.parameters import Choice, Kind, ListOf, Number, Source, Struct, Text, Whole
from duckmine.models import queries
from duckmine.models.queries import TrainingPlan

SCALES = ("auto", "range", "standard", "log", "rank", "none")


class _Cost(Kind):
    """A number, or a struct of them. SQL makes the structs of a list alike by filling in NULLs."""

    def check(self, name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {str(label): self.check(f"{name}.{label}", cost) for label, cost in value.items()}
        return None if value is None else Number("").check(name, value)


Costs = Annotated[
    dict[Any, Any] | None,
    Struct(
        _Cost("What errors cost, 1 by default: `{label: cost of missing it}` or `{actual: {predicted: cost}}`."),
        "{'fraud': 20}",
    ),
]


class HasSource(TableFunction):
    source: Annotated[Any, Source("The rows to learn from.")]


class HasTarget(HasSource):
    target: Annotated[str, Text("The column to predict.")]


class InputOptions(TableFunction):
    features: Annotated[
        Sequence[str] | None, ListOf(Text("The columns to learn from; by default every usable one."))
    ] = None
    ignore: Annotated[Sequence[str] | None, ListOf(Text("Columns not to learn from."))] = None
    categorical: Annotated[Sequence[str] | None, ListOf(Text("Columns of numbers that are codes, not amounts."))] = None
    keywords: Annotated[
        dict[str, Sequence[str]] | None,
        Struct(ListOf(Text("For each column of text, the words to count in it.")), "{'comment': ['late', 'refund']}"),
    ] = None
    seed: Annotated[int, Whole("Chooses among the random results.")] = 0


class TargetOptions(InputOptions):
    task: Annotated[str | None, Choice("By default, the target's type decides.", "classification", "regression")] = None


class Trainer(TableFunction):
    """A function whose result is a model. Its name is that of a method in `models.methods`."""

    returns = "the model, as one row"
    gives_model = True

    def plan(self, table: Table, reserved: Sequence[Column] = ()) -> TrainingPlan:
        # A source's text may hold secrets or a frame's passing name, so the model keeps only that there was one.
        options = {
            name: bool(value) or None if name in self.sources() else value for name, value in self.arguments().items()
        }
        del options["source"]
        plan = TrainingPlan.of(self.function_name, options, table, reserved)
        self.check_task(plan.task)
        return plan

    def check_task(self, task: str) -> None:
        """Refuse arguments that do not suit the task."""

    def query(self, binding: Binding) -> str:
        return queries.train(self.plan(binding.tables["source"]), binding.tables, binding.owner)


class Supervised(TargetOptions, HasTarget, Trainer):
    pass


def supervised_methods() -> dict[str, type[Supervised]]:
    return {name: function for name, function in DECLARED.items() if issubclass(function, Supervised)}


class Unsupervised(InputOptions, HasSource, Trainer):
    pass
