"""An ordered list of rules, of which the first that holds decides. The last has no conditions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.features.sql_steps import SqlSteps
from duckmine.models import conditions
from duckmine.models.conditions import Condition
from duckmine.models.contract import Decide, Part, Predictor, Schema


class RuleList(Predictor):
    def __init__(self, schema: Schema, state: dict[str, Any]) -> None:
        super().__init__(schema, state)
        self._rules = conditions.unpack(state)
        self._shares: Array = state["shares"]
        if self._rules[-1] or self._shares.shape != (len(self._rules), len(schema.labels)):
            raise ValueError("the rules and their classes do not match")

    @classmethod
    def of(
        cls, schema: Schema, rules: Sequence[Sequence[Condition]], shares: Array, rows: Array, prior: Array
    ) -> "RuleList":
        """`shares` are each rule's class probabilities, and `rows` the training rows behind them."""
        return cls(schema, conditions.pack(rules) | {"shares": shares, "rows": rows, "prior": prior})

    def summary(self) -> str:
        return f"{len(self._rules) - 1:,} rules and a default"

    def outputs(self, matrix: Array) -> Array:
        return self._shares[self._first_match(matrix)]

    def sql(self, steps: SqlSteps) -> list[str]:
        tests = (" AND ".join(condition.sql(steps) for condition in rule) or "1 = 1" for rule in self._rules)
        [rule] = steps.add(["CASE" + "".join(f"\n      WHEN {test} THEN {n}" for n, test in enumerate(tests)) + " END"])
        return [
            f"CASE {rule} {' '.join(f'WHEN {n} THEN {steps.literal(share)}' for n, share in enumerate(shares))} END"
            for shares in self._shares.T
        ]

    def contributions(self, matrix: Array, chosen: Array) -> Array:
        """The rule's gain over the class's overall share, divided equally among its conditions."""
        first, moves = self._first_match(matrix), np.zeros(matrix.shape)
        gains = self._shares[first, chosen] - self.state["prior"][chosen]
        for number in np.unique(first):
            for condition in self._rules[number]:
                moves[first == number, condition.feature] += gains[first == number] / len(self._rules[number])
        return moves

    def grounds(self, matrix: Array, chosen: Array) -> list[str]:
        first = self._first_match(matrix).tolist()
        texts = {
            number: f" by rule {number + 1}: {self._phrase(number)}"
            if self._rules[number]
            else " because no rule applies"
            for number in set(first)
        }
        return [texts[number] for number in first]

    def importances(self) -> Array:
        totals = np.zeros(len(self.schema.features))
        for rule, rows in zip(self._rules, self.state["rows"], strict=True):
            for condition in rule:
                totals[condition.feature] += rows / len(rule)
        return totals

    def describe(self, decide: Decide) -> list[Part]:
        return [
            Part(
                "rule", n + 1, f"{self._phrase(n)} => {self.schema.labels[label]}", label, rows, self._shares[n, label]
            )
            for n, (label, rows) in enumerate(zip(decide(self._shares), self.state["rows"], strict=True))
        ]

    def _phrase(self, number: int) -> str:
        return " and ".join(c.phrase(self.schema.features[c.feature]) for c in self._rules[number]) or "otherwise"

    def _first_match(self, matrix: Array) -> Array:
        columns, masks = np.ascontiguousarray(matrix.T), dict[Condition, Array]()
        first = np.zeros(len(matrix), np.int64)
        for number in range(len(self._rules) - 1, -1, -1):
            for condition in set(self._rules[number]) - masks.keys():
                masks[condition] = condition.holds(columns[condition.feature])
            first[np.logical_and.reduce([np.ones(len(matrix), bool), *map(masks.__getitem__, self._rules[number])])] = (
                number
            )
        return first
