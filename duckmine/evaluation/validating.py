"""The tasks that fit a method many times: `cross_validate` and `tune`."""

import itertools
import json
from typing import Any

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, to_doubles, to_struct
from duckmine.compute.workers import Workers
from duckmine.errors import Error
from duckmine.evaluation import folds
from duckmine.evaluation.judging import metric_columns
from duckmine.models import metrics
from duckmine.models.fitted import Fitted, find_label, positive_place
from duckmine.models.training import Examples, Train, fit, table_row

_LOWER_IS_BETTER = ("log_loss", "rmse", "mae")
# Below this, whole fits run side by side. Above it they take turns, and memory holds one at a time.
_ROWS_FOR_TURNS = 100_000


def _measure(model: Fitted, test: Examples, workers: Workers) -> list[metrics.Metric]:
    outputs = model.outputs_of_many(test.cases.matrix(model.schema.features, workers), workers)
    return metrics.evaluate(model, outputs, test.truth(model.schema))


class CrossValidate(Train):
    def trials(
        self, examples: Examples, settings: list[dict[str, Any]], splits: list[tuple[Array, Array]], workers: Workers
    ) -> list[list[list[metrics.Metric]]]:
        """The metrics of each fold, for each setting of the options."""
        positive = positive_place(examples.labels, np.bincount(examples.values)) if examples.labels else None
        side_by_side = len(examples.cases) < _ROWS_FOR_TURNS
        outer, inner = (workers, workers.alone()) if side_by_side else (workers.alone(), workers)

        def trial(job: tuple[dict[str, Any], tuple[Any, Any]]) -> list[metrics.Metric]:
            options, (learned, tested) = job
            model = fit(self.options | {"options": options}, examples.subset(learned), inner, [])
            if positive is not None:
                # The same class in every fold, whichever is rarer there. One never seen has the place past the last.
                place = find_label(model.schema, examples.labels[positive])
                model.positive = len(model.schema.labels) if place is None else place
            return _measure(model, examples.subset(tested), inner)

        results = outer.map(trial, itertools.product(settings, splits), "cross-validating")
        return [results[first : first + len(splits)] for first in range(0, len(results), len(splits))]

    def compute(self, workers: Workers) -> pa.Array:
        examples = self.examples("source", [])
        splits = folds.splits(examples, self.options["folds"])
        [results] = self.trials(examples, [self.options["options"]], splits, workers)
        numbers = [number for number, found in enumerate(results, 1) for _ in found]
        return to_struct(fold=to_doubles(numbers), **metric_columns([metric for found in results for metric in found]))


class Tune(CrossValidate):
    def compute(self, workers: Workers) -> pa.Array:
        plan, notes = self.options, self.options["notes"]
        examples, metric, settings = self.examples("source", notes), plan["metric"], plan["settings"]
        if plan["split"]:
            fitted, chosen_on, reported = folds.three_parts(examples, plan["split"])
            splits = [(fitted, chosen_on)]
            how = f"{metric} on {chosen_on.sum():,} rows after fitting on {fitted.sum():,}"
        else:
            splits, how = folds.splits(examples, plan["folds"]), f"mean {metric} over {plan['folds']} folds"
        means = []
        for results in self.trials(examples, settings, splits, workers):
            values = [m.value for found in results for m in found if m.name == metric and not np.isnan(m.value)]
            if not values:
                cure = "change split" if plan["split"] else "lower folds"
                raise Error(f"metric is {metric!r}, which no fold has the rows to measure; choose another, or {cure}.")
            means.append(float(np.mean(values)))
        ranked = sorted(range(len(means)), key=means.__getitem__, reverse=metric not in _LOWER_IS_BETTER)
        notes.append(f"Tuned by {how}, best first; the best figure is optimistic:")
        notes += [f"  {means[place]:.4g} with {json.dumps(plan['grid'][place])}" for place in ranked]
        best = settings[ranked[0]]
        learned = examples.subset(~reported) if plan["split"] else examples
        model = fit(plan | {"options": best}, learned, workers, notes, last_use=not plan["split"])
        if plan["split"]:
            found = _measure(model, examples.subset(reported), workers)
            figures = ", ".join(f"{m.name} {m.value:.4g}" for m in found if not np.isnan(m.value))
            notes.append(f"On {reported.sum():,} rows that played no part in the choice or the model: {figures}.")
        return table_row(model, best, len(learned.cases), notes)
