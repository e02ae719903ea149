"""The queries of the table functions that train and use models."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from duckmine.database.runs import TaskKind
from duckmine.database.sources import Column, Table
from duckmine.database.text import identifier, literal, render, struct_fields, struct_of
from duckmine.errors import Error
from duckmine.features.inputs import FRACTIONAL, Input, choose_inputs, is_number_type, left_out
from duckmine.models import scoring

MODEL_COLUMNS = (
    "method VARCHAR, target VARCHAR, task VARCHAR, summary VARCHAR, rows BIGINT, notes VARCHAR, features VARCHAR[], "
    "options VARCHAR, labels VARCHAR[], format_version BIGINT, digest VARCHAR, payload BLOB"
)
_TRAIN = TaskKind("train", "duckmine.models.training:Train", MODEL_COLUMNS)
_DESCRIBE = TaskKind(
    "describe",
    "duckmine.models.inspecting:Describe",
    "kind VARCHAR, number BIGINT, description VARCHAR, prediction DOUBLE, rows BIGINT, confidence DOUBLE, value DOUBLE",
)
_TO_SQL = TaskKind("to_sql", "duckmine.models.inspecting:ToSql", "query VARCHAR")

SCORE_COLUMNS = ("prediction", "confidence", "probability")


@dataclass(frozen=True)
class TrainingPlan:
    """What the names and types of a source's columns settle of a training call."""

    method: str
    options: dict[str, Any]
    inputs: list[Input]
    notes: list[str]
    task: str
    target: Column
    key: Column | None = None
    """The column that names the cases, for a method that keeps them."""

    @classmethod
    def of(cls, method: str, options: dict[str, Any], table: Table, reserved: Sequence[Column] = ()) -> "TrainingPlan":
        """Without the option `target`, the task is clustering. `reserved` columns are no inputs by default."""
        task, target = "clustering", Column("cluster", "BIGINT")
        if "target" in options:
            target = table.column("target", options["target"])
            task, reserved = _task_of(target, options["task"]), [*reserved, target]
            if any(table.find(name) == target for name in options["features"] or ()):
                raise Error(f"features names the target, {target.name!r}; take it out.")
        inputs, notes = choose_inputs(
            table,
            features=options["features"],
            ignore=options["ignore"] or (),
            categorical=options["categorical"] or (),
            keywords=options["keywords"] or {},
            reserved=reserved,
        )
        for column in reserved:
            if column != target and options["features"] is None:
                notes.append(
                    left_out(column.name, "it sets the folds or names the rows; list it in features to use it")
                )
        return cls(method, options, inputs, notes, task, target)

    def as_options(self) -> dict[str, Any]:
        return {
            **vars(self),
            "key": None,
            "target": self.target.name,
            "numeric_labels": is_number_type(self.target.type),
        }

    def rows(self, table: Table, **roles: str) -> str:
        """The query that feeds a task the cases of `table`. `roles` are SQL over `__dm_row`."""

        def column(name: str) -> str:
            if found := table.find(name):
                return f"__dm_row.{found.quoted}"
            raise Error(f"{table.parameter} lacks source's column {name!r}; add it, or list it in ignore.")

        def cast(value: str, read_as: str) -> str:
            # Under another collation, rows that differ could share a hash, and so keep the order they came in.
            return f"CAST({value} AS {read_as})" + (' COLLATE "C"' if read_as == "VARCHAR" else "")

        inputs = struct_of({each.name: cast(column(each.name), each.type) for each in self.inputs})
        if self.task != "clustering":
            value = column(self.target.name)
            if self.task == "classification" and re.fullmatch("FLOAT|DOUBLE", self.target.type):
                value = f"nullif({value}, 'nan') + 0"  # Or -0 would be a label of its own.
            roles["target"] = cast(value, "DOUBLE" if self.task == "regression" else "VARCHAR")
        if self.key:
            roles["id"] = cast(column(self.key.name), "VARCHAR")
        return render("model_rows", fields=struct_of({"inputs": inputs, **roles}), scan=table.scan)

    def model_table(self, run: str) -> str:
        """The result of a task that gives MODEL_COLUMNS, with the columns whose types carry information."""
        label_type = "DOUBLE" if self.task == "regression" else self.target.type.partition(" COLLATE ")[0]
        label_type = (
            self.target.type if self.target.type.startswith("ENUM") else label_type.replace('"NULL"', "VARCHAR")
        )
        output = f"CAST(NULL AS {label_type})"
        inputs = {each.name: each.type for each in self.inputs}
        if self.key:
            inputs |= {
                self.key.name: "VARCHAR",
                scoring.ID_TYPE: re.sub(r"^VARCHAR .*|^.NULL.$", "VARCHAR", self.key.type),
            }
        elif "id" in self.options:
            inputs[scoring.ID_TYPE] = "VARCHAR"
        return render(
            "model_table",
            run=run,
            inputs=struct_of({name: f"CAST(NULL AS {input_type})" for name, input_type in inputs.items()}),
            outputs=output if self.task == "clustering" else struct_of({self.target.name: output}),
            label_type=label_type,
        )


def train(plan: TrainingPlan, tables: Mapping[str, Table], owner: str, **roles: str) -> str:
    feeds = {name: plan.rows(table, **roles) for name, table in tables.items()}
    return plan.model_table(_TRAIN.query(owner, plan.as_options(), feeds))


def _task_of(target: Column, task: str | None) -> str:
    if target.is_list or target.type.startswith(("STRUCT", "MAP", "UNION")):
        raise Error(f"target {target.name!r} is of type {target.type}; name a column of labels or numbers.")
    if task == "regression" and not (is_number_type(target.type) or target.type == "BOOLEAN"):
        raise Error(f"task is 'regression', but target {target.name!r} is of type {target.type}; cast it to a number.")
    return task or ("regression" if re.fullmatch(FRACTIONAL, target.type) else "classification")


class StoredModel:
    """A model table as a table function sees it while its call is bound."""

    def __init__(self, tables: Mapping[str, Table], owner: str, purpose: str, label: str | None = None) -> None:
        self.table, self.source, self.owner, self.label = tables["model"], tables.get("source"), owner, label
        types = {column.name: column.type for column in self.table.columns}
        scoring.check_model_columns(types)
        self.label_type, self.input_types = types["labels"].removesuffix("[]"), struct_fields(types["inputs"])
        self.is_supervised = types["outputs"].startswith("STRUCT(")
        self.target = next(iter(struct_fields(types["outputs"]))) if self.is_supervised else "cluster"
        row_type = None
        if self.source:
            row_type = _struct_type({column.name: column.type for column in self.source.columns})
            scoring.check_model_and_row(_struct_type(types), row_type)
        self.handle = scoring.handle(self.table.scan, owner, purpose, literal(row_type), literal(label))

    @property
    def rows(self) -> Table:
        assert self.source
        return self.source

    @property
    def inputs(self) -> str:
        """SQL for the inputs of `__dm_row`."""
        return scoring.as_inputs("__dm_row", self.table.scan)

    def run(self, task: TaskKind, options: Mapping[str, Any], **feeds: str) -> str:
        return task.query(self.owner, options, {"model": f"SELECT {self.handle} AS __dm_value", **feeds})

    def prediction(self, number: str) -> str:
        return scoring.prediction(number, self.table.scan)

    def check_score_columns(self) -> None:
        for name in SCORE_COLUMNS:
            if column := self.rows.find(name):
                raise Error(
                    f"source already has a column {column.name!r}, which the result adds; rename or exclude it."
                )


def _struct_type(fields: Mapping[str, str]) -> str:
    return f"STRUCT({', '.join(f'{identifier(name)} {field_type}' for name, field_type in fields.items())})"


def score(model: StoredModel) -> str:
    model.check_score_columns()
    return render(
        "model_score",
        handle=model.handle,
        inputs=model.inputs,
        label=literal(model.label),
        scan=model.rows.scan,
        prediction=model.prediction("__dm_scored.__dm_score.prediction"),
    )


def describe(model: StoredModel) -> str:
    return (
        f"SELECT d.kind, d.number, d.description, {model.prediction('d.prediction')} AS prediction, "
        f"d.rows AS count, d.confidence, d.value FROM ({model.run(_DESCRIBE, {})}) d"
    )


def to_sql(model: StoredModel, dialect: str, source: str) -> str:
    """`source` is how the exported query is to read the rows."""
    model.check_score_columns()
    for name, trained in model.input_types.items():
        column = model.rows.find(name)
        if column and trained.startswith("TIMESTAMP") and ("ZONE" in trained) != ("ZONE" in column.type):
            raise Error(f"{name!r} is {column.type} in source but {trained} in the model; cast it in a query.")
    options = {
        "dialect": dialect,
        "source": source,
        "columns": [(column.name, column.type) for column in model.rows.columns],
        "inputs": {name: (c.name, c.type) for name in model.input_types if (c := model.rows.find(name))},
        "label": model.label,
        "label_type": model.label_type,
        "bare_labels": is_number_type(model.label_type) or model.label_type == "BOOLEAN",
    }
    return model.run(_TO_SQL, options)
