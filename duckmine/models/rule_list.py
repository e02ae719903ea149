"""An ordered list of rules, of which the first that holds decides. The last has no conditions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.features.sql_steps import SqlSteps
from duckmine.models import conditions
from duckmine.models.conditions import Condition
from duckmine.models.contract import Decide, Part, Predictor, Schema
from duckmine.models.matching import Matcher


class RuleList(Predictor):
    def __init__(self, schema: Schema, state: dict[str, Any]) -> None:
        super().__init__(schema, state)
        self._rules = conditions.unpack(state)
        self._shares: Array = state["shares"]
        if self._rules[-1] or self._shares.shape != (len(self._rules), len(schema.labels)):
            raise ValueError("the rules and their classes do not match")
        self._matcher = Matcher(self._rules, len(schema.features))

    @classmethod
    def of(
        cls,
        schema: Schema,
        rules: Sequence[Sequence[Condition]],
        shares: Array,
        rows: Array,
        prior: Array,
        **more: Array,
    ) -> "RuleList":
        """`shares` are each rule's class probabilities, and `rows` the training rows behind them."""
        return cls(schema, conditions.pack(rules) | {"shares": shares, "rows": rows, "prior": prior} | more)

    def summary(self) -> str:
        return f"{len(self._rules) - 1:,} rules and a default"

    def outputs(self, matrix: Array) -> Array:
        return self._shares[self._matcher.first(matrix)]

    def sql(self, steps: SqlSteps) -> list[str]:
        tests = (conditions.rule_sql(rule, steps) for rule in self._rules)
        [rule] = steps.add(["CASE" + "".join(f"\n      WHEN {test} THEN {n}" for n, test in enumerate(tests)) + " END"])
        return [
            f"CASE {rule} {' '.join(f'WHEN {n} THEN {steps.literal(share)}' for n, share in enumerate(shares))} END"
            for shares in self._shares.T
        ]

    def contributions(self, matrix: Array, chosen: Array) -> Array:
        """The rule's gain over the class's overall share, divided equally among its conditions."""
        first, moves = self._matcher.first(matrix), np.zeros(matrix.shape)
        gains = self._shares[first, chosen] - self.state["prior"][chosen]
        for number in np.unique(first):
            for condition in self._rules[number]:
                moves[first == number, condition.feature] += gains[first == number] / len(self._rules[number])
        return moves

    def grounds(self, matrix: Array, chosen: Array) -> list[str]:
        first = self._matcher.first(matrix).tolist()
        texts = {
            number: f" by rule {number + 1}: {self._phrase(number)}"
            if self._rules[number]
            else " because no rule applies"
            for number in set(first)
        }
        return [texts[number] for number in first]

    def importances(self) -> Array:
        rules, features, shares = conditions.feature_shares(self._rules)
        return np.bincount(features, self.state["rows"][rules] * shares, len(self.schema.features)).astype(float)

    def describe(self, decide: Decide) -> list[Part]:
        return [
            Part(
                "rule", n + 1, f"{self._phrase(n)} => {self.schema.labels[label]}", label, rows, self._shares[n, label]
            )
            for n, (label, rows) in enumerate(zip(decide(self._shares), self.state["rows"], strict=True))
        ]

    def _phrase(self, number: int) -> str:
        return conditions.rule_phrase(self._rules[number], self.schema.features, self.state.get("has_missing"))
