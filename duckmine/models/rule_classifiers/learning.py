"""From the rules that the search found to a classifier: CBA's list, or the vote of CMAR and of negation."""

from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.bitsets import size, to_mask
from duckmine.models.contract import Predictor, Schema, Training
from duckmine.models.rule_classifiers.boosting import boosted_rules
from duckmine.models.rule_classifiers.items import Items, itemize
from duckmine.models.rule_classifiers.ranking import Rules, covering
from duckmine.models.rule_classifiers.search import search
from duckmine.models.rule_classifiers.voting import Vote, softmax
from duckmine.models.rule_list import RuleList

_CALIBRATION_ROWS = 5000
_MANY_UNMATCHED = 0.1
_SCALES = np.geomspace(0.5, 16, 16)
# Enough for the commoner class to win a tied vote, and too little to change any other.
_TIE_BREAK = 1e-6


def learn(training: Training) -> Predictor:
    options, rows = training.options, len(training.cases)
    near = int(options["min_support"] * rows)
    min_count = max(1, near + (near / rows < options["min_support"]))
    if options["algorithm"] == "boosted":
        return boosted_rules(training, min_count)
    items = itemize(training, min_count)
    goals = search(items, options, min_count, training.workers, training.notes)
    # Exclusions were already chosen, class by class. Prescriptions of all classes compete for the same rows.
    rules = Rules.joined([goals[0].best[:0], *(goal.best for goal in goals if not goal.excludes)]).ranked()
    kept, last = covering(items.bits, rules, rules.labels, items.members, items.everyone, options["coverage"] or 1)
    if options["algorithm"] == "cba":
        rules, model = _decision_list(training, items, rules[kept], np.append(np.cumsum(kept) - 1, -1)[last[:rows]])
    else:
        rules = Rules.joined([rules[kept], *(goal.best for goal in goals if goal.excludes)])
        model = _vote(training, items, rules)
    if len(rules) == 0:
        training.notes.append(
            "No rule was kept, so every row gets the commonest class; lower min_support or min_confidence, "
            "or set algorithm to 'boosted'."
        )
    return model


def restore(schema: Schema, state: dict[str, Any]) -> Predictor:
    return Vote(schema, state) if "weights" in state else RuleList(schema, state)


def _decision_list(training: Training, items: Items, rules: Rules, first: Array) -> tuple[Rules, Predictor]:
    """Cut where the training errors are fewest. `first` is each row's first rule, or -1."""
    counts = np.zeros((len(rules) + 1, training.classes))
    np.add.at(counts, (first, np.sort(training.target)), 1)
    undecided = np.cumsum(counts[::-1], axis=0)[::-1]
    right = np.append(0, np.cumsum(counts[np.arange(len(rules)), rules.labels]))
    length = int((right + undecided.max(axis=1)).argmax())
    counts, prior, rules = np.vstack([counts[:length], undecided[length]]), undecided[0] / len(first), rules[:length]
    shares = _smoothed(counts, prior)
    for place, label in enumerate(rules.labels):
        # A rule predicts its own class, even if the rules before it took most of the rows that it is right about.
        if (rival := np.delete(shares[place], label).max()) >= shares[place, label] - _TIE_BREAK:
            shares[place, label] = rival + 2 * _TIE_BREAK
    shares /= shares.sum(axis=1, keepdims=True)
    premises = [*map(items.rule, rules.items), []]
    return rules, RuleList.of(
        training.schema, premises, shares, counts.sum(axis=1), prior, has_missing=items.has_missing
    )


def _vote(training: Training, items: Items, rules: Rules) -> Predictor:
    rules, rows = rules[np.argsort(-np.abs(rules.weights), kind="stable")], len(training.cases)
    _, last = covering(items.bits, rules, np.zeros(len(rules)), items.everyone[None], items.everyone, 1)
    prior = size(items.members) / rows
    unmatched = (to_mask(items.members, rows) & (last[:rows] < 0)).sum(axis=1)
    if len(rules) and unmatched.sum() > _MANY_UNMATCHED * rows:
        training.notes.append(
            f"No rule holds for {unmatched.sum() / rows:.0%} of the rows, which get the commonest class among them; "
            "loosen the thresholds, or set algorithm to 'boosted'."
        )
    vote = Vote.of(
        training.schema,
        [*map(items.rule, rules.items)],
        labels=rules.labels,
        weights=rules.weights,
        rows=rules.right + rules.wrong,
        confidences=rules.right / (rules.right + rules.wrong),
        base=_TIE_BREAK * prior,
        scale=1.0,
        damping=float(np.median(np.abs(rules.weights))) if len(rules) else 1.0,
        fallback=_smoothed(unmatched, prior),
        has_missing=items.has_missing,
    )
    sample = training.cases.first(_CALIBRATION_ROWS)
    margins, _ = vote.margins(sample.matrix(training.schema.features, training.workers))
    truth = np.arange(training.classes)[:, None] == training.target[: len(sample)]
    # The rules were chosen for being right about these rows, so their labels are taken with some doubt.
    doubt = min(0.5, len(sample) ** -0.5)
    aim = truth * (1 - doubt) + doubt / training.classes
    fits = [(aim * np.log(softmax(scale * margins))).sum() for scale in _SCALES]
    return Vote(training.schema, vote.state | {"scale": float(_SCALES[np.argmax(fits)])})


def _smoothed(counts: Array, prior: Array) -> Array:
    """Class shares, as if one more row had been seen."""
    return (counts + prior) / (counts.sum(axis=-1, keepdims=True) + 1)
