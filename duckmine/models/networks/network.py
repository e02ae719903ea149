"""A trained perceptron: its answers, their reasons, and the same computation as SQL."""

from typing import Any

import numpy as np

from duckmine.compute.arrays import Array, aligned_zeros
from duckmine.compute.jit import lean_kernel
from duckmine.features.feature import plain
from duckmine.features.sql_steps import SqlSteps
from duckmine.models.contract import Decide, Part, Predictor, Schema
from duckmine.models.networks.coding import Coding
from duckmine.models.networks.layers import ACTIVATIONS, Coded, Layout, activate, fill_scores


def output_units(classes: int) -> int:
    """Two classes share one logistic unit."""
    return classes if classes > 2 else 1


def scores_of(layout: Layout, activation: int, weights: Array, coded: Coded, rows: Array, units: int) -> Array:
    scores = np.empty((len(rows), units))
    values = aligned_zeros(layout.value_count, weights.dtype)
    fill_scores(layout.table, activation, weights, coded, rows, values, scores)
    return scores


def probabilities(scores: Array, classes: int) -> Array:
    if classes == 2:
        second = 1 / (1 + np.exp(np.minimum(-scores, 300)))
        return np.concatenate([1 - second, second], axis=1)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


class Network(Predictor):
    """docs/networks.md lists what `state` holds."""

    def __init__(self, schema: Schema, state: dict[str, Any]) -> None:
        super().__init__(schema, state)
        self._coding, self._activation = (
            Coding(schema.features, state["inputs"]),
            ACTIVATIONS.index(state["activation"]),
        )
        self._units = [*state["hidden"], output_units(len(schema.labels))]
        stored = [state[f"layer_{number}"] for number in range(1, len(self._units) + 1)]
        heights = [len(self._coding.owners), *state["hidden"]]
        shapes = [(height + 1, units) for height, units in zip(heights, self._units, strict=True)]
        if (
            [matrix.shape for matrix in stored] != shapes
            or not all(matrix.size and np.isfinite(matrix).all() for matrix in stored)
            or state["means"].shape != (heights[0],)
        ):
            raise ValueError("its layers are not well formed")
        self._layout = Layout(self._coding.numbers, self._coding.slots, self._units)
        self._weights = self._layout.flat(stored, np.float64)
        self._matrices = self._layout.matrices(self._weights)

    def summary(self) -> str:
        sizes = "-".join(map(str, [len(self._coding.owners), *self._units]))
        held_out = self.state["held_out_errors"][self.state["epoch"] - 1 :][:1].tolist()
        error = "".join(f", held-out error {plain(each, 3)}" for each in held_out)
        return f"layers {sizes}, {self.state['epoch']:,} epochs{error}"

    def outputs(self, matrix: Array) -> Array:
        coded, rows = self._coding.code(matrix), np.arange(len(matrix))
        scores = scores_of(self._layout, self._activation, self._weights, coded, rows, self._units[-1])
        if self.schema.labels:
            return probabilities(scores, len(self.schema.labels))
        return scores * self.state["spread"] + self.state["centre"]

    def contributions(self, matrix: Array, chosen: Array) -> Array:
        """DeepLIFT's rescale rule. They add up to the row's score less that of the average input.

        A class's score is its log-odds against the other classes' average. `einsum` starts no BLAS threads.
        """
        coding, means, first = self._coding, self.state["means"], self._matrices[0]
        coded, dense = coding.code(matrix), coding.numbers
        sums = np.einsum("ri,iu->ru", coded.numbers, first[:dense]) + first[-1]
        for slots in coded.slots.T:
            sums += first[slots]
        sums = np.vstack([sums, np.einsum("i,iu->u", means, first[:-1]) + first[-1]])
        slopes = []
        for layer in self._matrices[1:]:
            outputs = sums.copy()
            _activate_all(outputs.ravel(), self._activation)
            run, rise = sums[:-1] - sums[-1], outputs[:-1] - outputs[-1]
            slopes.append(np.divide(rise, run, out=np.zeros_like(run), where=run != 0))
            sums = np.einsum("ri,iu->ru", outputs, layer[:-1]) + layer[-1]

        if (classes := len(self.schema.labels)) > 2:
            pull = ((chosen[:, None] == np.arange(classes)) * classes - 1) / (classes - 1)
        else:
            pull = 2.0 * chosen[:, None] - 1 if classes else np.full((len(matrix), 1), self.state["spread"])
        for layer, slope in zip(self._matrices[:0:-1], slopes[::-1], strict=True):
            pull = np.einsum("ru,iu->ri", pull, layer[:-1]) * slope

        result = np.zeros(matrix.shape)
        moves = np.einsum("ru,iu->ri", pull, first[:dense]) * (coded.numbers - means[:dense])
        for owner, move in zip(coding.owners[:dense], moves.T, strict=True):
            result[:, owner] += move
        for owner, slots in zip(coding.categorical, coded.slots.T, strict=True):
            own = coding.owners == owner
            average = np.einsum("i,iu->u", means[own], first[:-1][own])
            result[:, owner] = np.einsum("ru,ru->r", pull, first[slots] - average)
        return result

    def importances(self) -> Array:
        return np.asarray(self.state["importances"])

    def describe(self, decide: Decide) -> list[Part]:
        state, classes = self.state, len(self.schema.labels)
        columns = len({feature.column for feature in self.schema.features})
        parts = [Part("layer", 0, f"{len(self._coding.owners):,} inputs from {columns:,} column(s)", value=0)]
        kinds = [state["activation"]] * len(state["hidden"])
        kinds.append("linear output" if classes == 0 else "logistic output" if classes == 2 else "softmax output")
        for number, (units, kind, matrix) in enumerate(zip(self._units, kinds, self._matrices, strict=True), 1):
            parts.append(Part("layer", number, f"{units:,} {kind} unit(s), {matrix.size:,} weights", value=matrix.size))
        for kind, rows in (("training_error", "training"), ("held_out_error", "held-out")):
            for epoch, error in enumerate(state[f"{kind}s"].tolist(), 1):
                kept = " (kept)" if epoch == state["epoch"] else ""
                parts.append(Part(kind, epoch, f"mean squared error on {rows} rows, epoch {epoch}{kept}", value=error))
        return parts

    def sql(self, steps: SqlSteps) -> list[str]:
        values, slots = self._coding.sql(steps)
        bounds, number = self._coding.first_slots, steps.literal
        for layer, matrix in enumerate(self._matrices, 1):
            sums = []
            for weights in matrix.T:
                terms = [f"{number(weight)} * {value}" for weight, value in zip(weights, values, strict=False)]
                for column, begin, end in zip(slots, bounds, bounds[1:], strict=False):
                    branches = " ".join(f"WHEN {slot} THEN {number(weights[slot])}" for slot in range(begin, end))
                    terms.append(steps.double(f"CASE {column} {branches} END"))
                sums.append(steps.total([number(weights[-1]), *terms]))
            hidden = layer < len(self._matrices)
            values, slots = steps.add(self._activation_sql(each, steps) if hidden else each for each in sums), []
        if len(self.schema.labels) == 2:
            [second] = steps.add([f"1 / (1 + {steps.exp('-' + values[0])})"])
            return [f"1 - {second}", second]
        if self.schema.labels:
            return steps.softmax(values)
        return [f"{values[0]} * {number(self.state['spread'])} + {number(self.state['centre'])}"]

    def _activation_sql(self, total: str, steps: SqlSteps) -> str:
        return {
            "relu": steps.greatest([total, "0e0"]),
            "tanh": f"2 / (1 + {steps.exp('-2 * ' + total)}) - 1",
            "sigmoid": f"1 / (1 + {steps.exp('-' + total)})",
        }[self.state["activation"]]


@lean_kernel
def _activate_all(values: Array, activation: int) -> None:
    activate(values, activation)
