"""The search for the rules that coverage could keep, a premise length at a time.

Coverage keeps a rule only if it is among the `coverage` best that are right about some row. So a search holds only
those, and a premise is not extended if

- it is too rare, or is already right about all its rows;
- one of its items removes no wrong row, for then every extension is outranked by a shorter rule;
- each of its right rows already has enough faultless rules with more support than an extension could have.

None of these changes the classifier. Only `max_length` and `max_candidates` can.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.bitsets import size
from duckmine.compute.workers import Workers
from duckmine.models.rule_classifiers import kernels
from duckmine.models.rule_classifiers.items import Items
from duckmine.models.rule_classifiers.ranking import SIGNIFICANT, Rules, chi_square, covering, weighted_chi_square

# Work between two chances to interrupt, in words of bits.
_PIECE_WORDS = 30_000_000
# Each negated item that a premise may take makes it count as this many times more candidates.
_NEGATION_COST = 5


@dataclass(frozen=True)
class _Level:
    """Premises of one length, in lexical order."""

    premises: Array
    subsets: Array
    """See `kernels.join`."""
    right: Array
    wrong: Array
    ceiling: Array
    """The highest confidence of the premise and its subsets."""

    def __getitem__(self, selection: Array) -> "_Level":
        return _Level(*(array[selection] for array in vars(self).values()))


class Goal:
    """The search for the rules that prescribe one class, or exclude it."""

    def __init__(self, items: Items, options: dict[str, Any], min_count: int, label: int, excludes: bool) -> None:
        self.items, self.options, self.min_count, self.label, self.excludes = items, options, min_count, label, excludes
        sides = [items.members[label], items.everyone & ~items.members[label]]
        self.sides = np.array(sides[::-1] if excludes else sides)
        self.slack = min(options["max_exceptions"] or 0, 64 * len(sides[0]))
        self.negations = options["max_disjunction"] - (not excludes) if options["algorithm"] == "negation" else 0
        right, wrong = size(self.sides)[:, None]
        self.targets, self.rows = int(right[0]), int(right[0] + wrong[0])
        nothing = np.zeros((1, 0), np.int32)
        self.level, self.parents = _Level(nothing, nothing, right, wrong, right / self.rows), 0
        self.best = self._rules(nothing[:0], right[:0], wrong[:0], 0, np.zeros(0))

    @property
    def cost(self) -> int:
        return _NEGATION_COST**self.negations

    def start(self, workers: Workers) -> None:
        workers.checkpoint()
        self._harvest(self.level[self._is_frequent(self.level)], np.zeros(1), workers)

    def candidates(self, most: int) -> Array:
        """The `subsets` of the next level's premises, but no more than `most + 1`. Single items are all given."""
        level, length = self.level, self.level.premises.shape[1]
        if length == 0:
            return np.zeros((self.items.count * len(level.right), 1), np.int32)
        first_child = np.searchsorted(level.subsets[:, -1], np.arange(self.parents + 1))
        joined = np.empty((min(most, int((np.diff(first_child) ** 2).sum()) // 2) + 1, length + 1), np.int32)
        return joined[: kernels.join(level.premises[:, -1].copy(), level.subsets, first_child, joined)].copy()

    def advance(self, subsets: Array, workers: Workers) -> None:
        before, parents = self.level, subsets[:, -1].copy()
        last = before.premises[subsets[:, -2], -1] if subsets.shape[1] > 1 else np.arange(len(subsets), dtype=np.int32)
        premises, counts = np.column_stack([before.premises[parents], last]), np.zeros((len(subsets), 2), np.int64)
        least = 1 if self.options["algorithm"] == "negation" else self.min_count

        def count(piece: slice) -> None:
            held = np.empty_like(self.sides)
            kernels.count(self.items.bits, premises[piece], parents[piece], self.sides, least, held, counts[piece])

        workers.map(count, self._pieces(len(subsets), 1))
        level = _Level(premises, subsets, counts[:, 0], counts[:, 1], counts[:, 0] / np.maximum(counts.sum(axis=1), 1))
        level = level[self._is_frequent(level)]
        level = level[level.wrong < before.wrong[level.subsets].min(axis=1)]
        self.parents = len(before.right)
        self._harvest(level, before.ceiling[level.subsets].max(axis=1), workers)

    def _is_frequent(self, level: _Level) -> Array:
        if self.options["algorithm"] != "negation":
            return level.right >= self.min_count
        # A generalized rule is as frequent as its premise, which for an exclusion includes the class.
        return (level.right > 0) & (level.wrong + (0 if self.excludes else level.right) >= self.min_count)

    def _harvest(self, level: _Level, to_beat: Array, workers: Workers) -> None:
        """Take the level's rules, and keep those of its premises that are worth extending."""
        ended = (level.wrong <= self.slack) & (not self.excludes)
        found = [
            self.best,
            self._plain(level[ended if self.options["algorithm"] == "negation" else level.ceiling > to_beat]),
        ]
        np.maximum(level.ceiling, to_beat, out=level.ceiling)
        level = level[~ended]
        if self.negations:
            pieces = self._pieces(len(level.right), max(self.items.count, 1) ** self.negations)
            found += workers.map(
                lambda piece: self._negated(level[np.arange(piece.start, piece.stop)], workers), pieces
            )
        workers.checkpoint()
        self.best, last = self._select(found)
        bars = np.append(np.where(self.best.wrong == 0, self.best.right, 0), 0)[last]
        promising = np.zeros(len(level.right), bool)
        kernels.can_improve(self.items.bits, level.premises, level.right, self.sides[0], bars, promising)
        self.level = level[promising]

    def _plain(self, level: _Level) -> Rules:
        """The rules with no negated item."""
        weights = chi_square(level.right, level.right + level.wrong, self.targets, self.rows)
        kept = (weights > (0 if self.options["algorithm"] == "cba" else SIGNIFICANT)).nonzero()[0]
        level, weights = level[kept], weights[kept]
        if self.options["algorithm"] == "cmar":
            weights = weighted_chi_square(level.right, level.right + level.wrong, self.targets, self.rows)
        return self._rules(level.premises, level.right, level.wrong, level.premises.shape[1], weights)

    def _negated(self, level: _Level, workers: Workers) -> Rules:
        bits, length, width = self.items.bits[: self.items.count], level.premises.shape[1], self.negations
        held, left = (np.zeros((rows, bits.shape[1]), np.uint64) for rows in (length + 1, width))
        scratch = held, left, np.zeros(len(bits), np.int8), np.zeros((2, width), np.int64)
        best, done, room = self.best[:0], 0, 65_536
        while done < len(level.right):
            facts, found = np.empty((room, 3), np.int64), np.empty((room, width), np.int32)
            finished, count = kernels.negate(
                bits, level.premises[done:], self.sides, self.slack, *scratch, facts, found, workers.stop
            )
            workers.checkpoint()
            nodes, right, wrong = facts[:count, 0] + done, facts[:count, 1], facts[:count, 2]
            weights = chi_square(right, right + wrong, level.right[nodes], (level.right + level.wrong)[nodes])
            kept = np.flatnonzero(weights > SIGNIFICANT)
            items = np.hstack([level.premises[nodes[kept]], np.where(found[kept] < 0, -1, found[kept] + len(bits))])
            best = self._select([best, self._rules(items, right[kept], wrong[kept], length, weights[kept])])[0]
            done, room = done + finished, room if finished else 4 * room
        return best

    def _rules(self, items: Array, right: Array, wrong: Array, length: int, weights: Array) -> Rules:
        labels, lengths = np.full(len(items), self.label), np.full(len(items), length)
        rules = Rules(items, labels, right, wrong, lengths, -weights if self.excludes else weights)
        return rules[right / (right + wrong) >= self.options["min_confidence"]]

    def _select(self, parts: list[Rules]) -> tuple[Rules, Array]:
        """The best rules of each row, and the place among them of each row's last, or -1 if it has too few."""
        rules, coverage = Rules.joined(parts).ranked(), self.options["coverage"] or 1
        if self.negations:
            # One rule can be reached from several premises, each time with other conditions as the negated ones.
            rules = rules[np.sort(np.unique(self.items.fingerprints(rules.items), return_index=True)[1])]
        kept, last = covering(self.items.bits, rules, np.zeros(len(rules)), self.sides, self.sides[0], coverage)
        return rules[kept], np.append(np.cumsum(kept) - 1, -1)[last]

    def _pieces(self, premises: int, passes: int) -> list[slice]:
        step = max(1, _PIECE_WORDS // (passes * self.sides.shape[1]))
        return [slice(first, min(first + step, premises)) for first in range(0, premises, step)]


def search(items: Items, options: dict[str, Any], min_count: int, workers: Workers, notes: list[str]) -> list[Goal]:
    """All goals advance together, so that a limit stops every class at the same length."""
    polarities = {"both": (False, True), "exclude": (True,)}.get(options["polarity"], (False,))
    labels = range(len(items.members))
    goals = [Goal(items, options, min_count, label, excludes) for excludes in polarities for label in labels]
    for goal in goals:
        goal.start(workers)
    allowance, length = options["max_candidates"], 0
    while True:
        candidates = []
        for goal in goals:
            candidates.append(goal.candidates(max(allowance, 0) // goal.cost))
            allowance -= len(candidates[-1]) * goal.cost
        if not any(map(len, candidates)):
            return goals
        if length == options["max_length"] or (allowance < 0 and length > 0):
            limit = "max_length" if length == options["max_length"] else "max_candidates"
            notes.append(f"Premises stop at {length} condition(s), because {limit} is {options[limit]:,}.")
            return goals
        length += 1
        workers.activity = f"counting premises of {length} condition(s)"
        for goal, subsets in zip(goals, candidates, strict=True):
            if len(subsets):
                goal.advance(subsets, workers)
            else:
                goal.level = goal.level[np.zeros(0, int)]
