"""Sending rows down trees. A row is feature values, or bins while training."""

from typing import NamedTuple

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import helper, kernel
from duckmine.models.trees.layout import (
    CHILDREN,
    CUT,
    DEFAULT,
    FEATURE,
    FIRST,
    LIST_BEGIN,
    LIST_END,
    SHARED,
    Tree,
)

_BLOCK = 256


class Tests(NamedTuple):
    nodes: Array
    thresholds: Array
    """A number goes to the second child if it exceeds its node's threshold. NaN at a test of categories."""
    listed: Array


def leaves_of_bins(tree: Tree, by_row: Array, rows: Array) -> Array:
    """The leaf of each of `rows` in a tree that shares no missing values."""
    thresholds = np.where(tree.nodes[:, LIST_END] > tree.nodes[:, LIST_BEGIN], np.nan, tree.nodes[:, CUT])
    return _leaves_of_bins(Tests(tree.nodes, thresholds, tree.listed), by_row, rows)


@helper
def _branch(tests: Tests, node: np.uint64, value: float, missing: bool) -> int:
    """The child, from 0, that a value goes to; or SHARED."""
    nodes, threshold = tests.nodes, tests.thresholds[node]
    if threshold == threshold:
        return np.int64(value > threshold) if not missing else np.int64(nodes[node, DEFAULT])  # type: ignore[return-value]
    at, count = np.int64(nodes[node, LIST_BEGIN]), nodes[node, LIST_END] - nodes[node, LIST_BEGIN]
    while count > 1:
        half = count >> 1
        at += half * (tests.listed[np.uint64(at + half), 0] <= value)
        count -= half
    found = tests.listed[np.uint64(at), 0] == value
    return np.int64(tests.listed[np.uint64(at), 1] if found else nodes[node, DEFAULT])  # type: ignore[return-value]


@helper
def _descend(tests: Tests, root: int, matrix: Array, count: int, leaves: Array, active: Array) -> None:
    """The first `count` rows all take one step at a time, so that the processor overlaps their walks."""
    nodes = tests.nodes
    for row in range(count):
        leaves[row], active[row] = root, row
    count *= nodes[root, CHILDREN] > 0
    while count:
        still = np.uint64(0)
        for place in range(np.uint64(count)):
            row = active[place]
            node = np.uint64(leaves[row])
            value = matrix[row, np.uint32(nodes[node, FEATURE])]
            child = np.uint32(nodes[node, FIRST] + _branch(tests, node, value, value != value))
            leaves[row], active[still] = child, row
            still += np.uint64(nodes[child, CHILDREN] > 0)
        count = np.int64(still)  # type: ignore[assignment]


@kernel
def _leaves_of_bins(tests: Tests, by_row: Array, rows: Array) -> Array:
    leaves, active = np.empty(len(rows), np.uint32), np.empty(_BLOCK, np.uint32)
    block = np.empty((_BLOCK, by_row.shape[1]))
    for first in range(0, len(rows), _BLOCK):
        count = min(_BLOCK, len(rows) - first)
        for place in range(count):
            bins = by_row[rows[first + place]]
            for feature in range(len(bins)):
                block[place, feature] = bins[feature] - 1 if bins[feature] else np.nan
        _descend(tests, 0, block, count, leaves[first:], active)
    return leaves


@kernel
def add_leaf_values(tests: Tests, roots: Array, columns: Array, values: Array, matrix: Array, totals: Array) -> None:
    """Add each tree's leaf values to `totals`, from the tree's column on. No missing value may be shared."""
    leaves, active = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32)
    for tree in range(len(roots)):
        for first in range(0, len(matrix), _BLOCK):
            count = min(_BLOCK, len(matrix) - first)
            _descend(tests, roots[tree], matrix[first:], count, leaves, active)
            for output in range(values.shape[1]):
                column = np.uint64(columns[tree] + output)
                for row in range(np.uint64(count)):
                    totals[np.uint64(first) + row, column] += values[leaves[row], output]


@kernel
def follow_paths(
    tests: Tests,
    roots: Array,
    columns: Array,
    values: Array,
    weights: Array,
    matrix: Array,
    outputs: Array,
    totals: Array,
) -> tuple[Array, Array]:
    """As `add_leaf_values`, but slowly and in full, following every branch where a value is shared.

    Returns how much each feature's tests moved each row's column `outputs[row]`, and the node where each
    row's path in the last tree ends or is first shared.
    """
    nodes = tests.nodes
    moves, ends = np.zeros(matrix.shape), np.empty(len(matrix), np.int64)
    stack, shares = np.empty(len(nodes), np.int64), np.empty(len(nodes))
    for tree in range(len(roots)):
        for row in range(len(matrix)):
            output = outputs[row] - columns[tree]
            stack[0], shares[0], depth, ends[row] = roots[tree], 1.0, 1, -1
            while depth:
                depth -= 1
                node, share = stack[depth], shares[depth]
                first, children = nodes[node, FIRST], nodes[node, CHILDREN]
                branch = SHARED
                if children:
                    value = matrix[row, nodes[node, FEATURE]]
                    branch = _branch(tests, np.uint64(node), value, value != value)
                else:
                    for place in range(values.shape[1]):
                        totals[row, columns[tree] + place] += share * values[node, place]
                if branch == SHARED and ends[row] < 0:
                    ends[row] = node
                for child in (
                    range(first, first + children) if branch == SHARED else range(first + branch, first + branch + 1)
                ):
                    stack[depth] = child
                    shares[depth] = share * weights[child] / weights[node] if branch == SHARED else share
                    if branch != SHARED and 0 <= output < values.shape[1]:
                        moves[row, nodes[node, FEATURE]] += share * (values[child, output] - values[node, output])
                    depth += 1
    return moves, ends
