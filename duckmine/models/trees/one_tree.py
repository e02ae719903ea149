"""Learning one decision tree, by CART or C4.5."""

from typing import Any, Protocol

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.features.cases import dealing_order
from duckmine.models.contract import Brief, Predictor, Schema, Training
from duckmine.models.rule_list import RuleList
from duckmine.models.trees import layout, pruning
from duckmine.models.trees.binning import Bins, bin_cases
from duckmine.models.trees.ensemble import assemble, mean_values
from duckmine.models.trees.grower import Grower, entries_of
from duckmine.models.trees.layout import Settings, Tree
from duckmine.models.trees.rule_sets import simplified_rules
from duckmine.models.trees.single import SingleTree
from duckmine.models.trees.targets import TargetCoding

EXACT_ROWS, BINS = 10_000, 1024
# Up to this many rows are dealt out to the folds, by class. Past it, each row's lot decides its fold.
DEALT_ROWS, FOLDS_BY_LOT = 100_000, 3
_SHARED_WEIGHT_UNIT = 2.0**-24
_CRITERIA = {"gini": layout.GINI, "entropy": layout.ENTROPY, "gain_ratio": layout.GAIN_RATIO}

Trial = tuple[Tree, Array]
"""A tree, and the `leaf_sums` of the rows that were held out from it."""


class BinnedRows(Protocol):
    bins: Bins
    coding: TargetCoding
    has_missing: Array

    def grow(self, settings: Settings, trials: bool) -> tuple[Tree, list[Trial]]:
        """The tree of all the rows and, if wanted, those that tell how far to prune it."""
        ...


def learn(training: Training) -> Predictor:
    model = grow_and_prune(_GatheredRows(training), training)
    if training.options["rule_set"]:
        return simplified_rules([(model.path(leaf), model.label_shares(leaf)) for leaf in model.leaves()], training)
    return model


def restore(schema: Schema, state: dict[str, Any]) -> Predictor:
    return SingleTree(schema, state) if "nodes" in state else RuleList(schema, state)


def grow_and_prune(rows: BinnedRows, brief: Brief) -> SingleTree:
    options, c45 = brief.options, brief.options["algorithm"] == "c45"
    grouped = not c45 if options["group_values"] is None else options["group_values"]
    settings = rows.coding.settings(options["max_depth"])._replace(
        grouping=layout.SUBSETS if grouped else layout.MULTIWAY if c45 else layout.ONE_VALUE,
        min_leaf=float(options["min_leaf"] or (2 if c45 else 1)),
        share_missing=c45,
        weight_unit=_SHARED_WEIGHT_UNIT if c45 else 1.0,
    )
    if brief.classes:
        settings = settings._replace(criterion=_CRITERIA[options["criterion"] or ("gain_ratio" if c45 else "gini")])
    tree, trials = rows.grow(settings, options["prune"] and not c45)
    if trials:
        pruning.prune_by_trials(tree, trials, brief.workers)
    elif c45 and options["prune"] and not options["rule_set"]:
        pruning.prune_pessimistically(tree)
    state = assemble([tree], [mean_values(tree, brief.classes, rows.coding.origin)], rows.bins)
    state |= {"link": "sum", "base": [0.0] * state["values"].shape[1], "facts": {}}
    return SingleTree(brief.schema, state | {"has_missing": rows.has_missing.tolist()})


def folds_by_lot(lots: Array) -> Array:
    return (lots % FOLDS_BY_LOT).astype(np.int8)


class _GatheredRows:
    def __init__(self, training: Training) -> None:
        count, last_use = len(training.cases), training.last_use and not training.options["rule_set"]
        most = count if count <= EXACT_ROWS else BINS
        binned = bin_cases(training.cases, training.schema.features, most, training.workers, last_use)
        self.bins: Bins = binned
        self.coding, self.has_missing = TargetCoding.of(training.target, training.classes), binned.has_missing
        self._training, self._by_row, self._rows = training, binned.by_row, self.coding.rows(binned, training.target)

    def grow(self, settings: Settings, trials: bool) -> tuple[Tree, list[Trial]]:
        training, target = self._training, self._training.target

        def tree_of(rows: Array) -> Tree:
            grower = Grower(self._rows, settings, len(rows), checkpoint=training.workers.checkpoint)
            return grower.grow(entries_of(rows, settings.whole_weight))

        if not trials or len(target) == 1 or training.validation:
            training.workers.activity = "growing the tree"
            tree = tree_of(np.arange(len(target)))
            if not (trials and training.validation):
                return tree, []
            cases, truth = training.validation
            by_row = self.bins.of_matrix(cases.matrix(self.bins.features, training.workers))
            return tree, [(tree, self.coding.leaf_sums(tree, by_row, np.arange(len(cases)), truth))]
        fold_of = self._folds()

        def trial(fold: int) -> Trial:
            tree, held_out = tree_of(np.flatnonzero(fold_of != fold)), np.flatnonzero(fold_of == fold)
            return tree, self.coding.leaf_sums(tree, self._by_row, held_out, target[held_out])

        folds = range(-1, fold_of.max() + 1)
        (tree, _), *others = training.workers.map(trial, folds, "growing trees to choose the pruning")
        return tree, others

    def _folds(self) -> Array:
        cases, count = self._training.cases, len(self._training.cases)
        if count > DEALT_ROWS:
            return folds_by_lot(cases.stored_lots[cases.order])
        fold_of, folds = np.empty(count, np.int8), 10 if count <= EXACT_ROWS else 5
        fold_of[dealing_order(self._training.target, bool(self.coding.classes))] = np.arange(count) % folds
        return fold_of
