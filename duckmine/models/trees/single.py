"""One decision tree: CART or C4.5."""

from functools import cached_property
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.features.cases import dealing_order
from duckmine.features.feature import plain
from duckmine.models.conditions import Condition, merged
from duckmine.models.contract import Decide, Part, Predictor, Schema, Training
from duckmine.models.rule_list import RuleList
from duckmine.models.trees import layout, pruning
from duckmine.models.trees.binning import Binned, bin_cases
from duckmine.models.trees.ensemble import Ensemble, assemble, mean_values
from duckmine.models.trees.grower import SHARED_WEIGHT_UNIT, Grower, entries_of, training_rows
from duckmine.models.trees.layout import CHILDREN, FIRST, Rows, Settings, Tree
from duckmine.models.trees.rule_sets import simplified_rules
from duckmine.models.trees.walking import leaves_of_bins

EXACT_ROWS = 10_000
_BINS = 1024
_CRITERIA = {"gini": layout.GINI, "entropy": layout.ENTROPY, "gain_ratio": layout.GAIN_RATIO}


def learn(training: Training) -> Predictor:
    options, count, features = training.options, len(training.cases), training.schema.features
    c45 = options["algorithm"] == "c45"
    last_use = training.last_use and not options["rule_set"]
    binned = bin_cases(training.cases, features, count if count <= EXACT_ROWS else _BINS, training.workers, last_use)
    rows, settings, origin = training_rows(training, binned)
    grouped = not c45 if options["group_values"] is None else options["group_values"]
    settings = settings._replace(
        grouping=layout.SUBSETS if grouped else layout.MULTIWAY if c45 else layout.ONE_VALUE,
        min_leaf=float(options["min_leaf"] or (2 if c45 else 1)),
        share_missing=c45,
        weight_unit=SHARED_WEIGHT_UNIT if c45 else 1.0,
    )
    if training.classes:
        settings = settings._replace(criterion=_CRITERIA[options["criterion"] or ("gain_ratio" if c45 else "gini")])

    if not options["prune"] or c45:
        tree = _grow(rows, settings, np.arange(count))
        if options["prune"] and not options["rule_set"]:
            pruning.prune_pessimistically(tree)
    else:
        tree = _pruned_on_held_out_rows(training, binned, rows, settings, origin)
    state = assemble([tree], [mean_values(tree, training.classes, origin)], binned)
    has_missing = [bool(column.min() == 0) for column in binned.by_column]
    model = SingleTree(training.schema, state | _sum_of_one(state) | {"has_missing": has_missing})
    if options["rule_set"]:
        return simplified_rules([(model.path(leaf), model.label_shares(leaf)) for leaf in model.leaves()], training)
    return model


def restore(schema: Schema, state: dict[str, Any]) -> Predictor:
    return SingleTree(schema, state) if "nodes" in state else RuleList(schema, state)


def _sum_of_one(state: dict[str, Any]) -> dict[str, Any]:
    return {"link": "sum", "base": [0.0] * state["values"].shape[1], "facts": {}}


def _grow(rows: Rows, settings: Settings, chosen: Array) -> Tree:
    return Grower(rows, settings, len(chosen)).grow(entries_of(chosen, round(1 / settings.weight_unit)))


def _pruned_on_held_out_rows(training: Training, binned: Binned, rows: Rows, settings: Settings, origin: float) -> Tree:
    """Held-out rows are judged by squared error, of probabilities too: accuracy would prune a rare class away."""
    count, target = len(training.cases), training.target
    folds = 0 if training.validation else min(count, 10) if count <= EXACT_ROWS else 5 if count <= 100_000 else 3
    if folds == 1:
        return _grow(rows, settings, np.arange(count))
    fold_of = np.empty(count, np.int8)
    fold_of[dealing_order(target, bool(training.classes))] = np.arange(count) % max(folds, 1)

    def node_losses(tree: Tree, by_row: Array, held_out: Array, truth: Array) -> Array:
        """The squared error that each node would make as a leaf, less a term that no pruning changes."""
        leaves, width = leaves_of_bins(tree, by_row, held_out), max(training.classes, 1)
        cells = leaves * np.int64(width) + truth if training.classes else leaves
        sums = np.bincount(cells, None if training.classes else truth - origin, len(tree.nodes) * width)
        held = np.column_stack([sums.reshape(-1, width), np.bincount(leaves, minlength=len(tree.nodes))])
        held = pruning.add_upwards(tree, held.astype(np.float64))
        # Two average rows are added to each node, or one surprise in a small pure leaf would condemn its branch.
        smoothed = tree.sums + 2 * tree.sums[0] / tree.sums[0, -1]
        means = smoothed[:, :width] / smoothed[:, -1:]
        return np.asarray((means * (means * held[:, -1:] - 2 * held[:, :-1])).sum(axis=1))

    def grow_without(fold: int) -> tuple[Tree, Array]:
        tree, held_out = _grow(rows, settings, np.flatnonzero(fold_of != fold)), np.flatnonzero(fold_of == fold)
        return tree, node_losses(tree, binned.by_row, held_out, target[held_out])

    (tree, _), *trials = training.workers.map(grow_without, range(-1, folds), "growing trees to choose the pruning")
    if training.validation:
        cases, truth = training.validation
        by_row = binned.of_other_cases(cases, training.workers)
        trials = [(tree, node_losses(tree, by_row, np.arange(len(cases)), truth))]
    tried = pruning.prices(tree)
    # A tree on fewer rows gains proportionally less from the same split.
    losses = sum(pruning.losses_by_price(t, tried * t.sums[0, -1] / count, each) for t, each in trials)
    pruning.prune_at_price(tree, tried[np.argmin(losses)])
    return tree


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
        keys = list(zip(ends.tolist(), map(bytes, np.isnan(matrix)), strict=True))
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
