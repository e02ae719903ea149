"""Backpropagation and the weight updates, in single precision. One call runs a whole stretch of batches."""

from typing import NamedTuple

import numpy as np

from duckmine.compute.arrays import Array, aligned_zeros
from duckmine.compute.intrinsics import prefetch
from duckmine.compute.jit import lean_kernel, routine
from duckmine.compute.maths import rough_exp
from duckmine.models.networks.layers import (
    BIASES_AT,
    CHUNK,
    DEPTH,
    INPUTS_AT,
    OUTPUTS_AT,
    RELU,
    STRIDE,
    TANH,
    UNITS,
    WEIGHTS_AT,
    WIDTH,
    Coded,
    Layout,
    add_to,
    forward,
)
from duckmine.models.networks.products import multiply

_SECOND_MOMENT_MEMORY = 0.999
# Numbers that shrink at every step are cut to zero here: arithmetic on subnormal ones is a hundred times slower.
_NEGLIGIBLE = 1e-15


class Memory(NamedTuple):
    """The first five have the layout of the weights, the next two that of a chunk's values."""

    weights: Array
    averaged: Array
    gradients: Array
    velocity: Array
    squares: Array
    values: Array
    deltas: Array
    transposed: Array
    zeros: Array
    one: Array

    @classmethod
    def of(cls, layout: Layout) -> "Memory":
        table = layout.table
        sizes = [layout.weight_count] * 5 + [layout.value_count] * 2
        sizes += [(table[:, UNITS] * table[:, STRIDE]).sum(), table[:, WIDTH].max()]
        return cls._make([*(aligned_zeros(size, np.float32) for size in sizes), np.ones(1, np.float32)])


class Rule(NamedTuple):
    """How an epoch updates the weights."""

    adam: bool
    batch: int
    rate: float
    momentum: float
    l2: float
    averaged_steps: float
    """How many recent steps the running average of the weights spans."""
    steps_before: int


@lean_kernel
def descend(
    table: Array,
    activation: int,
    classifies: bool,
    coded: Coded,
    target: Array,
    order: Array,
    first: int,
    last: int,
    memory: Memory,
    rule: Rule,
) -> float:
    """Learn from `order[first:last]`, and give the sum of the squared errors met. A batch may span several calls."""
    error = 0.0
    _transpose(table, memory.weights, memory.transposed)
    while first < last:
        batch = first // rule.batch
        batch_end = min((batch + 1) * rule.batch, len(order))
        end = min(first + CHUNK, batch_end, last)
        for ahead in range(end, min(2 * end - first, last)):
            prefetch(coded.numbers, order[ahead] * coded.numbers.shape[1])
            prefetch(coded.numbers, (order[ahead] + 1) * coded.numbers.shape[1] - 1)
            prefetch(target, order[ahead])
        rows = order[first:end]
        forward(table, activation, memory.weights, coded, rows, memory.values)
        error += _compare(table[len(table) - 1], classifies, target, rows, memory.values, memory.deltas)
        _backward(table, activation, coded.slots, rows, memory)
        if end == batch_end:
            _update(table, memory, rule, batch_end - batch * rule.batch, rule.steps_before + batch + 1)
            _transpose(table, memory.weights, memory.transposed)
        first = end
    return error


@routine
def _compare(layer: Array, classifies: bool, target: Array, rows: Array, values: Array, deltas: Array) -> float:
    """Set the last layer's deltas to output less truth: the gradient of log loss, or of half the squared error."""
    error, units = 0.0, layer[UNITS]
    for place in range(len(rows)):
        at, truth = layer[OUTPUTS_AT] + place * layer[WIDTH], target[rows[place]]
        highest, total = values[at], 0.0
        if units > 1:
            for unit in range(units):
                highest = max(highest, values[at + unit])
            for unit in range(units):
                deltas[at + unit] = rough_exp(max(values[at + unit] - highest, -40.0))
                total += deltas[at + unit]
        for unit in range(units):
            if units > 1:
                miss = deltas[at + unit] / total - (truth == unit)
            else:
                miss = (1 / (1 + rough_exp(-values[at])) if classifies else values[at]) - truth
            deltas[at + unit] = 0.0 if abs(miss) < 1e-9 else miss
            error += miss * miss
    return error


@routine
def _backward(table: Array, activation: int, slots: Array, rows: Array, memory: Memory) -> None:
    """Add the rows' gradients to those so far."""
    count, transposed_at = len(rows), 0
    for number in range(len(table) - 1, -1, -1):
        layer = table[number]
        width, stride = layer[WIDTH], layer[STRIDE]
        deltas, inputs = memory.deltas[layer[OUTPUTS_AT] :], memory.values[layer[INPUTS_AT] :]
        gradients, biases = memory.gradients[layer[WEIGHTS_AT] :], memory.gradients[layer[BIASES_AT] :]
        multiply(gradients, gradients, inputs, deltas, layer[DEPTH], (width, 1, stride, count, width))
        multiply(biases, biases, memory.one, deltas, len(memory.one), (0, 0, 0, count, width))
        if number == 0:
            for place in range(count):
                for column in range(slots.shape[1]):
                    add_to(gradients[slots[rows[place], column] * width :], deltas[place * width :], width)
            return
        earlier = memory.deltas[layer[INPUTS_AT] : layer[INPUTS_AT] + count * stride]
        shape = (0, width, 1, layer[UNITS], stride)
        multiply(earlier, memory.zeros, deltas, memory.transposed[transposed_at:], count, shape)
        transposed_at += layer[UNITS] * stride
        _times_slope(earlier, inputs, activation)


@routine
def _times_slope(deltas: Array, outputs: Array, activation: int) -> None:
    zero, one = np.float32(0), np.float32(1)
    if activation == RELU:
        for at in range(len(deltas)):
            deltas[at] *= one if outputs[at] > zero else zero
    else:
        lowest = -one if activation == TANH else zero
        for at in range(len(deltas)):
            deltas[at] = _flushed(deltas[at] * (outputs[at] - lowest) * (one - outputs[at]))


@routine
def _transpose(table: Array, weights: Array, transposed: Array) -> None:
    """Every layer but the first, from the last back."""
    at = 0
    for number in range(len(table) - 1, 0, -1):
        layer = table[number]
        width = np.uint64(layer[WIDTH])
        for unit in range(layer[UNITS]):
            column, row = weights[layer[WEIGHTS_AT] + unit :], transposed[at:]
            for place in range(np.uint64(layer[DEPTH])):
                row[place] = column[place * width]
            at += layer[STRIDE]


@routine
def _flushed(value: np.float32) -> np.float32:
    return np.float32(0) if abs(value) < np.float32(_NEGLIGIBLE) else value


@routine
def _update(table: Array, memory: Memory, rule: Rule, rows: int, step: int) -> None:
    single = np.float32
    weights, gradients, velocity, squares = memory.weights, memory.gradients, memory.velocity, memory.squares
    share, momentum, rate = single(1 / rows), single(rule.momentum), single(rule.rate)
    for number in range(len(table)):
        layer = table[number]
        penalty = single(rule.l2 * rows)
        for at in range(np.uint64(layer[WEIGHTS_AT]), np.uint64(layer[BIASES_AT])):
            gradients[at] += penalty * weights[at]
    if rule.adam:
        fresh, fresh_square = single(1 - rule.momentum), single(1 - _SECOND_MOMENT_MEMORY)
        rate = single(rate * np.sqrt(1 - _SECOND_MOMENT_MEMORY ** float(step)) / (1 - rule.momentum ** float(step)))
        for at in range(len(weights)):
            gradient = _flushed(gradients[at] * share)
            speed = _flushed(momentum * velocity[at] + fresh * gradient)
            square = squares[at] + fresh_square * (gradient * gradient + single(1e-16) - squares[at])
            velocity[at], squares[at] = speed, square
            weights[at] = _flushed(weights[at] - rate * speed / np.sqrt(square))
    else:
        for at in range(len(weights)):
            velocity[at] = _flushed(momentum * velocity[at] - rate * share * gradients[at])
            weights[at] = _flushed(weights[at] + velocity[at])
    # The average spans a tenth of the steps so far at most, so that it soon forgets the random start.
    averaged, pull = memory.averaged, single(1 / max(1.0, min(rule.averaged_steps, step / 10)))
    for at in range(len(weights)):
        averaged[at] = _flushed((single(1) - pull) * averaged[at] + pull * weights[at])
        gradients[at] = 0
