"""Rules as arrays: their measures, their order, and choosing among them by the rows they cover."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.models.rule_classifiers import kernels

SIGNIFICANT = 3.8415  # Chi-square with one degree of freedom, at 5%.


@dataclass(frozen=True)
class Rules:
    items: Array
    """A row for each rule, padded with -1."""
    labels: Array
    right: Array
    wrong: Array
    lengths: Array
    """Of the premise, without the negated items."""
    weights: Array
    """Negative for a rule that excludes its label."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, selection: Array | slice) -> "Rules":
        return Rules(*(getattr(self, field.name)[selection] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Rules"]) -> "Rules":
        items = np.full((sum(map(len, parts)), max(part.items.shape[1] for part in parts)), -1, np.int32)
        end = 0
        for part in parts:
            items[end : end + len(part), : part.items.shape[1]] = part.items
            end += len(part)
        return cls(items, *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)[1:]))

    def ranked(self) -> "Rules":
        """By confidence, then support, then fewer items. Ties keep their order."""
        errors = self.wrong / (self.right + self.wrong)
        return self[np.lexsort(((self.items >= 0).sum(axis=1), self.lengths, -self.right, errors))]


def covering(bits: Array, rules: Rules, aims: Array, targets: Array, rows: Array, coverage: int) -> tuple[Array, Array]:
    """Which ranked rules are right about one of the `rows` that fewer than `coverage` kept rules hold for.

    A rule is right about `targets[its aim]`. Also gives, for each row, the rule that completed its cover, or -1.
    """
    aims, last = aims.astype(np.int64), np.full(64 * len(rows), -1, np.int32)
    needs = np.full(len(last), coverage, np.int16)
    kernels.cover(bits, rules.items, aims, targets, rows.copy(), needs, np.empty_like(rows), last)
    return aims >= 0, last


def chi_square(joint: Array, premise: Array, label: Array | int, rows: Array | int) -> Array:
    """Of the two-by-two table with these margins; negative if the premise makes the label rarer."""
    joint, premise = joint.astype(float), premise.astype(float)
    excess, margins = joint * rows - premise * label, premise * (rows - premise) * label * (rows - label)
    return rows * excess * np.abs(excess) / np.maximum(margins, 1)


def weighted_chi_square(joint: Array, premise: Array, label: int, rows: int) -> Array:
    """CMAR's weight: chi-square, times its share of the most that these margins allow."""
    return chi_square(joint, premise, label, rows) ** 2 / chi_square(np.minimum(premise, label), premise, label, rows)
