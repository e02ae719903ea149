"""How good a model's outputs are, beside those of a baseline that answers every row with the training prior."""

from typing import NamedTuple

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.models.fitted import Fitted

_LEAST_PROBABILITY = 1e-15


class Metric(NamedTuple):
    name: str
    value: float
    baseline: float


def evaluate(model: Fitted, outputs: Array, truth: Array) -> list[Metric]:
    """A metric that these rows cannot give, such as recall without a positive row, is NaN."""
    measure = _of_classes if model.schema.labels else _of_estimates
    with np.errstate(invalid="ignore", divide="ignore"):
        values, baselines = (
            measure(model, each, truth) for each in (outputs, np.broadcast_to(model.prior, outputs.shape))
        )
    return [Metric(name, float(value), float(baselines[name])) for name, value in values.items()]


def squared_error(outputs: Array, truth: Array) -> float:
    """Of estimates, or of probabilities if `truth` holds places of labels."""
    expected = truth[:, None] == np.arange(outputs.shape[1]) if truth.dtype.kind == "i" else truth[:, None]
    return float(np.square(outputs - expected).sum() / len(truth))


def _of_estimates(model: Fitted, outputs: Array, truth: Array) -> dict[str, float]:
    squared, variance = squared_error(outputs, truth), truth.var()
    return {
        "rmse": np.sqrt(squared),
        "mae": np.abs(outputs[:, 0] - truth).mean(),
        "r2": 1 - squared / variance if variance else np.nan,
    }


def _of_classes(model: Fitted, outputs: Array, truth: Array) -> dict[str, float]:
    """With more than two classes, the per-class metrics are plain averages over the classes present."""
    chosen, classes = model.decide(outputs), outputs.shape[1]
    # Labels that the model never saw share one more place, and are always wrong.
    actual = np.bincount(truth % (classes + 1), minlength=classes + 1)
    right, claimed = (np.bincount(each, minlength=classes + 1) for each in (chosen[chosen == truth], chosen))
    present = np.flatnonzero(actual)
    judged = present if model.positive is None else np.array([model.positive])
    rankings = [_ranking(outputs[:, label], truth == label) for label in judged if label < classes]
    roc_auc, lift = np.mean(rankings, axis=0) if rankings else (np.nan, np.nan)
    given = np.where(truth >= 0, outputs[np.arange(len(truth)), truth], 0)
    return {
        "accuracy": right.sum() / len(truth),
        "balanced_accuracy": (right / actual)[present].mean(),
        "precision": (right / np.maximum(claimed, 1))[judged].mean(),
        "recall": (right / actual)[judged].mean(),
        "roc_auc": roc_auc,
        "log_loss": -np.log(np.maximum(given, _LEAST_PROBABILITY)).mean() + 0.0,
        "top_decile_lift": lift,
    }


def _ranking(scores: Array, is_positive: Array) -> tuple[float, float]:
    """The area under the ROC curve, and the lift in the top tenth. Tied rows count as if shuffled."""
    levels, rows = np.unique(-scores, return_counts=True)
    taken = np.append(0, np.cumsum(rows))
    caught = np.append(0, np.searchsorted(np.sort(-scores[is_positive]), levels, "right")) / is_positive.sum()
    false_alarms = taken - caught * is_positive.sum()
    area = np.trapezoid(caught, false_alarms) / false_alarms[-1]
    return float(area), float(10 * np.interp(len(scores) / 10, taken, caught))
