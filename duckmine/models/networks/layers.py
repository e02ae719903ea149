"""How a network lies in flat arrays, and its forward pass: in single precision to train, in double to score."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from duckmine.compute.arrays import Array, aligned_zeros
from duckmine.compute.jit import lean_kernel, routine
from duckmine.compute.maths import rough_exp
from duckmine.models.networks.products import multiply, padded

ACTIVATIONS = ("relu", "tanh", "sigmoid")
RELU, TANH, SIGMOID = range(3)

# Rows go through the layers this many at a time, so that their values stay in the fastest cache.
CHUNK = 64

# The columns of `Layout.table`. A layer's matrix has rows of WIDTH: one for each of its DEPTH dense inputs, then in the
# first layer one for each category, and last the biases. A chunk's values are rows of STRIDE in, and of WIDTH out.
DEPTH, UNITS, WIDTH, WEIGHTS_AT, BIASES_AT, STRIDE, INPUTS_AT, OUTPUTS_AT = range(8)


class Coded(NamedTuple):
    """Rows as the first layer reads them. A category is the number of a row of weights, not a one-hot vector."""

    numbers: Array
    slots: Array


class Layout:
    def __init__(self, numbers: int, slots: int, units: Sequence[int]) -> None:
        rows, depth, stride, height = [], numbers, padded(numbers), numbers + slots
        self.weight_count = inputs_at = 0
        for count in units:
            width, outputs_at = padded(count), inputs_at + CHUNK * stride
            biases_at = self.weight_count + height * width
            rows.append((depth, count, width, self.weight_count, biases_at, stride, inputs_at, outputs_at))
            depth, height, stride, inputs_at, self.weight_count = count, count, width, outputs_at, biases_at + width
        self.table = np.array(rows, np.int64)
        self.value_count = inputs_at + CHUNK * stride

    def matrices(self, weights: Array) -> list[Array]:
        """A view of each layer's weights, without the padding. Its last row holds the biases."""
        return [
            weights[layer[WEIGHTS_AT] : layer[BIASES_AT] + layer[WIDTH]].reshape(-1, layer[WIDTH])[:, : layer[UNITS]]
            for layer in self.table
        ]

    def flat(self, matrices: Sequence[Array], dtype: Any) -> Array:
        weights = aligned_zeros(self.weight_count, dtype)
        for place, matrix in zip(self.matrices(weights), matrices, strict=True):
            place[:] = matrix
        return weights


@routine
def activate(values: Array, activation: int) -> None:
    if activation == RELU:
        for at in range(len(values)):
            values[at] = values[at] if values[at] > 0 else np.float32(0)
        return
    gain = 2.0 if activation == TANH else 1.0  # tanh(x) = 2 sigmoid(2x) - 1
    for at in range(len(values)):
        power = min(max(-gain * values[at], -40.0), 40.0)
        values[at] = gain / (1 + (rough_exp(power) if values.itemsize == 4 else np.exp(power))) - (gain - 1)


@routine
def add_to(totals: Array, addends: Array, count: int) -> None:
    for at in range(np.uint64(count)):
        totals[at] += addends[at]


@routine
def forward(table: Array, activation: int, weights: Array, coded: Coded, rows: Array, values: Array) -> None:
    """Fill `values` with every layer's outputs for up to CHUNK `rows`. The last layer's are scores, not activated."""
    for place in range(len(rows)):
        numbers, inputs = coded.numbers[rows[place]], values[place * table[0, STRIDE] :]
        for at in range(len(numbers)):
            inputs[at] = numbers[at]
    for number in range(len(table)):
        layer = table[number]
        own, width = weights[layer[WEIGHTS_AT] :], layer[WIDTH]
        outputs = values[layer[OUTPUTS_AT] : layer[OUTPUTS_AT] + len(rows) * width]
        shape = (0, layer[STRIDE], 1, layer[DEPTH], width)
        multiply(outputs, weights[layer[BIASES_AT] :], values[layer[INPUTS_AT] :], own, len(rows), shape)
        if number == 0:
            for place in range(len(rows)):
                for column in range(coded.slots.shape[1]):
                    add_to(outputs[place * width :], own[coded.slots[rows[place], column] * width :], width)
        if number < len(table) - 1:
            activate(outputs, activation)


@lean_kernel
def fill_scores(
    table: Array, activation: int, weights: Array, coded: Coded, rows: Array, values: Array, scores: Array
) -> None:
    last = table[len(table) - 1]
    for first in range(0, len(rows), CHUNK):
        chunk = rows[first : first + CHUNK]
        forward(table, activation, weights, coded, chunk, values)
        for place in range(len(chunk)):
            for unit in range(last[UNITS]):
                scores[first + place, unit] = values[last[OUTPUTS_AT] + place * last[WIDTH] + unit]
