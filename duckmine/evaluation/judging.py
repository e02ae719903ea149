"""The tasks that judge a stored model on rows: `evaluate` and `importance`."""

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, to_doubles, to_struct, to_text
from duckmine.compute.workers import Workers
from duckmine.errors import Error, listing
from duckmine.features.cases import Cases, column_spans
from duckmine.models import metrics
from duckmine.models.explaining import by_column
from duckmine.models.inspecting import ModelTask
from duckmine.models.training import Examples

# Small tables are shuffled several times, to steady the figures.
_SHUFFLED_ROWS, _MOST_SHUFFLES = 20_000, 10


def metric_columns(found: list[metrics.Metric]) -> dict[str, pa.Array]:
    names, values, baselines = zip(*found, strict=True)
    return {"metric": to_text(names), "value": to_doubles(values), "baseline": to_doubles(baselines)}


class _Judging(ModelTask):
    def matrix_and_truth(self, workers: Workers) -> tuple[Array, Array]:
        schema, cases = self.model.schema, Cases.gather(self.batches("source"), seed=0)
        if len(cases) and schema.task == "regression":
            cases.roles["target"] = cases.roles["amount"]
        examples = Examples.of(cases, schema.task, [])
        truth = examples.truth(schema)
        if examples.labels and truth.max() < 0:
            raise Error(
                f"source's {schema.target!r} holds {listing(map(repr, examples.labels))}, but the model's labels are "
                f"{listing(map(repr, schema.labels))}; spell them the same."
            )
        return examples.cases.matrix(schema.features, workers), truth


class Evaluate(_Judging):
    def compute(self, workers: Workers) -> pa.Array:
        matrix, truth = self.matrix_and_truth(workers)
        if self.model.schema.task == "clustering":
            from duckmine.models.clusters.choosing import evaluate

            return to_struct(**metric_columns(evaluate(self.model, matrix, workers)))
        return to_struct(
            **metric_columns(metrics.evaluate(self.model, self.model.outputs_of_many(matrix, workers), truth))
        )


class Importance(_Judging):
    def compute(self, workers: Workers) -> pa.Array:
        columns, weights = by_column(self.model.schema.features, self.model.predictor.importances())
        weights = self._by_shuffling(workers) if self.options["shuffle"] else weights / (weights.sum() or 1)
        order = np.argsort(-weights, kind="stable")
        return to_struct(feature=to_text([columns[place] for place in order]), importance=to_doubles(weights[order]))

    def _by_shuffling(self, workers: Workers) -> Array:
        """How much the squared error rises when a column's values are dealt out to other rows."""
        model, (matrix, truth) = self.model, self.matrix_and_truth(workers)
        outputs = model.outputs_of_many(matrix, workers)
        truth = model.decide(outputs) if model.schema.task == "clustering" else truth
        rises, shuffles = [], min(_MOST_SHUFFLES, 1 + _SHUFFLED_ROWS // len(matrix))
        for span in column_spans(model.schema.features):
            original, errors = matrix[:, span].copy(), []
            for shift in range(1, shuffles + 1):
                matrix[:, span] = np.roll(original, shift, axis=0)  # The cases are in random order already.
                errors.append(metrics.squared_error(model.outputs_of_many(matrix, workers), truth))
            matrix[:, span] = original
            rises.append(np.mean(np.array(errors) - metrics.squared_error(outputs, truth)))
        return np.array(rises)
