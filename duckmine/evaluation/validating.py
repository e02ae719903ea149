"""The tasks that fit a method many times: `cross_validate` and `tune`."""

import itertools
import json
from typing import Any

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import to_doubles, to_struct
from duckmine.compute.workers import Workers
from duckmine.errors import Error
from duckmine.evaluation import folds, metrics
from duckmine.evaluation.judging import metric_columns
from duckmine.models.fitted import find_label, positive_place
from duckmine.models.training import Examples, Train, fit, table_row

_LOWER_IS_BETTER = ("log_loss", "rmse", "mae")
# Below this, whole fits run side by side. Above it they take turns, and memory holds one at a time.
_ROWS_FOR_TURNS = 100_000


class CrossValidate(Train):
    def trials(
        self, examples: Examples, settings: list[dict[str, Any]], workers: Workers
    ) -> list[list[list[metrics.Metric]]]:
        """The metrics of each fold, for each setting of the options."""
        positive = positive_place(examples.labels, np.bincount(examples.values)) if examples.labels else None
        splits = folds.splits(examples, self.options["folds"])
        outer, inner = (
            (workers, workers.alone()) if len(examples.cases) < _ROWS_FOR_TURNS else (workers.alone(), workers)
        )

        def trial(job: tuple[dict[str, Any], tuple[Any, Any]]) -> list[metrics.Metric]:
            options, (learned, tested) = job
            model = fit(self.options | {"options": options}, examples.subset(learned), inner, [])
            if positive is not None:
                # The same class in every fold, whichever is rarer there. One never seen has the place past the last.
                place = find_label(model.schema, examples.labels[positive])
                model.positive = len(model.schema.labels) if place is None else place
            test = examples.subset(tested)
            outputs = model.outputs_of_many(test.cases.matrix(model.schema.features, inner), inner)
            return metrics.evaluate(model, outputs, test.truth(model.schema))

        results = outer.map(trial, itertools.product(settings, splits), "cross-validating")
        return [results[first : first + len(splits)] for first in range(0, len(results), len(splits))]

    def compute(self, workers: Workers) -> pa.Array:
        [results] = self.trials(self.examples("source", []), [self.options["options"]], workers)
        numbers = [number for number, found in enumerate(results, 1) for _ in found]
        return to_struct(fold=to_doubles(numbers), **metric_columns([metric for found in results for metric in found]))


class Tune(CrossValidate):
    def compute(self, workers: Workers) -> pa.Array:
        plan, notes = self.options, self.options["notes"]
        examples, metric = self.examples("source", notes), plan["metric"]
        settings = [plan["options"] | point for point in plan["grid"]]
        means = []
        for results in self.trials(examples, settings, workers):
            values = [m.value for found in results for m in found if m.name == metric and not np.isnan(m.value)]
            if not values:
                raise Error(
                    f"metric is {metric!r}, which no fold has the rows to measure; choose another, or lower folds."
                )
            means.append(float(np.mean(values)))
        ranked = sorted(range(len(means)), key=means.__getitem__, reverse=metric not in _LOWER_IS_BETTER)
        notes.append(f"Tuned by mean {metric} over {plan['folds']} folds, best first; the best figure is optimistic:")
        notes += [f"  {means[place]:.4g} with {json.dumps(plan['grid'][place])}" for place in ranked]
        best = settings[ranked[0]]
        model = fit(plan | {"options": best}, examples, workers, notes, last_use=True)
        return table_row(model, best, len(examples.cases), notes)
