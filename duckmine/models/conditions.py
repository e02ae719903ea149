"""A test on one feature, as intervals, as words and as SQL. Paths and rules are made of them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.features.feature import Feature
from duckmine.features.sql_steps import SqlSteps


@dataclass(frozen=True)
class Condition:
    """`above < value <= up_to` for a number, or that a category is among `codes`."""

    feature: int
    above: float = -math.inf
    up_to: float = math.inf
    codes: frozenset[int] | None = None
    or_unknown: bool = False
    """Whether it holds for a NULL or an unseen category."""
    outside: bool = False
    """The number is outside its two finite bounds. Such a condition cannot be merged with another."""

    def __and__(self, other: "Condition") -> "Condition":
        return replace(
            self,
            above=max(self.above, other.above),
            up_to=min(self.up_to, other.up_to),
            codes=None if self.codes is None or other.codes is None else self.codes & other.codes,
            or_unknown=self.or_unknown and other.or_unknown,
        )

    @property
    def only_unknown(self) -> bool:
        return self.above >= self.up_to if self.codes is None else not self.codes

    def opposite(self, feature: Feature) -> "Condition":
        """It holds exactly where this one does not."""
        flipped = Condition(self.feature, or_unknown=not self.or_unknown)
        if self.codes is not None:
            return replace(flipped, codes=frozenset(self._others(feature)))
        if self.only_unknown:
            return flipped
        if math.isinf(self.above):
            return replace(flipped, above=self.up_to)
        if math.isinf(self.up_to):
            return replace(flipped, up_to=self.above)
        return replace(flipped, above=self.above, up_to=self.up_to, outside=not self.outside)

    def intervals(self) -> list[tuple[float, float]]:
        """The known values that it holds for, each run of them as `(above, up_to)`."""
        if self.codes is not None:
            firsts = sorted(code for code in self.codes if code - 1 not in self.codes)
            lasts = sorted(code for code in self.codes if code + 1 not in self.codes)
            return [(first - 1, last) for first, last in zip(firsts, lasts, strict=True)]
        return [(-math.inf, self.above), (self.up_to, math.inf)] if self.outside else [(self.above, self.up_to)]

    def phrase(self, feature: Feature, mention_unknown: bool = True) -> str:
        if self.only_unknown:
            return f"{feature.name} is unknown"
        if self.outside:
            known = f"not ({feature.phrase_range(self.above, self.up_to)})"
        elif self.codes is None:
            known = feature.phrase_range(self.above, self.up_to)
        elif not (others := self._others(feature)):
            known = f"{feature.name} is known"
        else:
            shorter = len(others) < len(self.codes)
            known = feature.phrase_among(others if shorter else self.codes, negated=shorter)
        return f"({known} or unknown)" if self.or_unknown and mention_unknown else known

    def sql(self, steps: SqlSteps) -> str:
        """True where it holds; false or NULL elsewhere."""
        value = steps.inputs[self.feature]
        if self.codes is not None and self.or_unknown:
            others = self._others(steps.features[self.feature])
            return f"({steps.among(self.feature, others)}) IS NOT TRUE" if others else "1 = 1"
        if self.only_unknown:
            return f"{value} IS NULL" if self.or_unknown else "1 = 0"
        if self.codes is not None:
            return steps.among(self.feature, sorted(self.codes))
        bounds = ((">", self.above), ("<=", self.up_to))
        known = " AND ".join(f"{value} {test} {steps.literal(bound)}" for test, bound in bounds if math.isfinite(bound))
        known = f"NOT ({known})" if self.outside else known or f"{value} IS NOT NULL"
        return f"({known} OR {value} IS NULL)" if self.or_unknown else known

    def _others(self, feature: Feature) -> list[int]:
        return [code for code in range(len(feature.categories)) if code not in (self.codes or ())]


def merged(conditions: Iterable[Condition]) -> list[Condition]:
    """The same conjunction, with one condition for each feature where that is possible."""
    by_feature: dict[int | Condition, Condition] = {}
    for condition in conditions:
        key = condition if condition.outside else condition.feature
        by_feature[key] = by_feature.get(key, condition) & condition
    return list(by_feature.values())


def rule_phrase(rule: Sequence[Condition], features: Sequence[Feature], has_missing: Array | None = None) -> str:
    """Unknown values are mentioned only for the features that had some in training."""
    phrases = (c.phrase(features[c.feature], has_missing is None or has_missing[c.feature]) for c in rule)
    return " and ".join(phrases) or "otherwise"


def rule_sql(rule: Sequence[Condition], steps: SqlSteps) -> str:
    return " AND ".join(condition.sql(steps) for condition in rule) or "1 = 1"


def feature_shares(rules: Sequence[Sequence[Condition]]) -> tuple[Array, Array, Array]:
    """For each condition: its rule, its feature, and its equal share of the rule."""
    lengths = np.array([len(rule) for rule in rules], np.int64)
    rule_of = np.repeat(np.arange(len(rules)), lengths)
    return rule_of, np.array([c.feature for rule in rules for c in rule], np.int64), 1 / lengths[rule_of]


def pack(rules: Sequence[Sequence[Condition]]) -> dict[str, Array]:
    """Lists of conditions as arrays for a model's state."""
    flat = [condition for rule in rules for condition in rule]
    # The last of each is the number of its codes, or else -1 for inside its bounds and -2 for outside them.
    tests = [(c.feature, c.or_unknown, -1 - c.outside if c.codes is None else len(c.codes)) for c in flat]
    return {
        "rule_lengths": np.array([len(rule) for rule in rules], np.int64),
        "condition_tests": np.array(tests, np.int64).reshape(-1, 3),
        "condition_bounds": np.array([(c.above, c.up_to) for c in flat], np.float64).reshape(-1, 2),
        "condition_codes": np.array([code for c in flat for code in sorted(c.codes or ())], np.int64),
    }


def unpack(state: dict[str, Array]) -> list[list[Condition]]:
    codes = iter(state["condition_codes"].tolist())
    flat = (
        Condition(
            feature,
            above,
            up_to,
            None if count < 0 else frozenset([next(codes) for _ in range(count)]),
            bool(unknown),
            count == -2,
        )
        for (feature, unknown, count), (above, up_to) in zip(
            state["condition_tests"].tolist(), state["condition_bounds"].tolist(), strict=True
        )
    )
    return [[next(flat) for _ in range(length)] for length in state["rule_lengths"].tolist()]
