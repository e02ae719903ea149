"""The functions that judge a model or a method."""

import itertools
import math
from collections.abc import Sequence
from typing import Annotated, Any

from duckmine.database.sources import Column, Table
from duckmine.errors import Error, remedy
from duckmine.evaluation import queries
from duckmine.evaluation.queries import CLASS_METRICS, ESTIMATE_METRICS
from duckmine.functions.declaration import Binding, TableFunction
from duckmine.functions.parameters import Choice, Kind, ListOf, Number, Source, Struct, Text, Whole
from duckmine.functions.training import HasSource, Supervised, TargetOptions, Trainer, supervised_methods
from duckmine.functions.using import HasModel
from duckmine.models.queries import TrainingPlan

MOST_GRID_POINTS = 1000


class Importance(HasModel, TableFunction):
    """How much a model relies on each column.

    Without `source`, each column's share of what was learned in training. With it, how much the mean squared error
    (of the probabilities, for classes) rises on those rows when the column is shuffled.
    """

    function_name = "importance"
    returns = "`feature, importance`, highest first"
    example = "FROM duckmine.importance('churn')"

    source: Annotated[Any, Source("Rows with the target, best not those of training.")] = None

    def query(self, binding: Binding) -> str:
        return queries.importance(self.stored(binding))


class _OnLabelledRows(HasModel, TableFunction):
    source: Annotated[Any, Source("Rows with the target, best not those of training. A NULL target is skipped.")]


class Evaluate(_OnLabelledRows):
    """How well a model does on some rows, beside a baseline that knows only the training rows' average."""

    function_name = "evaluate"
    returns = "`metric, value, baseline`"
    example = "FROM duckmine.evaluate('churn', 'customers')"

    def query(self, binding: Binding) -> str:
        return queries.evaluate(self.stored(binding))


class Confusion(_OnLabelledRows):
    """How often each label is taken for each other."""

    function_name = "confusion"
    returns = "`actual, predicted, count`"
    example = "FROM duckmine.confusion('churn', 'customers')"

    def query(self, binding: Binding) -> str:
        return queries.confusion(self.stored(binding))


class _HasMethod(HasSource):
    method: Annotated[str, Text("The function that trains, such as 'tree'.")]
    target: Annotated[str, Text("The column to predict.")]


class _Folds(_HasMethod):
    folds: Annotated[int, Whole("How many times to train and test.", 2, 1000)] = 10
    options: Annotated[dict[str, Any] | None, Struct(Kind("The method's other arguments."), "{'max_depth': 3}")] = None
    group: Annotated[str | None, Text("A column, such as the customer, whose rows stay in one fold.")] = None
    time: Annotated[str | None, Text("A column of times: each fold is tested on rows later than it learned from.")] = (
        None
    )


class _Validating(TargetOptions, _Folds):
    def check(self) -> None:
        if self.group is not None and self.time is not None:
            raise Error("group and time are both given, but folds can follow only one; leave the other out.")
        self.trainer({})

    def trainer(self, point: dict[str, Any]) -> Trainer:
        methods = supervised_methods()
        if self.method.lower() not in methods:
            raise Error(f"method is {self.method!r}, which predicts no target; {remedy(self.method, methods)}")
        shared = {name: getattr(self, name) for name in Supervised.parameters}
        options = (self.options or {}) | point
        for name in options:
            if name in ("source", "target", "validation"):
                raise Error(f"options holds {name}, which the folds settle; take it out.")
        return methods[self.method.lower()](**shared | options)

    def plan_and_roles(self, table: Table) -> tuple[TrainingPlan, dict[str, Column]]:
        roles = {role: table.column(role, name) for role, name in (("group", self.group), ("time", self.time)) if name}
        return self.trainer({}).plan(table, list(roles.values())), roles


class CrossValidate(_Validating):
    """How well a method does on rows that it did not learn from.

    Folds keep the shares of the classes. A `group` or `time` column is not learned from unless `features` names it.
    """

    function_name = "cross_validate"
    returns = "`fold, metric, value, baseline`"
    example = (
        "SELECT metric, avg(value) FROM duckmine.cross_validate('customers', 'tree', 'churned', "
        "options := {max_depth: 4}) GROUP BY metric"
    )

    def query(self, binding: Binding) -> str:
        table = binding.tables["source"]
        plan, roles = self.plan_and_roles(table)
        return queries.cross_validate(plan, table, binding.owner, roles, self.folds)


class _HasGrid(_HasMethod):
    grid: Annotated[
        dict[str, Any], Struct(ListOf(Kind("For each argument, the values to try.")), "{'max_depth': [2, 4]}")
    ]


class Tune(_Validating, _HasGrid):
    """The best model of a grid of settings by cross-validation, trained again on all the rows.

    With `split`, each setting is fitted on one part and compared on a second. The best is trained again on those two,
    and its error is measured on a third, which played no part in the choice or in the model.
    """

    function_name = "tune"
    returns = "the model, whose notes rank the settings"
    example = "FROM duckmine.tune('customers', 'tree', 'churned', grid := {max_depth: [2, 4], min_leaf: [5, 20]})"
    gives_model = True

    folds: Annotated[int, Whole("How many times to train and test each setting.", 2, 1000)] = 5
    metric: Annotated[
        str | None, Choice("What to choose by: `roc_auc` or `rmse` by default.", *CLASS_METRICS, *ESTIMATE_METRICS)
    ] = None
    split: Annotated[
        Sequence[float] | None,
        ListOf(
            Number("In place of folds, the shares to fit, choose and report on: `[0.6, 0.2, 0.2]`.", 0, 1, above=True)
        ),
    ] = None

    def check(self) -> None:
        super().check()
        if self.split is not None and (len(self.split) != 3 or abs(sum(self.split) - 1) > 0.011):
            raise Error(
                f"split is {self.split}, but it must be three shares that add up to 1, such as [0.6, 0.2, 0.2]."
            )
        if self.split and self.folds != Tune.folds:
            raise Error(f"folds is {self.folds}, but split takes the place of folds; leave one of them out.")

    def query(self, binding: Binding) -> str:
        table = binding.tables["source"]
        plan, roles = self.plan_and_roles(table)
        size = math.prod(map(len, self.grid.values()))
        if not self.grid or not 1 <= size <= MOST_GRID_POINTS:
            raise Error(
                f"grid has {size * bool(self.grid):,} settings, but it must have from 1 to {MOST_GRID_POINTS:,}."
            )
        for name in self.grid.keys() & Supervised.parameters.keys():
            raise Error(f"grid holds {name}, which every setting must share; pass it to tune itself.")
        points, settings = [], []
        for values in itertools.product(*self.grid.values()):
            trainer = self.trainer(dict(zip(self.grid, values, strict=True)))
            points.append({name: getattr(trainer, name) for name in self.grid})
            # Planned anew, since one argument may settle another's default.
            settings.append(trainer.plan(table, list(roles.values())).options)
        suitable = CLASS_METRICS if plan.task == "classification" else ESTIMATE_METRICS
        metric = self.metric or ("roc_auc" if plan.task == "classification" else "rmse")
        if metric not in suitable:
            raise Error(f"metric is {metric!r}, but the task is {plan.task}; {remedy('', suitable)}")
        search = {"folds": self.folds, "split": self.split, "grid": points, "settings": settings, "metric": metric}
        return queries.tune(plan, table, binding.owner, roles, search)
