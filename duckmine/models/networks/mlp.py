"""Training a multilayer perceptron: the defaults, the epochs, when to stop, and what to do if it diverges."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.errors import Error
from duckmine.features.cases import dealing_order
from duckmine.features.feature import plain
from duckmine.models.contract import Decide, Predictor, Training
from duckmine.models.metrics import squared_error
from duckmine.models.networks.coding import learn_coding
from duckmine.models.networks.descent import Memory, Rule, descend
from duckmine.models.networks.layers import ACTIVATIONS, BIASES_AT, DEPTH, WIDTH, Layout
from duckmine.models.networks.network import Network, output_units, probabilities, scores_of

restore = Network

MOST_WEIGHTS = 50_000_000
_RATES = {"adam": 0.003, "sgd": 0.1}
# Smaller tables choose the number of epochs by cross-validation, and then learn from every row.
_HOLD_OUT_FROM, _FOLDS = 10_000, 5
_FEWEST_ROWS_TO_STOP_EARLY = 50
_PATIENCE_EPOCHS, _PATIENCE_STEPS = 8, 600
_PENALTY, _LARGEST_PENALTY = 1.5, 0.01
_BATCHES = 16
_RESTARTS = 4
# Weights this large, or an error this many times the untrained network's, have diverged.
_ABSURD = 1e4
# A squared error this many times that of always answering the mean is worth a warning.
_WORSE_THAN_MEAN = 4
_PRODUCTS_BETWEEN_PAUSES = 1_000_000_000
_IMPORTANCE_ROWS, _PROBED_ROWS = 1000, 256


class _Diverged(Exception):
    pass


def learn(training: Training) -> Predictor:
    problem = _Problem(training)
    sample = training.cases.first(_IMPORTANCE_ROWS).matrix(training.schema.features, training.workers)
    given = training.options["learning_rate"] or _RATES[training.options["optimizer"]]
    for rate in (given / 10**restart for restart in range(_RESTARTS + 1)):
        try:
            state = _train(problem, rate)
            break
        except _Diverged:
            continue
    else:
        raise Error(
            f"learning_rate is {plain(given)}, and training diverged even at {plain(rate, 3)}; "
            "lower it, or leave it and scale at their defaults."
        )
    if rate != given:
        training.notes.append(f"Training diverged at learning_rate {plain(given)}; it used {plain(rate, 3)} instead.")
    network = Network(training.schema, state)
    outputs = network.outputs(sample)
    if np.ptp(training.target) and (outputs == outputs[0]).all():
        training.notes.append("The network gives every row one answer; add hidden units, or try another seed.")
    if not problem.classes and np.ptp(truth := training.target[: len(sample)]):
        least = max(np.square(truth - problem.centre).mean(), problem.spread**2)
        if squared_error(outputs, truth) > _WORSE_THAN_MEAN * least:
            training.notes.append(
                "The network's estimates are far worse than the target's mean; raise epochs, or leave scale and "
                "learning_rate at their defaults."
            )
    importances = np.abs(network.contributions(sample, Decide()(outputs))).mean(axis=0)
    return Network(training.schema, state | {"importances": importances})


class _Problem:
    """What every network of one call shares. An estimate is learned in standard deviations from the mean."""

    def __init__(self, training: Training) -> None:
        options, cases, count = training.options, training.cases, len(training.cases)
        self.training, self.options, self.classes = training, options, training.classes
        self.coding = learn_coding(training.schema.features, cases, options["scale"], training.workers, training.notes)
        self.activation, self.units = ACTIVATIONS.index(options["activation"]), output_units(self.classes)
        self.layout = Layout(self.coding.numbers, self.coding.slots, [*options["hidden"], self.units])
        if self.layout.weight_count > MOST_WEIGHTS:
            raise Error(
                f"hidden is {options['hidden']}, which makes {self.layout.weight_count:,} weights, past the limit of "
                f"{MOST_WEIGHTS:,}; use smaller layers or fewer columns."
            )
        self.coded = self.coding.code_cases(cases, training.workers)
        self.means = self.coding.means(self.coded)
        with np.errstate(all="ignore"):
            centre, spread = (0, 1) if self.classes else (training.target.mean(), training.target.std())
        if not np.isfinite(spread):
            raise Error(f"target {training.schema.target!r} holds numbers too large to scale; divide them.")
        self.centre, self.spread = float(centre), float(spread)
        self.target = ((training.target - centre) / (spread or 1)).astype(np.float32)

        self.adam = options["optimizer"] == "adam"
        self.batch = min(count, options["batch_size"] or min(256, max(16, count // _BATCHES)))
        self.steps = -(-count // self.batch)
        self.l2 = options["l2"]
        if self.l2 is None:
            self.l2 = min(_LARGEST_PENALTY, _PENALTY / count) if self.adam else 0.0

    def scores(self, weights: Array, rows: Array) -> Array:
        scores = scores_of(self.layout, self.activation, weights, self.coded, rows, self.units)
        if not np.isfinite(scores).all():
            raise _Diverged
        return scores

    def error(self, weights: Array, rows: Array) -> float:
        """The mean squared error of the probabilities, or of the estimates in the target's units."""
        scores = self.scores(weights, rows)
        outputs = probabilities(scores, self.classes) if self.classes else scores * self.spread + self.centre
        return squared_error(outputs, self.training.target[rows])


class _Learner:
    """One network, learning from all the rows but some."""

    def __init__(self, problem: _Problem, rate: float, held_out: Array, stream: int) -> None:
        self._problem, self._rate, self._held_out = problem, rate, np.sort(held_out)
        self._rows = np.delete(np.arange(len(problem.target)), held_out)
        self._chance, self._memory = problem.training.random(stream), Memory.of(problem.layout)
        self.training_errors: list[float] = []
        self.held_out_errors: list[float] = []
        self.reached_tolerance = False
        self.weights = self._memory.averaged
        self.best_weights, self.best_epoch = self.weights, 0
        gain = 16 if problem.options["activation"] == "sigmoid" else 1  # Its slope at 0 is a quarter.
        for matrix in problem.layout.matrices(self._memory.weights):
            limit = np.sqrt(6 * gain / sum(matrix.shape))
            matrix[:] = self._chance.uniform(-limit, limit, matrix.shape)
        self._untrained = problem.scores(self._memory.weights, self._rows[:_PROBED_ROWS])
        self._absurd_error = _ABSURD * (1 + np.square(self._untrained).mean())

    def check_alive(self, weights: Array) -> None:
        """Steps that are too long can also push every unit to where it no longer responds to any row."""
        scores, before = self._problem.scores(weights, self._rows[:_PROBED_ROWS]), self._untrained
        if (scores == scores[0]).all() and (before != before[0]).any() and np.ptp(self._problem.target):
            raise _Diverged

    def advance_to(self, epochs: int) -> None:
        problem, tolerance = self._problem, self._problem.options["tolerance"]
        while len(self.training_errors) < epochs and not self.reached_tolerance:
            error = self._run_epoch()
            if tolerance is not None:
                error = problem.error(self.weights, self._rows)  # The running figure mixes the epoch's many weights.
                self.reached_tolerance = error <= tolerance
            self.training_errors.append(error)
            if len(self._held_out):
                errors = self.held_out_errors
                errors.append(problem.error(self.weights, self._held_out))
                if self.best_epoch == 0 or errors[-1] < errors[self.best_epoch - 1]:
                    self.best_weights, self.best_epoch = self.weights.copy(), len(errors)

    def _run_epoch(self) -> float:
        problem, options, done = self._problem, self._problem.options, len(self.training_errors)
        order, table = self._chance.permutation(self._rows), problem.layout.table
        # A fold takes as many steps an epoch as the whole table will, so that its best epoch carries over.
        batch = problem.batch if options["batch_size"] else -(-len(order) // problem.steps)
        steps = -(-len(order) // batch)
        rate, span = self._rate / (1 + options["decay"] * done), max(steps, 50) if problem.adam else 1
        rule = Rule(problem.adam, batch, rate, options["momentum"], problem.l2, float(span), done * steps)
        products = (table[:, DEPTH] * table[:, WIDTH]).sum() + 10 * table[-1, BIASES_AT] // batch + 1000
        total, stretch = 0.0, max(1, _PRODUCTS_BETWEEN_PAUSES // int(products))
        for first in range(0, len(order), stretch):
            problem.training.workers.checkpoint()
            total += descend(
                table,
                problem.activation,
                problem.classes > 0,
                problem.coded,
                problem.target,
                order,
                first,
                min(first + stretch, len(order)),
                self._memory,
                rule,
            )
        problem.training.workers.activity = f"training a network, epoch {done + 1}"
        if not (total / len(order) < self._absurd_error and np.abs(self._memory.weights).max() < _ABSURD):
            raise _Diverged
        # The one unit of two classes makes the same error on each.
        return total / len(order) * (2 if problem.classes == 2 else problem.spread**2)


def _train(problem: _Problem, rate: float) -> dict[str, Any]:
    """The state of a trained network."""
    training, options, count = problem.training, problem.options, len(problem.target)
    stops_early = options["early_stopping"] and count >= _FEWEST_ROWS_TO_STOP_EARLY
    most = options["epochs"] or (1000 if stops_early else max(100, 2000 // problem.steps))
    dealt = dealing_order(training.target, bool(problem.classes and stops_early))
    held_out_errors: Array = np.zeros(0)
    if stops_early and count >= _HOLD_OUT_FROM:
        learner = _Learner(problem, rate, dealt[9::10], 0)
        held_out_errors = _errors_until_stalled(problem, [learner], most)
        weights, epoch = learner.best_weights, learner.best_epoch
        if learner.reached_tolerance:
            weights, epoch = learner.weights, len(held_out_errors)
        training.notes.append("A tenth of the rows chose the epoch to keep, and was not learned from.")
    else:
        epoch = most
        if stops_early:
            trials = [_Learner(problem, rate, dealt[fold::_FOLDS], fold + 1) for fold in range(_FOLDS)]
            held_out_errors = _errors_until_stalled(problem, trials, most)
            epoch = most if any(trial.reached_tolerance for trial in trials) else int(held_out_errors.argmin()) + 1
        learner = _Learner(problem, rate, dealt[:0], 0)
        learner.advance_to(epoch)
        weights, epoch = learner.weights, len(learner.training_errors)
    learner.check_alive(weights)
    if options["tolerance"] is not None and not learner.reached_tolerance:
        training.notes.append(
            f"The training error, {plain(learner.training_errors[epoch - 1], 3)}, did not reach tolerance; "
            "raise epochs, turn early_stopping off, or lower l2."
        )
    if options["early_stopping"] and not stops_early:
        training.notes.append(f"Too few rows to hold some out, so training ran for {epoch:,} epochs.")
    matrices = [matrix.copy() for matrix in problem.layout.matrices(weights)]
    _settle_unseen(problem, matrices[0])
    return {
        "activation": options["activation"],
        "hidden": options["hidden"],
        "inputs": problem.coding.inputs,
        "centre": problem.centre,
        "spread": problem.spread,
        "epoch": epoch,
        "means": problem.means,
        "training_errors": np.array(learner.training_errors),
        "held_out_errors": held_out_errors,
        **{f"layer_{number}": matrix for number, matrix in enumerate(matrices, 1)},
    }


def _errors_until_stalled(problem: _Problem, learners: list[_Learner], most: int) -> Array:
    """The mean held-out error after each epoch, until it has not fallen for a while."""
    patience = max(_PATIENCE_EPOCHS, min(100, _PATIENCE_STEPS // problem.steps))
    done = best = 0
    while done < min(most, best + patience) and not any(learner.reached_tolerance for learner in learners):
        done = min(most, best + patience)
        problem.training.workers.map(partial(_Learner.advance_to, epochs=done), learners)
        errors = np.mean(list(zip(*(learner.held_out_errors for learner in learners), strict=False)), axis=1)
        best = int(np.flatnonzero(errors <= errors.min() * 1.002 + 1e-6 * errors[0])[0]) + 1
    return errors


def _settle_unseen(problem: _Problem, first_layer: Array) -> None:
    """Where training met no unknown category, its weights are still random. Make it the average category."""
    for begin, end in pairwise(problem.coding.first_slots):
        if problem.means[begin] == 0:
            first_layer[begin] = np.einsum("i,iu->u", problem.means[begin:end], first_layer[begin:end])
