"""Finished trees whose leaf values are added up: a forest, a boosted model, or one tree."""

import math
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array, starts
from duckmine.compute.jit import brief_kernel, lean_kernel
from duckmine.features.feature import plain
from duckmine.features.sql_steps import SqlSteps
from duckmine.models.conditions import Condition
from duckmine.models.contract import Decide, Part, Predictor, Schema
from duckmine.models.trees import tree_sql, walking
from duckmine.models.trees.binning import Bins
from duckmine.models.trees.layout import (
    CHILDREN,
    CUT,
    DEFAULT,
    FEATURE,
    FIRST,
    LIST_BEGIN,
    LIST_END,
    NODE_COLUMNS,
    SHARED,
    STORED_COLUMNS,
    Tree,
)


def assemble(trees: Sequence[Tree], values: Sequence[Array], bins: Bins) -> dict[str, Any]:
    """The state of some grown trees, without the nodes that pruning or a limit left out of reach."""
    nodes = np.concatenate([tree.nodes for tree in trees])
    roots, list_starts = starts([len(tree.nodes) for tree in trees]), starts([len(tree.listed) for tree in trees])
    listed = np.concatenate([tree.listed for tree in trees])
    places, kept_listed = np.full(len(nodes), -1, np.int32), np.empty_like(listed)
    kept_listed = kept_listed[: _renumber(nodes, roots, list_starts, listed, places, kept_listed)]
    kept = np.flatnonzero(places >= 0)
    nodes = nodes.take(kept, axis=0)

    edge_starts = starts([len(edges) for edges in bins.edges])
    numeric = (nodes[:, CHILDREN] > 0) & (nodes[:, LIST_END] == nodes[:, LIST_BEGIN])
    features, thresholds = nodes[numeric, FEATURE], np.full(len(nodes), np.nan)
    edge = np.minimum(edge_starts[features] + nodes[numeric, CUT], edge_starts[features + 1] - 1)
    thresholds[numeric] = np.concatenate(bins.edges)[edge]
    gains = np.concatenate([tree.gains for tree in trees])[kept] * (nodes[:, CHILDREN] > 0)
    return {
        "nodes": np.ascontiguousarray(nodes[:, :STORED_COLUMNS]),
        "thresholds": thresholds,
        "listed": kept_listed,
        "roots": places[roots[:-1]].astype(np.int64),
        "values": np.concatenate(values).take(kept, axis=0),
        "weights": np.concatenate([tree.sums[:, -1] for tree in trees])[kept],
        "gains": np.bincount(nodes[:, FEATURE], gains, len(bins.features)),
    }


def mean_values(tree: Tree, classes: int, gradient_origin: float = 0.0) -> Array:
    """Each node's mean, or its class shares. Of two classes only the second's share is kept."""
    sums = tree.sums[:, :1] if classes == 0 else tree.sums[:, 1:2] if classes == 2 else tree.sums[:, :classes]
    return sums / tree.sums[:, -1:] + gradient_origin


@lean_kernel
def _renumber(nodes: Array, roots: Array, list_starts: Array, listed: Array, places: Array, kept_listed: Array) -> int:
    count = lists = 0
    for tree in range(len(roots) - 1):
        places[roots[tree]] = 0
        for node in range(roots[tree], roots[tree + 1]):
            if places[node] >= 0:
                places[node] = count
                count += 1
                for child in range(nodes[node, CHILDREN]):
                    places[roots[tree] + nodes[node, FIRST] + child] = 0
        for node in range(roots[tree], roots[tree + 1]):
            if places[node] >= 0 and nodes[node, CHILDREN]:
                nodes[node, FIRST] = places[roots[tree] + nodes[node, FIRST]]
                begin = lists
                for entry in range(nodes[node, LIST_BEGIN], nodes[node, LIST_END]):
                    for column in range(2):
                        kept_listed[lists, column] = listed[list_starts[tree] + entry, column]
                    lists += 1
                nodes[node, LIST_BEGIN], nodes[node, LIST_END] = (begin, lists) if lists > begin else (0, 0)
            else:
                for column in range(NODE_COLUMNS):
                    nodes[node, column] = 0
    return lists


@brief_kernel
def _linked(totals: Array, divisor: int, base: Array, logistic: bool, softmax: bool, only_second: bool) -> Array:
    width, first = totals.shape[1], int(only_second)
    outputs = np.empty((len(totals), width + first))
    for row in range(len(totals)):
        highest, odds = -np.inf, 0.0
        for column in range(width):
            outputs[row, first + column] = totals[row, column] / divisor + base[column]
            highest = max(highest, outputs[row, first + column])
        for column in range(width if softmax else 0):
            outputs[row, column] = np.exp(outputs[row, column] - highest)
            odds += outputs[row, column]
        for column in range(width if softmax else 0):
            outputs[row, column] /= odds
        if only_second:
            if logistic:
                outputs[row, 1] = 1 / (1 + np.exp(min(-outputs[row, 1], 300)))
            outputs[row, 0] = 1 - outputs[row, 1]
    return outputs


class Ensemble(Predictor):
    """`link` turns `base` plus the leaves' values into outputs: 'mean', 'sum', 'logistic' or 'softmax'.

    With 'softmax' the trees take turns among the classes. `facts` are named figures from training.
    """

    def __init__(self, schema: Schema, state: dict[str, Any]) -> None:
        super().__init__(schema, state)
        self.nodes, self.roots, self.values, self.weights = (state[k] for k in ("nodes", "roots", "values", "weights"))
        self.tests = walking.Tests(self.nodes, state["thresholds"], state["listed"])
        self.link, self.base = state["link"], np.array(state["base"], np.float64)
        self.columns: Array = np.arange(len(self.roots)) % (len(self.base) if self.link == "softmax" else 1)
        self.shares_missing = bool((self.nodes[:, DEFAULT] == SHARED).any())
        self._only_second_class = len(schema.labels) == 2
        self._check()

    def _check(self) -> None:
        count, listed = len(self.nodes), self.tests.listed
        inner = np.flatnonzero(self.nodes[:, CHILDREN])
        feature, first, children, default, begin, end = self.nodes[inner].astype(np.int64).T
        by_category = np.isnan(self.tests.thresholds[inner])
        sound = (
            self.values.shape[0] == len(self.weights) == len(self.tests.thresholds) == count
            and self.columns.max() + self.values.shape[1] <= len(self.base)
            and ((self.roots >= 0) & (self.roots < count)).all()
            and ((feature >= 0) & (feature < len(self.schema.features)) & (first > inner) & (children > 1)).all()
            and ((first + children <= count) & (default >= SHARED) & (default < children)).all()
            and children.sum() + len(self.roots) == count
            and listed.shape[1:] == (2,)
            and np.array_equal(np.append(0, end[by_category]), np.append(begin[by_category], len(listed)))
            and (begin < end)[by_category].all()
            and ((listed[:, 1] >= 0) & (listed[:, 1] < children[by_category].repeat((end - begin)[by_category]))).all()
        )
        if not sound:
            raise ValueError("its trees are not well formed")

    @cached_property
    def _packed(self) -> Array:
        return walking.packed(self.tests)

    def summary(self) -> str:
        facts = "".join(f", {name.replace('_', ' ')} {plain(value, 3)}" for name, value in self.state["facts"].items())
        return f"{len(self.roots):,} trees, {np.count_nonzero(self.nodes[:, CHILDREN] == 0):,} leaves{facts}"

    def outputs(self, matrix: Array) -> Array:
        if self.shares_missing:
            totals = np.zeros((len(matrix), len(self.base)))
            self.follow(matrix, np.full(len(matrix), -1), totals)
        else:
            trees = (self.roots, self.columns, self.values)
            totals = walking.sum_leaf_values(self.tests, self._packed, *trees, matrix, len(self.base))
        divisor = len(self.roots) if self.link == "mean" else 1
        logistic, softmax = self.link == "logistic", self.link == "softmax"
        return _linked(totals, divisor, self.base, logistic, softmax, self._only_second_class)

    def widened(self, values: Array) -> Array:
        return np.concatenate([1 - values, values], axis=1) if self._only_second_class else values

    def follow(self, matrix: Array, outputs: Array, totals: Array | None = None) -> tuple[Array, Array]:
        totals = np.zeros((len(matrix), len(self.base))) if totals is None else totals
        return walking.follow_paths(
            self.tests, self.roots, self.columns, self.values, self.weights, matrix, outputs, totals
        )

    def contributions(self, matrix: Array, chosen: Array) -> Array:
        """The change in a node's value at each test on the way to the leaf, by the feature tested."""
        moves, _ = self.follow(matrix, np.zeros_like(chosen) if self._only_second_class else chosen)
        moves /= len(self.roots) if self.link == "mean" else 1
        return moves * (2 * chosen[:, None] - 1) if self._only_second_class else moves

    def importances(self) -> Array:
        return np.asarray(self.state["gains"])

    def describe(self, decide: Decide) -> list[Part]:
        parts = [Part(name, 1, name.replace("_", " "), value=value) for name, value in self.state["facts"].items()]
        leaves = np.add.reduceat(self.nodes[:, CHILDREN] == 0, self.roots, dtype=np.int64)
        for number, (root, column) in enumerate(zip(self.roots, self.columns, strict=True)):
            words = "1 leaf"
            if leaves[number] > 1:
                test = self.branches(root)[0]
                words = (
                    f"{leaves[number]:,} leaves, first asking {test.phrase(self.schema.features[test.feature], False)}"
                )
            label = column if self.link == "softmax" else np.nan
            parts.append(Part("tree", number + 1, words, label, self.weights[root], value=leaves[number]))
        return parts

    def sql(self, steps: SqlSteps) -> list[str]:
        totals = []
        for column, base in enumerate(self.base):
            trees = [
                tree_sql.tree_value(self, root, column - first, steps)
                for root, first in zip(self.roots, self.columns, strict=True)
                if 0 <= column - first < self.values.shape[1]
            ]
            divisor = f" / {len(self.roots)}" if self.link == "mean" and len(self.roots) > 1 else ""
            totals.append(steps.double(steps.total(trees)) + divisor + (f" + {steps.literal(base)}" if base else ""))
        outputs = steps.add(totals)
        if self.link == "logistic":
            outputs = steps.add([f"1 / (1 + {steps.exp('-' + outputs[0])})"])
        elif self.link == "softmax":
            outputs = steps.softmax(outputs)
        return [f"1 - {outputs[0]}", outputs[0]] if self._only_second_class else outputs

    def branches(self, node: int) -> list[Condition]:
        """The condition that leads to each child of a node."""
        feature, _, children, default, begin, end = self.nodes[node].tolist()
        threshold = float(self.tests.thresholds[node])
        if not math.isnan(threshold):
            threshold = math.inf if threshold == sys.float_info.max else threshold
            return [
                Condition(feature, up_to=threshold, or_unknown=default == 0),
                Condition(feature, above=threshold, or_unknown=default == 1),
            ]
        routes = np.full(len(self.schema.features[feature].categories), default)
        routes[self.tests.listed[begin:end, 0]] = self.tests.listed[begin:end, 1]
        return [
            Condition(feature, codes=frozenset(np.flatnonzero(routes == child).tolist()), or_unknown=default == child)
            for child in range(children)
        ]
