"""One decision tree as a model, which can give its rules and its path for a row."""

from functools import cached_property

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.features.feature import plain
from duckmine.models.conditions import Condition, merged
from duckmine.models.contract import Decide, Part
from duckmine.models.trees import layout
from duckmine.models.trees.ensemble import Ensemble
from duckmine.models.trees.layout import CHILDREN, FIRST


class SingleTree(Ensemble):
    def summary(self) -> str:
        leaves = len(self.leaves())
        return f"{leaves:,} {'leaf' if leaves == 1 else 'leaves'}"

    def leaves(self) -> list[int]:
        """From left to right."""
        found, waiting, links = [], [0], self.nodes[:, [FIRST, CHILDREN]].tolist()
        while waiting:
            first, children = links[node := waiting.pop()]
            waiting += range(first + children - 1, first - 1, -1)
            if not children:
                found.append(node)
        return found

    def label_shares(self, node: int) -> Array:
        return np.asarray(self.widened(self.values[node : node + 1])[0])

    def path(self, node: int) -> list[Condition]:
        conditions = []
        while node:
            node, condition = self._parents[node]
            conditions.append(condition)
        return conditions[::-1]

    @cached_property
    def _parents(self) -> dict[int, tuple[int, Condition]]:
        return {
            child: (node, condition)
            for node in np.flatnonzero(self.nodes[:, CHILDREN]).tolist()
            for child, condition in enumerate(self.branches(node), int(self.nodes[node, FIRST]))
        }

    def grounds(self, matrix: Array, chosen: Array) -> list[str]:
        _, ends = self.follow(matrix, np.full(len(matrix), -1))
        # Rows share a sentence if they end at one node, and lack the same of the values that it asked for.
        nodes, places = np.unique(ends, return_inverse=True)
        asked = np.zeros((len(nodes), matrix.shape[1]), bool)
        for row, node in zip(asked, nodes.tolist(), strict=True):
            row[[condition.feature for condition in self.path(node)]] = True
        keys = list(zip(ends.tolist(), map(bytes, np.isnan(matrix) & asked[places]), strict=True))
        texts = {key: self._ground(*key) for key in set(keys)}
        return [texts[key] for key in keys]

    def _ground(self, node: int, unknown: bytes) -> str:
        features = self.schema.features
        phrases = [
            f"{features[c.feature].name} is unknown" if unknown[c.feature] else c.phrase(features[c.feature], False)
            for c in merged(self.path(node))
        ]
        basis = f"{self.weights[node]:,.0f} training rows"
        if self.nodes[node, CHILDREN]:
            phrases.append(f"{features[self.nodes[node, layout.FEATURE]].name} is unknown or new here")
            basis += ", weighing every branch"
        return f" because {' and '.join(phrases)} ({basis})" if phrases else f", as for all {basis}"

    def describe(self, decide: Decide) -> list[Part]:
        leaves, labels, features = self.leaves(), self.schema.labels, self.schema.features
        outputs = self.widened(self.values[leaves])
        parts = []
        for number, (leaf, output, label) in enumerate(zip(leaves, outputs, decide(outputs), strict=True), 1):
            phrases = (
                c.phrase(features[c.feature], self.state["has_missing"][c.feature]) for c in merged(self.path(leaf))
            )
            rule = f"{' and '.join(phrases) or 'always'} => {labels[label] if labels else plain(float(output[0]), 6)}"
            prediction, confidence = (label, output[label]) if labels else (output[0], np.nan)
            parts.append(Part("rule", number, rule, prediction, self.weights[leaf], confidence))
        return parts
