"""The queries of the functions that judge models."""

from typing import Any

from duckmine.database.runs import TaskKind
from duckmine.database.sources import Column, Table
from duckmine.database.text import render, struct_of
from duckmine.errors import Error
from duckmine.features.inputs import is_number_type
from duckmine.models.queries import MODEL_COLUMNS, StoredModel, TrainingPlan

CLASS_METRICS = ("accuracy", "balanced_accuracy", "precision", "recall", "roc_auc", "log_loss", "top_decile_lift")
ESTIMATE_METRICS = ("rmse", "mae", "r2")

_METRIC_COLUMNS = "metric VARCHAR, value DOUBLE, baseline DOUBLE"
_EVALUATE = TaskKind("evaluate", "duckmine.evaluation.judging:Evaluate", _METRIC_COLUMNS)
_IMPORTANCE = TaskKind("importance", "duckmine.evaluation.judging:Importance", "feature VARCHAR, importance DOUBLE")
_CROSS_VALIDATE = TaskKind(
    "cross_validate", "duckmine.evaluation.validating:CrossValidate", f"fold BIGINT, {_METRIC_COLUMNS}"
)
_TUNE = TaskKind("tune", "duckmine.evaluation.validating:Tune", MODEL_COLUMNS)


def evaluate(model: StoredModel) -> str:
    return model.run(_EVALUATE, {}, source=_labelled_rows(model))


def importance(model: StoredModel) -> str:
    feeds = {"source": _labelled_rows(model)} if model.source else {}
    return model.run(_IMPORTANCE, {"shuffle": bool(feeds)}, **feeds)


def confusion(model: StoredModel) -> str:
    if not model.is_supervised:
        raise Error("confusion is for classification, but this is clustering; use evaluate or describe.")
    return render(
        "model_confusion",
        actual=_target(model),
        predicted=model.prediction("__dm_cells.place"),
        handle=model.handle,
        inputs=model.inputs,
        scan=model.rows.scan,
    )


def _target(model: StoredModel) -> str:
    return f"__dm_row.{model.rows.column('The target', model.target).quoted}"


def _labelled_rows(model: StoredModel) -> str:
    """Whether the target is a label or an amount is not known yet, so a number is passed as both."""
    fields = {"inputs": model.inputs}
    if model.is_supervised:
        target = _target(model)
        fields["target"] = f"CAST({target} AS VARCHAR)"
        if model.label_type == "DOUBLE":
            fields["amount"] = f"CAST({target} AS DOUBLE)"
    return render("model_rows", fields=struct_of(fields), scan=model.rows.scan)


def cross_validate(plan: TrainingPlan, table: Table, owner: str, roles: dict[str, Column], folds: int) -> str:
    options = plan.as_options() | {"folds": folds}
    return _CROSS_VALIDATE.query(owner, options, {"source": _rows_with_roles(plan, table, roles)})


def tune(plan: TrainingPlan, table: Table, owner: str, roles: dict[str, Column], search: dict[str, Any]) -> str:
    run = _TUNE.query(owner, plan.as_options() | search, {"source": _rows_with_roles(plan, table, roles)})
    return plan.model_table(run)


def _rows_with_roles(plan: TrainingPlan, table: Table, roles: dict[str, Column]) -> str:
    values = {}
    if group := roles.get("group"):
        values["group"] = f"CAST(__dm_row.{group.quoted} AS VARCHAR)"
    if time := roles.get("time"):
        if is_number_type(time.type):
            values["time"] = f"CAST(__dm_row.{time.quoted} AS DOUBLE)"
        elif time.type.startswith(("DATE", "TIMESTAMP")) and not time.is_list:
            values["time"] = f"epoch(__dm_row.{time.quoted})"
        else:
            raise Error(f"time names {time.name!r}, which is {time.type}; cast it to a date, a timestamp or a number.")
    return plan.rows(table, **values)
