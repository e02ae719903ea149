"""On an executor: blocks of binned rows, and what each adds to the trees that are being grown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.models.trees.binning import Binned, Bins
from duckmine.models.trees.grower import Grower, entries_of
from duckmine.models.trees.layout import CHILDREN, FIRST, ROW_BITS, ROW_MASK, Rows, Settings, Tree
from duckmine.models.trees.targets import TargetCoding

Bud = tuple[int, int]
"""A node that may yet be split: the number of its tree, and its own."""


class BinnedBlock(NamedTuple):
    by_row: Array
    target: Array
    folds: Array


class Share(NamedTuple):
    """A block's rows of one node."""

    by_row: Array
    target: Array
    weights: Array


@dataclass(frozen=True)
class Growth:
    """Tree 0 learns from every row, and tree n from all but fold n - 1."""

    bins: Bins
    coding: TargetCoding
    settings: Settings

    def histograms(self, blocks: Iterable[BinnedBlock], trees: Sequence[Tree], buds: Sequence[Bud]) -> Iterator[Array]:
        """One array, with the sum for each bud, unless there is no block."""
        sums = None
        for block in blocks:
            for place, entries, grower in self._entries(block, trees, buds):
                histogram = grower.histogram(entries)
                sums = np.zeros((len(buds), len(histogram)), np.int64) if sums is None else sums
                sums[place] += histogram
        if sums is not None:
            yield sums

    def shares(self, block: BinnedBlock, trees: Sequence[Tree], buds: Sequence[Bud]) -> Iterator[tuple[int, Share]]:
        for place, entries, _ in self._entries(block, trees, buds):
            rows, weights = entries & ROW_MASK, entries >> ROW_BITS
            yield (
                place,
                Share(block.by_row[rows], block.target[rows], weights.astype(np.min_scalar_type(weights.max()))),
            )

    def split(self, histogram: Array, sums: Array | None) -> Tree:
        """A node and its children."""
        nothing = self._rows(np.zeros((0, len(self.bins.features)), np.uint16), np.zeros(0, np.int32))
        grower = Grower(nothing, self.settings._replace(max_depth=1), 0)
        return grower.grow(np.zeros(0, np.int64), sums=sums, histogram=histogram)

    def subtree(self, shares: Iterable[Share], sums: Array, depth: int) -> Tree:
        by_row, target, weights = map(np.concatenate, zip(*shares, strict=True))
        settings = self.settings._replace(max_depth=self.settings.max_depth - depth)
        entries = entries_of(np.arange(len(target)), weights.astype(np.int64))
        return Grower(self._rows(by_row, target), settings, len(entries)).grow(entries, sums=sums)

    def leaf_sums(self, block: BinnedBlock, trials: Sequence[Tree]) -> list[Array]:
        held_out = (np.flatnonzero(block.folds == fold) for fold in range(len(trials)))
        return [
            self.coding.leaf_sums(tree, block.by_row, rows, block.target[rows])
            for tree, rows in zip(trials, held_out, strict=True)
        ]

    def _rows(self, by_row: Array, target: Array) -> Rows:
        binned = Binned(self.bins.features, self.bins.edges, np.ascontiguousarray(by_row.T), by_row)
        return self.coding.rows(binned, target)

    def _entries(
        self, block: BinnedBlock, trees: Sequence[Tree], buds: Sequence[Bud]
    ) -> Iterator[tuple[int, Array, Grower]]:
        """The place of each bud that some rows reach, and their entries."""
        grower = Grower(self._rows(block.by_row, block.target), self.settings, len(block.target))
        places: Mapping[Bud, int] = {bud: place for place, bud in enumerate(buds)}
        for number in sorted({number for number, _ in buds}):
            tree, rows = trees[number], np.flatnonzero(block.folds != number - 1)
            waiting = [(0, entries_of(rows, self.settings.whole_weight))]
            while waiting:
                node, entries = waiting.pop()
                if len(entries) and (number, node) in places:
                    yield places[number, node], entries, grower
                elif len(entries) and tree.nodes[node, CHILDREN]:
                    waiting += enumerate(grower.deal(tree, node, entries), int(tree.nodes[node, FIRST]))
