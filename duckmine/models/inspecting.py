"""The tasks that read a stored model: `describe` and `to_sql`."""

import re

import pyarrow as pa

from duckmine.compute.arrays import to_doubles, to_struct, to_text
from duckmine.compute.gathering import Gathering
from duckmine.compute.workers import Workers
from duckmine.database import custody
from duckmine.features.inputs import FRACTIONAL
from duckmine.features.sql_steps import SqlSteps
from duckmine.models.contract import Part
from duckmine.models.fitted import Fitted

# Those that Spark has, by the same name.
_SPARK_TYPES = rf"(TINY|SMALL|BIG)INT|INTEGER|{FRACTIONAL}|BOOLEAN|DATE"


class ModelTask(Gathering):
    """Its input `model` is the handle of a loaded model."""

    @property
    def model(self) -> Fitted:
        model: Fitted = custody.get(self.batches("model")[0][0].as_py())
        return model


class Describe(ModelTask):
    def compute(self, workers: Workers) -> pa.Array:
        model = self.model
        parts = model.predictor.describe(model.decide)
        columns = {name: [getattr(part, name) for part in parts] for name in Part._fields}
        return to_struct(
            **{k: to_text(v) if k in ("kind", "description") else to_doubles(v) for k, v in columns.items()}
        )


class ToSql(ModelTask):
    def compute(self, workers: Workers) -> pa.Array:
        model, options = self.model, self.options
        steps = SqlSteps(options["dialect"], model.schema.features, options["inputs"])
        outputs = steps.add(map(steps.double, model.predictor.sql(steps)))
        prediction, confidence, probability = outputs[0], steps.double("NULL"), steps.double("NULL")
        if model.schema.labels:
            [chosen] = steps.add([model.decide.sql(outputs, steps)])
            prediction, confidence = self._label(chosen, steps), _pick(chosen, outputs)
            if (wanted := model.scored_label(options["label"])) is not None:
                probability = outputs[wanted]
        select = [f"s.{steps.dialect.identifier(name)}" for name, _ in options["columns"]]
        select += [f"{prediction} AS prediction", f"{confidence} AS confidence", f"{probability} AS probability"]
        return to_struct(query=to_text([steps.query(options["source"], select)]))

    def _label(self, chosen: str, steps: SqlSteps) -> str:
        labels, options, literal = self.model.schema.labels, self.options, steps.dialect.literal
        typed_on_spark = options["dialect"] == "spark" and re.fullmatch(_SPARK_TYPES, options["label_type"])
        if options["dialect"] == "duckdb" or typed_on_spark:
            return f"CAST({_pick(chosen, list(map(literal, labels)))} AS {options['label_type']})"
        return _pick(chosen, [label if options["bare_labels"] else literal(label) for label in labels])


def _pick(place: str, choices: list[str]) -> str:
    return f"CASE {place} {' '.join(f'WHEN {number} THEN {choice}' for number, choice in enumerate(choices))} END"
