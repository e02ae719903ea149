"""Random forests: trees on bootstrap samples, each split chosen among a few random features."""

import threading

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import kernel
from duckmine.compute.maths import random_below
from duckmine.models.contract import Decide, Predictor, Training
from duckmine.models.trees.binning import bin_cases
from duckmine.models.trees.ensemble import Ensemble, assemble, mean_values
from duckmine.models.trees.grower import Grower
from duckmine.models.trees.layout import ROW_BITS, Tree
from duckmine.models.trees.targets import TargetCoding
from duckmine.models.trees.walking import leaves_of_bins

restore = Ensemble

_EXACT_ROWS = 2000
_BINS = 256
# The default leaf grows with the table by one with each so many rows, so that the model's size stays bounded.
_ROWS_PER_UNIT_LEAF = 15_000
_ROWS_BETWEEN_CHECKPOINTS = 1_000_000


def learn(training: Training) -> Predictor:
    options, count, classes = training.options, len(training.cases), training.classes
    features = training.schema.features
    binned = bin_cases(
        training.cases, features, count if count <= _EXACT_ROWS else _BINS, training.workers, training.last_use
    )
    coding = TargetCoding.of(training.target, classes)
    rows, origin = coding.rows(binned, training.target), coding.origin
    settings = coding.settings(options["max_depth"])._replace(
        min_leaf=float(options["min_leaf"] or (1 if classes else 3) + count // _ROWS_PER_UNIT_LEAF),
        features_per_split=options["max_features"]
        or max(1, int(len(features) ** 0.5) if classes else -(-len(features) // 3)),
    )
    seeds = training.random().integers(2**63, size=options["trees"])
    own, lock = threading.local(), threading.Lock()
    out_of_bag = np.zeros((count, 1 + (classes if classes > 2 else 1)))

    def grow(seed: int) -> tuple[Tree, Array]:
        if not hasattr(own, "grower"):
            own.grower = Grower(rows, settings, count, checkpoint=training.workers.checkpoint)
            own.room = np.empty(count, np.uint8), np.empty(count + 1, np.int64), np.empty(count + 1, np.int64)
        entries, left_out = _bootstrap(seed, *own.room)
        tree = own.grower.grow(entries, seed + 1)
        # Single precision halves the model, and makes sums of leaves exact in any order.
        values = mean_values(tree, classes).astype(np.float32).astype(np.float64)
        for voters in np.array_split(left_out, len(left_out) // _ROWS_BETWEEN_CHECKPOINTS + 1):
            training.workers.checkpoint()
            leaves = leaves_of_bins(tree, binned.by_row, voters)
            with lock:
                _add_votes(values, leaves, voters, out_of_bag)
        return tree, values

    trees, values = zip(*training.workers.map(grow, seeds.tolist(), "growing trees"), strict=True)
    state = {
        "link": "mean",
        "base": [origin] * values[0].shape[1],
        "facts": _out_of_bag_error(out_of_bag, origin, training),
    }
    return Ensemble(training.schema, assemble(trees, values, binned) | state)


def _out_of_bag_error(votes: Array, origin: float, training: Training) -> dict[str, float]:
    voted = votes[:, 0] > 0
    means, truth = votes[voted, 1:] / votes[voted, :1], training.target[voted]
    if len(truth) == 0:
        return {}
    if not training.classes:
        return {"out_of_bag_rmse": float(np.float32(np.sqrt(np.mean((means[:, 0] + origin - truth) ** 2))))}
    chosen = Decide()(np.column_stack([1 - means, means]) if training.classes == 2 else means)
    return {"out_of_bag_error": float(np.mean(chosen != truth))}


@kernel
def _bootstrap(seed: int, draws: Array, entries: Array, left_out: Array) -> tuple[Array, Array]:
    """The entries of as many rows as there are, drawn with replacement, and the rows never drawn."""
    state, count, draws[:] = np.full(1, seed, np.uint64), len(draws), 0
    for _ in range(count):
        draws[np.uint64(random_below(state, count))] += 1
    drawn = 0
    for row in range(count):
        entries[drawn], left_out[row - drawn] = (np.int64(draws[row]) << ROW_BITS) | row, row
        drawn += draws[row] > 0
    return entries[:drawn], left_out[: count - drawn]


@kernel
def _add_votes(values: Array, leaves: Array, rows: Array, votes: Array) -> None:
    for place in range(len(rows)):
        votes[rows[place], 0] += 1
        for output in range(values.shape[1]):
            votes[rows[place], 1 + output] += values[leaves[place], output]
