"""The training rows as items: a category, a range of a number, or a NULL."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.bitsets import size, to_bits
from duckmine.compute.workers import Workers
from duckmine.errors import listing
from duckmine.features.cases import Cases, dealing_order
from duckmine.features.feature import Feature
from duckmine.models.conditions import Condition, merged
from duckmine.models.contract import Training
from duckmine.models.matching import Matcher
from duckmine.models.trees.binning import bin_cases

_CUT_CANDIDATES = 1024
_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Items:
    """The rows are sorted by class, so that counting one class reads only its own words."""

    features: Sequence[Feature]
    conditions: list[Condition]
    bits: Array
    """The rows of each item, and then those of each item's opposite."""
    members: Array
    """The rows of each class."""
    has_missing: Array

    @property
    def count(self) -> int:
        return len(self.conditions)

    @property
    def everyone(self) -> Array:
        return np.bitwise_or.reduce(self.members)

    def rule(self, items: Array) -> list[Condition]:
        return merged(self._condition(item) for item in items.tolist() if item >= 0)

    def fingerprints(self, rules: Array) -> Array:
        """Equal for lists of items that rule out the same values, such as `a = 1` and `not a = 0` of a two-valued `a`.

        No list may hold both an item and the opposite of an item of the same feature.
        """
        return self._ruled_out[rules].sum(axis=1)

    @cached_property
    def _ruled_out(self) -> Array:
        """For each item, each opposite and the padding: the sum of a random word for each value that it rules out."""
        owners = np.array([condition.feature for condition in self.conditions], int)
        words = np.random.default_rng(0).integers(2**64, size=self.count + len(self.features), dtype=np.uint64)
        own, rare = words[: self.count], words[self.count :]
        # A feature's values that are too rare to be items count as one more.
        has_rare = np.bincount(owners, size(self.bits[: self.count]), len(self.features)) < size(self.everyone)
        totals = rare * has_rare
        np.add.at(totals, owners, own)
        return np.concatenate([totals[owners] - own, own, np.zeros(1, np.uint64)])

    def _condition(self, item: int) -> Condition:
        condition = self.conditions[item % self.count]
        return condition if item < self.count else condition.opposite(self.features[condition.feature])


def itemize(training: Training, min_count: int) -> Items:
    """The items that at least `min_count` rows have."""
    features, classes = training.schema.features, training.classes
    given = {name.lower(): edges for name, edges in (training.options["bins"] or {}).items()}
    binned = bin_cases(training.cases, features, _CUT_CANDIDATES, training.workers, last_use=False)
    items, uncut, has_missing = list[Condition](), [], binned.has_missing
    for place, (feature, edges, bins) in enumerate(zip(features, binned.edges, binned.by_column, strict=True)):
        training.workers.checkpoint()
        if feature.is_category:
            common = np.flatnonzero(np.bincount(bins)[1:] >= min_count).tolist()
            items += [Condition(place, codes=frozenset([code])) for code in common]
        else:
            if (cuts := given.get(feature.column.lower())) is None:
                counts = np.bincount(bins.astype(int) * classes + training.target, minlength=(len(edges) + 1) * classes)
                cuts = edges[entropy_cuts(counts.reshape(-1, classes)[1:])].tolist()
            if cuts:
                items += [Condition(place, *bounds) for bounds in pairwise([-math.inf, *sorted(set(cuts)), math.inf])]
            else:
                uncut.append(feature.name)
        if has_missing[place]:
            items.append(unknown(place, feature.is_category))
    if uncut:
        training.notes.append(f"No cut of {listing(map(repr, uncut))} tells the classes apart; bins can set some.")
    order = dealing_order(training.target, stratified=True)
    bits = _holders(items, training.cases.subset(order), features, training.workers)
    frequent = np.flatnonzero(size(bits) >= min_count)
    with_opposites = np.empty((2 * len(frequent), bits.shape[1]), np.uint64)
    for place, number in enumerate(frequent):
        training.workers.checkpoint()
        with_opposites[place], with_opposites[len(frequent) + place] = bits[number], ~bits[number]
    labels = training.target[order]
    return Items(
        features,
        [items[number] for number in frequent],
        with_opposites,
        np.array([to_bits(labels == label) for label in range(classes)]),
        has_missing,
    )


def _holders(items: list[Condition], cases: Cases, features: Sequence[Feature], workers: Workers) -> Array:
    """The rows of each item, found a feature at a time, so that no matrix of all the rows is needed."""
    bits, owners = np.empty((len(items), -(-len(cases) // 64)), np.uint64), np.array([item.feature for item in items])

    def fill(place: int) -> None:
        own = np.flatnonzero(owners == place)
        matcher = Matcher([[replace(items[number], feature=0)] for number in own], 1)
        values = cases.encode([features[place]])
        for first in range(0, len(values), _ROWS_AT_ONCE):
            workers.checkpoint()
            holders = matcher.holders(values[first : first + _ROWS_AT_ONCE])
            bits[own, first // 64 : first // 64 + holders.shape[1]] = holders

    workers.sized_for(len(cases)).map(fill, np.unique(owners).tolist(), "finding the rows of each item")
    return bits


def unknown(feature: int, is_category: bool) -> Condition:
    return Condition(feature, math.inf, codes=frozenset() if is_category else None, or_unknown=True)


def entropy_cuts(counts: Array) -> Sequence[int]:
    """Fayyad and Irani's method. `counts[value, class]` is for ascending values; a cut follows each value returned."""
    values = np.flatnonzero(counts.any(axis=1))
    below = np.vstack([np.zeros(counts.shape[1]), np.cumsum(counts[values], axis=0)])
    cuts, waiting = [], [(0, len(values))]
    while waiting:
        first, end = waiting.pop()
        if end - first < 2:
            continue
        whole, lefts = below[end] - below[first], below[first + 1 : end] - below[first]
        remaining = _information(lefts) + _information(whole - lefts)
        best = int(remaining.argmin())
        parts = np.array([whole, lefts[best], whole - lefts[best]])
        rows, present, information = parts.sum(axis=1), np.count_nonzero(parts, axis=1), _information(parts)
        labelling = math.log2(3 ** int(present[0]) - 2) - (present * information / rows * [1, -1, -1]).sum()
        if information[0] - remaining[best] > math.log2(rows[0] - 1) + labelling:
            cuts.append(int(values[first + best]))
            waiting += [(first, first + best + 1), (first + best + 1, end)]
    return sorted(cuts)


def _information(counts: Array) -> Array:
    """The entropy in bits of each row of class counts, times its total."""
    totals = counts.sum(axis=1)
    return totals * np.log2(totals) - (counts * np.log2(np.maximum(counts, 1))).sum(axis=1)
