"""Sending rows down trees. A row is feature values, or bins while training."""

from typing import NamedTuple

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.intrinsics import float_from_bits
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


# The second word of a packed node: these flags, its feature above them, and its first child in the high half.
_INNER, _UNKNOWN_GOES_SECOND, _BY_MASK, _BY_LIST = 1, 2, 4, 8
_FEATURE_SHIFT, _FIRST_SHIFT = 4, 32


def leaves_of_bins(tree: Tree, by_row: Array, rows: Array) -> Array:
    """The leaf of each of `rows` in a tree that shares no missing values."""
    thresholds = np.where(tree.nodes[:, LIST_END] > tree.nodes[:, LIST_BEGIN], np.nan, tree.nodes[:, CUT])
    tests = Tests(tree.nodes, thresholds, tree.listed)
    leaves = np.empty(len(rows), np.uint32)
    _leaves_of_bins(tests, packed(tests), by_row, rows, leaves)
    return leaves


def packed(tests: Tests) -> Array:
    """Two words for each node, enough to take most steps without a branch.

    The first is the threshold's bits or, for low category codes, a mask of those that go to the second child.
    """
    words = np.empty((len(tests.nodes), 2), np.int64)
    _pack(tests, words)
    return words


@kernel
def _pack(tests: Tests, words: Array) -> None:
    nodes, bits = tests.nodes, tests.thresholds.view(np.int64)
    for node in range(len(nodes)):
        test, flags = (
            bits[node],
            _INNER * (nodes[node, CHILDREN] > 0) + _UNKNOWN_GOES_SECOND * (nodes[node, DEFAULT] == 1),
        )
        if nodes[node, CHILDREN] and tests.thresholds[node] != tests.thresholds[node]:
            test, fits = -np.int64(nodes[node, DEFAULT]), nodes[node, CHILDREN] == 2
            for entry in range(nodes[node, LIST_BEGIN], nodes[node, LIST_END]):
                fits &= 0 <= tests.listed[entry, 0] < 63
                test ^= 1 << (tests.listed[entry, 0] & 63)
            flags += _BY_MASK if fits else _BY_LIST
        words[node, 0] = test
        words[node, 1] = (nodes[node, FIRST] << _FIRST_SHIFT) + (nodes[node, FEATURE] << _FEATURE_SHIFT) + flags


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
def _descend(tests: Tests, words: Array, root: int, matrix: Array, count: int, leaves: Array, active: Array) -> None:
    """The first `count` rows all take one step at a time, so that the processor overlaps their walks."""
    for row in range(count):
        leaves[row], active[row] = root, row
    left = np.uint64(count * (words[root, 1] & _INNER))
    while left:
        still = np.uint64(0)
        for place in range(left):
            row = active[place]
            node = np.uint64(leaves[row])
            test, word = words[node, 0], words[node, 1]
            value = matrix[row, np.uint32(word) >> np.uint32(_FEATURE_SHIFT)]
            second = np.int64(value > float_from_bits(test)) | (np.int64(value != value) & (word >> 1))
            if word & _BY_LIST:
                second = _branch(tests, node, value, value != value)
            else:
                # Unknown values and high codes read bit 63, which says where unlisted categories go.
                by_mask = (test >> (np.int64(max(value, 0.0) if value < 63 else 63.0) & 63)) & 1
                second ^= (second ^ by_mask) & (word >> 2) & 1
            child = np.uint32((word >> _FIRST_SHIFT) + second)
            leaves[row], active[still] = child, row
            still += np.uint64(words[child, 1] & _INNER)
        left = still


@kernel
def _leaves_of_bins(tests: Tests, words: Array, by_row: Array, rows: Array, leaves: Array) -> None:
    active, block = np.empty(_BLOCK, np.uint32), np.empty((_BLOCK, by_row.shape[1]))
    for first in range(0, len(rows), _BLOCK):
        count = min(_BLOCK, len(rows) - first)
        for place in range(count):
            bins = by_row[rows[first + place]]
            for feature in range(len(bins)):
                block[place, feature] = bins[feature] - 1 if bins[feature] else np.nan
        _descend(tests, words, 0, block, count, leaves[first:], active)


@kernel
def sum_leaf_values(
    tests: Tests, words: Array, roots: Array, columns: Array, values: Array, matrix: Array, width: int
) -> Array:
    """Each tree adds its leaf's values to a row of `width` totals, from its column on. No value may be shared."""
    totals = np.zeros((len(matrix), width))
    leaves, active = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32)
    for tree in range(len(roots)):
        for first in range(0, len(matrix), _BLOCK):
            count = min(_BLOCK, len(matrix) - first)
            _descend(tests, words, roots[tree], matrix[first:], count, leaves, active)
            for output in range(values.shape[1]):
                column = np.uint64(columns[tree] + output)
                for row in range(np.uint64(count)):
                    totals[np.uint64(first) + row, column] += values[leaves[row], output]
    return totals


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
    """As `sum_leaf_values`, but into `totals`, slowly and in full, following every branch where a value is shared.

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
