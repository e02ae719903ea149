"""C4.5's rule sets: each path loses the conditions that do not earn their place, and each class its idle rules."""

import math
from collections.abc import Sequence

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.models.conditions import Condition, merged
from duckmine.models.contract import Training
from duckmine.models.matching import Matcher
from duckmine.models.rule_list import RuleList
from duckmine.models.trees.pruning import pessimistic_errors

Rule = tuple[Condition, ...]
# Sets of rows are Python integers, a bit for each row.
Rows = int


def simplified_rules(paths: Sequence[tuple[list[Condition], Array]], training: Training) -> RuleList:
    """`paths` gives each leaf's conditions and class shares."""
    matrix, count = training.matrix(), len(training.cases)
    everyone, members = (1 << count) - 1, [_bits(training.target == label) for label in range(training.classes)]

    tests = [*dict.fromkeys(condition for path, _ in paths for condition in path)]
    tested = Matcher([[test] for test in tests], matrix.shape[1]).holders(matrix)
    holders = {test: int.from_bytes(rows.tobytes(), "little") for test, rows in zip(tests, tested, strict=True)}

    candidates: list[dict[Rule, Rows]] = [{} for _ in members]
    for path, shares in paths:
        training.workers.checkpoint()
        label = int(shares.argmax())
        kept, covered = _generalise(path, [holders[condition] for condition in path], members[label], everyone)
        if kept and covered:
            candidates[label][tuple(sorted(merged(kept), key=lambda condition: condition.feature))] = covered

    bits_per_test = math.log2(len(training.schema.features)) + 1
    groups = [
        _worth_their_bits(rules, rows, count, bits_per_test) for rules, rows in zip(candidates, members, strict=True)
    ]
    ordered: list[tuple[Rule, Rows]] = []
    left, waiting = everyone, list(range(len(members)))
    while waiting:
        # The class whose rules wrongly claim the fewest rows that are still undecided goes next.
        label = min(waiting, key=lambda label: (_union(groups[label]) & left & ~members[label]).bit_count())
        waiting.remove(label)
        for rule, covered in sorted(groups[label].items(), key=lambda pair: -(pair[1] & members[label]).bit_count()):
            decided = covered & left
            if 2 * (decided & members[label]).bit_count() > decided.bit_count():
                ordered.append((rule, decided))
                left &= ~covered
    ordered.append(((), left or everyone))
    counts = np.array([[(rows & of_class).bit_count() for of_class in members] for _, rows in ordered], np.float64)
    prior = np.bincount(training.target, minlength=len(members)) / count
    rows = counts.sum(axis=1)
    return RuleList.of(training.schema, [rule for rule, _ in ordered], counts / rows[:, None], rows, prior)


def _bits(mask: Array) -> Rows:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _union(rules: dict[Rule, Rows]) -> Rows:
    rows = 0
    for covered in rules.values():
        rows |= covered
    return rows


def _generalise(
    path: list[Condition], holders: list[Rows], right: Rows, everyone: Rows
) -> tuple[list[Condition], Rows]:
    """Drop conditions, the least useful first, while the pessimistic error rate does not rise."""
    path = list(path)
    while True:
        before, after = [everyone], [everyone]
        for forward, backward in zip(holders, reversed(holders), strict=True):
            before.append(before[-1] & forward)
            after.append(after[-1] & backward)
        covers = [before[place] & after[len(path) - 1 - place] for place in range(len(path))] + [before[-1]]
        sizes = np.array([rows.bit_count() for rows in covers], np.float64)
        rates = pessimistic_errors(sizes - [(rows & right).bit_count() for rows in covers], sizes) / np.maximum(
            sizes, 1e-9
        )
        best = int(rates.argmin())
        if best == len(path) or len(path) == 1:
            return path, before[-1]
        del path[best], holders[best]


def _worth_their_bits(rules: dict[Rule, Rows], members: Rows, count: int, bits_per_test: float) -> dict[Rule, Rows]:
    """A subset of one class's rules that is short to describe together with its mistakes, found by hill climbing."""

    def length(covered: Rows) -> float:
        claimed, right = covered.bit_count(), (covered & members).bit_count()
        return _bits_to_pick(claimed, claimed - right) + _bits_to_pick(count - claimed, members.bit_count() - right)

    def cost(rule: Rule) -> float:
        # Quinlan halves the cost of rules, since many tests would have served as well; their order is free.
        return 0.5 * (len(rule) * bits_per_test - math.lgamma(len(rule) + 1) / math.log(2))

    # Smallest first: each rule is dropped if the larger ones, with the smaller ones kept so far, do as well.
    ranked = sorted(rules, key=lambda rule: (rules[rule] & members).bit_count())
    larger = [0]
    for rule in reversed(ranked):
        larger.append(larger[-1] | rules[rule])
    kept, covered = {}, 0
    for place, rule in enumerate(ranked):
        without = covered | larger[len(ranked) - 1 - place]
        if length(without | rules[rule]) + cost(rule) < length(without):
            kept[rule] = rules[rule]
            covered |= rules[rule]
    return kept


def _bits_to_pick(among: int, picked: int) -> float:
    return (math.lgamma(among + 1) - math.lgamma(picked + 1) - math.lgamma(among - picked + 1)) / math.log(2)
