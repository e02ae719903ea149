"""The target as what each row adds to a histogram, for trees that fit the target itself."""

from typing import NamedTuple

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.errors import Error
from duckmine.models.trees.binning import Binned
from duckmine.models.trees.layout import GINI, MOMENTS, Rows, Settings, Tree
from duckmine.models.trees.walking import leaves_of_bins

MAX_ROWS = 2**30
ORIGIN_ROWS = 1001


class TargetCoding(NamedTuple):
    classes: int
    origin: float = 0.0
    """The value that amounts are measured from."""
    unit: float = 1.0

    @classmethod
    def of(cls, target: Array, classes: int) -> "TargetCoding":
        return (
            cls(classes) if classes else cls.of_amounts(target[:ORIGIN_ROWS], target.min(), target.max(), len(target))
        )

    @classmethod
    def of_amounts(cls, first: Array, lowest: float, highest: float, rows: int) -> "TargetCoding":
        origin = float(np.sort(first)[len(first) // 2])
        return cls(0, origin, fixed_point_unit(float(max(origin - lowest, highest - origin)), rows))

    def settings(self, max_depth: int | None) -> Settings:
        settings = Settings(GINI if self.classes else MOMENTS, self.classes, gradient_unit=self.unit)
        return settings._replace(max_depth=max_depth or settings.max_depth)

    def rows(self, binned: Binned, target: Array) -> Rows:
        addends = np.empty((len(target), 2), np.int64)
        if self.classes:
            np.bitwise_and(target, 1, out=addends[:, 1])
            np.subtract(1, addends[:, 1], out=addends[:, 0])
            return rows_of(binned, addends, (target >> 1).astype(np.uint16) if self.classes > 2 else None)
        addends[:, 0], addends[:, 1] = np.rint((target - self.origin) / self.unit), 1
        return rows_of(binned, addends)

    def leaf_sums(self, tree: Tree, by_row: Array, rows: Array, truth: Array) -> Array:
        """As a tree's `sums`, of some other rows, for its leaves only: by class or of the amounts, and then a count."""
        leaves, width = leaves_of_bins(tree, by_row, rows), max(self.classes, 1)
        cells = leaves * np.int64(width) + truth if self.classes else leaves
        sums = np.bincount(cells, None if self.classes else truth - self.origin, len(tree.nodes) * width)
        return np.column_stack([sums.reshape(-1, width), np.bincount(leaves, minlength=len(tree.nodes))])


def fixed_point_unit(largest: float, rows: int) -> float:
    """A power of two so small that `rows` numbers up to `largest`, counted in it, just fit an int64."""
    if largest > 1e30:
        raise Error(f"The target has values as large as {largest:.3g}, too large to square; scale it down.")
    return float(np.ldexp(1.0, max(np.frexp(largest)[1] + rows.bit_length() - 62, -500)))


def rows_of(binned: Binned, addends: Array, pair_of: Array | None = None) -> Rows:
    if len(addends) > MAX_ROWS:
        raise Error(f"On one machine, trees take up to {MAX_ROWS:,} rows; train on a sample, or on Spark.")
    is_category = np.array([feature.is_category for feature in binned.features])
    pair_of = np.zeros(0, np.uint16) if pair_of is None else pair_of
    return Rows(binned.by_column.ravel(), binned.by_row.ravel(), binned.offsets, is_category, addends, pair_of)
