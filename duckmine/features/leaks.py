"""Finding the features that give the target away."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, to_numbers
from duckmine.compute.vocabulary import Vocabulary
from duckmine.compute.workers import Workers
from duckmine.features.cases import Cases, columns_of
from duckmine.features.encoder import Encoder
from duckmine.features.feature import Feature
from duckmine.features.source import Batch, CaseSource

# With fewer rows than this, values that never repeat or that follow the target may do so by chance.
TELLING_ROWS = 20


def target_reader(labels: Sequence[str]) -> Callable[[pa.Array], Array]:
    """From a batch's target to numbers, or to places among `labels` if there are any."""
    return Vocabulary(list(labels)).codes if labels else to_numbers


def find_leaks(
    features: Sequence[Feature], labels: Sequence[str], sample: Cases, cases: CaseSource, workers: Workers
) -> dict[str, bool]:
    """The columns whose feature alone tells the target, and whether each is a plain copy of it."""
    kind, read = _Pairs if labels else _Moments, target_reader(labels)
    suspects = list(features)
    for rows in (sample, cases) if len(sample) < len(cases) else (sample,):
        if not suspects:
            return {}
        encoder = Encoder(suspects)

        def gather(batch: Batch, encoder: Encoder = encoder) -> list[_Pairs | _Moments]:
            y = read(batch.target)
            return [kind.of(x, y, len(labels)) for x in np.ascontiguousarray(encoder.encode(batch.inputs).T)]

        found = rows.fold(columns_of(suspects), gather, lambda a, b: list(map(kind.plus, a, b)), workers)
        # A sample can clear a feature only by rows that speak against it: it may lack a rare label altogether.
        test = kind.may_tell if len(rows) < len(cases) else kind.tells
        telling = [(feature, each) for feature, each in zip(suspects, found, strict=True) if test(each)]
        suspects = [feature for feature, _ in telling]
    return {feature.column: each.is_copy(feature, labels) for feature, each in telling}


class _Pairs(NamedTuple):
    """A feature beside labels."""

    pairs: frozenset[tuple[float, int]] | None
    """Of a known value and a label; None if they are more than the labels."""
    rows: Array
    """By label: first of the rows where the value is unknown, then of the others."""

    @classmethod
    def of(cls, x: Array, y: Array, labels: int) -> "_Pairs":
        known = x == x
        rows = np.bincount(y + labels * known, minlength=2 * labels).reshape(2, labels)
        if len(set(zip(x[known][: 4 * labels].tolist(), y[known][: 4 * labels].tolist(), strict=True))) > labels:
            return cls(None, rows)  # Nearly always, and quickly.
        pairs = np.unique(x[known] + 1j * y[known])
        return cls(frozenset((z.real, int(z.imag)) for z in pairs.tolist()) if len(pairs) <= labels else None, rows)

    def plus(self, other: "_Pairs") -> "_Pairs":
        pairs = None if self.pairs is None or other.pairs is None else self.pairs | other.pairs
        return _Pairs(pairs if pairs is None or len(pairs) <= self.rows.shape[1] else None, self.rows + other.rows)

    def may_tell(self) -> bool:
        return self._unknown_follows_label() or self._value_follows_label()

    def tells(self) -> bool:
        return bool(self.rows.any(axis=1).all() and self._unknown_follows_label()) or self._is_one_to_one()

    def is_copy(self, feature: Feature, labels: Sequence[str]) -> bool:
        return self._is_one_to_one() and all(feature.show(x).strip("'") == labels[y] for x, y in self.pairs or ())

    def _is_one_to_one(self) -> bool:
        return bool(self.rows[1].sum() >= TELLING_ROWS and len(self.pairs or ()) > 1 and self._value_follows_label())

    def _value_follows_label(self) -> bool:
        pairs = self.pairs
        return pairs is not None and all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True))

    def _unknown_follows_label(self) -> bool:
        return bool((np.count_nonzero(self.rows, axis=1) <= 1).all() and not (self.rows[0] * self.rows[1]).any())


class _Moments(NamedTuple):
    """A feature beside amounts, over the rows where it is known."""

    rows: int
    equal: int
    means: Array
    products: Array
    """Of the deviations from the means."""

    @classmethod
    def of(cls, x: Array, y: Array, _labels: int) -> "_Moments":
        both = np.array([x, y]).compress(x == x, axis=1)
        with np.errstate(all="ignore"):
            means = both.sum(axis=1) / max(both.shape[1], 1)
            both -= means[:, None]
            return cls(both.shape[1], int(np.count_nonzero(x == y)), means, np.einsum("ar,br->ab", both, both))

    def plus(self, other: "_Moments") -> "_Moments":
        rows = self.rows + other.rows
        with np.errstate(all="ignore"):
            step, share = other.means - self.means, other.rows / max(rows, 1)
            products = self.products + other.products + np.outer(step, step) * self.rows * share
            return _Moments(rows, self.equal + other.equal, self.means + step * share, products)

    def may_tell(self) -> bool:
        # Deviations from a mean that was rounded are tiny, and not 0.
        with np.errstate(all="ignore"):
            never_vary = (self.products.diagonal() <= 1e-24 * self.rows * self.means**2).all()
        return self.rows < TELLING_ROWS or bool(never_vary) or self.tells()

    def tells(self) -> bool:
        with np.errstate(all="ignore"):
            correlation = self.products[0, 1] / np.sqrt(self.products[0, 0]) / np.sqrt(self.products[1, 1])
        return self.rows >= TELLING_ROWS and bool(1 - 1e-9 < abs(correlation) < 2)

    def is_copy(self, feature: Feature, labels: Sequence[str]) -> bool:
        return self.equal == self.rows
