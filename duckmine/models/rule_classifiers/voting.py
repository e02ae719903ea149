"""Rules that all vote: each one that holds adds its weight to its class, and the largest sum wins."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.bitsets import to_mask
from duckmine.features.sql_steps import SqlSteps
from duckmine.models import conditions
from duckmine.models.conditions import Condition
from duckmine.models.contract import Decide, Part, Predictor, Schema
from duckmine.models.matching import Matcher, tally

_NAMED_RULES = 5


class Vote(Predictor):
    """The probabilities are the softmax of `base + scale * sums`, or `fallback` where no rule holds.

    With a `damping`, the sums are first divided by it plus the size of all the weights cast: chi-square weights say
    which class wins, but are on no scale of odds.
    """

    def __init__(self, schema: Schema, state: dict[str, Any]) -> None:
        super().__init__(schema, state)
        self._rules = conditions.unpack(state)
        self._labels: Array = state["labels"].astype(np.int64)
        self._weights: Array = state["weights"].astype(np.float64)
        self._classes = len(schema.labels)
        if (
            any(state[name].shape != (len(self._rules),) for name in ("labels", "weights", "rows", "confidences"))
            or any(state[name].shape != (self._classes,) for name in ("base", "fallback"))
            or ((self._labels < 0) | (self._labels >= self._classes)).any()
        ):
            raise ValueError("the rules and their classes do not match")
        self._matcher = Matcher(self._rules, len(schema.features))
        # Votes for a class and votes against it are summed apart, which also gives the size of them all.
        self._columns = self._labels + self._classes * (self._weights < 0)

    @classmethod
    def of(cls, schema: Schema, rules: Sequence[Sequence[Condition]], **state: Any) -> "Vote":
        return cls(schema, conditions.pack(rules) | state)

    def summary(self) -> str:
        return f"{len(self._rules):,} rules that vote"

    def margins(self, matrix: Array) -> tuple[Array, Array]:
        """The damped sums, as a row for each class, and whether any rule voted."""
        holders, rules = self._matcher.holders(matrix), np.arange(len(self._rules))
        sums = tally(holders, len(matrix), 2 * self._classes, rules, self._columns, np.abs(self._weights)).T.copy()
        margins, cast = sums[: self._classes] - sums[self._classes :], sums.sum(axis=0)
        return margins / (cast + self.state["damping"]) if self.state["damping"] else margins, cast > 0

    def outputs(self, matrix: Array) -> Array:
        margins, voted = self.margins(matrix)
        shares = softmax(self.state["base"][:, None] + self.state["scale"] * margins)
        return np.where(voted, shares, self.state["fallback"][:, None]).T

    def sql(self, steps: SqlSteps) -> list[str]:
        votes: list[list[str]] = [[] for _ in range(2 * self._classes)]
        for rule, column, weight in zip(self._rules, self._columns, np.abs(self._weights), strict=True):
            votes[column].append(
                f"CASE WHEN {conditions.rule_sql(rule, steps)} THEN {steps.literal(weight)} ELSE 0 END"
            )
        sums = steps.add(steps.double(steps.total(terms)) for terms in votes)
        [cast] = steps.add([steps.total(sums)])
        damped = f" / ({cast} + {steps.literal(self.state['damping'])})" if self.state["damping"] else ""
        scores = steps.add(
            f"{steps.literal(base)} + {steps.literal(self.state['scale'])} * ({pro} - {contra}){damped}"
            for base, pro, contra in zip(self.state["base"], sums, sums[self._classes :], strict=False)
        )
        return [
            f"CASE WHEN {cast} > 0 THEN {share} ELSE {steps.literal(fallback)} END"
            for share, fallback in zip(steps.softmax(scores), self.state["fallback"], strict=True)
        ]

    def contributions(self, matrix: Array, chosen: Array) -> Array:
        """Each vote's lead for the class over the average other class, divided equally among its conditions."""
        holders, moves = self._matcher.holders(matrix), np.zeros(matrix.shape)
        rules, features, shares = conditions.feature_shares(self._rules)
        for label in np.unique(chosen):
            leads = self._weights * np.where(self._labels == label, 1, -1 / max(self._classes - 1, 1))
            amounts = tally(holders, len(matrix), matrix.shape[1], rules, features, leads[rules] * shares)
            moves[chosen == label] = amounts[chosen == label]
        return moves

    def grounds(self, matrix: Array, chosen: Array) -> list[str]:
        order = np.argsort(-np.abs(self._weights), kind="stable")
        holds = to_mask(self._matcher.holders(matrix)[order], len(matrix)).T
        texts = {n: f"rule {n + 1}, {self._phrase(n)} ({self._weights[n]:+.3g})" for n in order[holds.any(axis=0)]}

        def words(voters: Array) -> str:
            rest = voters[_NAMED_RULES:]
            named = [texts[number] for number in voters[:_NAMED_RULES]]
            if len(rest):
                sums = np.bincount(self._labels[rest], self._weights[rest])
                totals = (f"{self.schema.labels[label]} {sums[label]:+.3g}" for label in np.flatnonzero(sums).tolist())
                named.append(f"and {len(rest):,} lighter rule(s) ({', '.join(totals)})")
            return f" by the vote of {'; '.join(named)}" if named else " because no rule applies"

        return [words(order[row]) for row in holds]

    def importances(self) -> Array:
        rules, features, shares = conditions.feature_shares(self._rules)
        cast = np.abs(self._weights) * self.state["rows"]
        return np.bincount(features, cast[rules] * shares, len(self.schema.features)).astype(float)

    def describe(self, decide: Decide) -> list[Part]:
        state, labels = self.state, self.schema.labels
        predictions = np.where(self._weights > 0, self._labels, np.nan)
        parts = [
            Part("rule", n + 1, self._phrase(n), *facts)
            for n, facts in enumerate(zip(predictions, state["rows"], state["confidences"], self._weights, strict=True))
        ]
        if not state["damping"]:
            parts += [
                Part("base", n + 1, f"always => {labels[n]}", n, value=base) for n, base in enumerate(state["base"])
            ]
        [default] = decide(state["fallback"][None])
        return [
            *parts,
            Part("default", 1, f"otherwise => {labels[default]}", default, np.nan, state["fallback"][default]),
        ]

    def _phrase(self, number: int) -> str:
        premise = conditions.rule_phrase(self._rules[number], self.schema.features, self.state["has_missing"])
        return f"{premise} => {'not ' * int(self._weights[number] < 0)}{self.schema.labels[self._labels[number]]}"


def softmax(scores: Array) -> Array:
    """Of a row of scores for each class."""
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)
