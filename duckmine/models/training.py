"""From gathered rows to a fitted model, and to the row of its table."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from duckmine.compute.allowance import DISK
from duckmine.compute.arrays import Array, starts, to_arrow, to_binary, to_lists, to_struct, to_text
from duckmine.compute.gathering import Gathering
from duckmine.compute.workers import Workers
from duckmine.errors import Error
from duckmine.features.cases import Cases, columns_of
from duckmine.features.inputs import Input
from duckmine.features.learning import learn_features
from duckmine.features.source import CaseSource
from duckmine.features.surveys import MOST_COUNTED
from duckmine.models import loading, methods, storage
from duckmine.models.contract import Schema, Training
from duckmine.models.fitted import Fitted, find_label, label_place

MAX_LABELS = 1000
_WORTH_KEEPING_BYTES = 1 << 20
MAX_WHOLE_NUMBER_LABELS = 20


@dataclass
class Examples:
    """Cases whose target is known."""

    cases: Cases
    values: Array
    """Numbers, or places among `labels`; empty if there is no target."""
    labels: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, cases: Cases, task: str, notes: list[str], parameter: str = "source") -> "Examples":
        labels, values, known = list[str](), np.zeros(0), np.ones(len(cases), bool)
        if len(cases) and task == "classification":
            labels, values = cases.codes("target", MOST_COUNTED)
            known = values >= 0
        elif len(cases) and task == "regression":
            known = np.isfinite(values := cases.numbers("target"))
        usable = int(np.count_nonzero(known))
        check_rows(usable, len(cases) - usable, len(labels), parameter, notes)
        return cls(cases, values, labels) if usable == len(cases) else cls(cases, values, labels).subset(known)

    def subset(self, selection: Array) -> "Examples":
        return Examples(self.cases.subset(selection), self.values[selection], self.labels)

    def truth(self, schema: Schema) -> Array:
        """The target in a model's terms. A label that the model never saw is -1."""
        if not self.labels:
            return self.values
        places = (find_label(schema, label) for label in self.labels)
        return np.array([-1 if place is None else place for place in places], np.int32)[self.values]


def fit(
    plan: dict[str, Any],
    examples: Examples,
    workers: Workers,
    notes: list[str],
    validation: Examples | None = None,
    last_use: bool = False,
) -> Fitted:
    """`plan` is what `TrainingPlan.as_options` gives."""
    target, labels = examples.values, list[str]()
    if examples.labels:
        labels = ordered_labels(plan, [examples.labels[place] for place in np.flatnonzero(np.bincount(target))])
        if labels != examples.labels:
            places = {label: place for place, label in enumerate(labels)}
            target = np.array([places.get(label, 0) for label in examples.labels], np.int32)[target]
    schema = learn_schema(plan, examples.cases, labels, workers, notes)
    costs = cost_matrix(schema, plan["options"], examples.labels)
    training = Training(plan["options"], schema, workers, notes, examples.cases, target, last_use=last_use)
    if validation:
        truth = validation.truth(schema)
        usable = truth >= 0 if labels else np.ones(len(truth), bool)
        if not usable.any():
            raise Error("validation has none of the labels that source has; pass rows of the same kind.")
        training.validation = validation.cases.subset(usable), truth[usable]
    predictor = methods.method(plan["method"]).learn(training)
    prior = np.bincount(target) / len(target) if labels else np.array([target.mean()] if len(target) else [])
    return Fitted(plan["method"], predictor, prior, costs)


def ordered_labels(plan: dict[str, Any], seen: list[str]) -> list[str]:
    _check_label_count(plan, len(seen))
    return sorted(sorted(seen), key=float) if plan["numeric_labels"] else sorted(seen)


def learn_schema(
    plan: dict[str, Any], cases: CaseSource, labels: list[str], workers: Workers, notes: list[str]
) -> Schema:
    inputs = [Input(*column) for column in plan["inputs"]]
    features = learn_features(cases, inputs, None if plan["task"] == "clustering" else labels, workers, notes)
    return Schema(plan["task"], features, plan["target"], labels)


def check_rows(usable: int, without_target: int, labels: int, parameter: str, notes: list[str]) -> None:
    if labels > MOST_COUNTED:
        raise Error(f"The target has over {MOST_COUNTED:,} different values; group them, or set task to 'regression'.")
    if not usable and without_target:
        raise Error(f"The target is NULL in every row of {parameter}; pass rows whose outcome is known.")
    if not usable:
        raise Error(f"{parameter} has no rows; pass a table that has some.")
    if without_target:
        notes.append(f"Left out {without_target:,} row(s) of {parameter} whose target is NULL.")


def _check_label_count(plan: dict[str, Any], count: int) -> None:
    if plan["numeric_labels"] and plan["options"]["task"] is None and count > MAX_WHOLE_NUMBER_LABELS:
        raise Error(
            f"target {plan['target']!r} holds {count:,} different whole numbers, which may be amounts or codes; "
            "set task to 'regression' or 'classification'."
        )
    if count > MAX_LABELS:
        raise Error(
            f"target {plan['target']!r} has {count:,} values, past the limit of {MAX_LABELS:,} classes; group them."
        )


def cost_matrix(schema: Schema, options: dict[str, Any], all_labels: list[str]) -> Array | None:
    if not (given := options.get("costs")):
        return None
    everything = Schema(schema.task, (), schema.target, all_labels)  # A fold may lack a label that the table has.
    costs = 1 - np.eye(len(schema.labels))
    for actual, cost in given.items():
        row = cost if isinstance(cost, dict) else dict.fromkeys(all_labels, cost)
        for predicted, amount in row.items():
            cell = [
                find_label(schema, all_labels[label_place(everything, "costs", name)]) for name in (actual, predicted)
            ]
            if None not in cell and amount is not None and (cell[0] != cell[1] or isinstance(cost, dict)):
                costs[cell[0], cell[1]] = amount
    return costs


def table_row(model: Fitted, options: dict[str, Any], rows: int, notes: list[str]) -> pa.Array:
    """The model as one row of `queries.MODEL_COLUMNS`."""
    schema, payload = model.schema, storage.dump(model)
    digest = loading.digest_of(payload)
    # Scoring usually follows, and a large model is slow to load. One with an array in a file would keep that file.
    if len(payload) > _WORTH_KEEPING_BYTES and not DISK.used:
        loading.keep(digest, model, len(payload))

    def text_list(words: list[str]) -> pa.Array:
        return to_lists(starts([len(words)]), to_text(words))

    return to_struct(
        method=to_text([model.method]),
        target=to_text([None if schema.task == "clustering" else schema.target]),
        task=to_text([schema.task]),
        summary=to_text([model.predictor.summary()]),
        rows=to_arrow(np.array([rows])),
        notes=to_text(["\n".join(notes)]),
        features=text_list(columns_of(schema.features)),
        options=to_text([json.dumps({name: value for name, value in options.items() if value is not None})]),
        labels=text_list(list(schema.labels)),
        format_version=to_arrow(np.array([storage.FORMAT_VERSION])),
        digest=to_text([digest]),
        payload=to_binary([payload]),
    )


class Train(Gathering):
    def examples(self, part: str, notes: list[str]) -> Examples:
        cases = Cases.gather(self.batches(part), self.options["options"]["seed"])
        return Examples.of(cases, self.options["task"], notes, part)

    def compute(self, workers: Workers) -> pa.Array:
        plan, notes = self.options, self.options["notes"]
        examples = self.examples("source", notes)
        validation = self.examples("validation", notes) if plan["options"].get("validation") else None
        model = fit(plan, examples, workers, notes, validation, last_use=True)
        return table_row(model, plan["options"], len(examples.cases), notes)
