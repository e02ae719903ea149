"""A tree on Spark.

Large nodes are split a level a pass, from the sum of every block's histograms. Then one shuffle sends each small
node's rows to one task, which grows all that lies below it.
"""

import operator

import numpy as np
from pyspark import RDD

from duckmine.compute.arrays import Array
from duckmine.features import shuffling
from duckmine.features.cases import columns_of
from duckmine.features.encoder import Encoder
from duckmine.features.leaks import target_reader
from duckmine.features.source import Batch
from duckmine.models.contract import Brief, Predictor
from duckmine.models.trees import grafting, one_tree
from duckmine.models.trees.binning import Bins
from duckmine.models.trees.cutting import SAMPLE_ROWS, Cutter
from duckmine.models.trees.grower import histogram_lanes
from duckmine.models.trees.layout import CHILDREN, DEPTH, FIRST, Settings, Tree
from duckmine.models.trees.targets import ORIGIN_ROWS, TargetCoding
from duckmine.spark import frames
from duckmine.spark.cases import Block, SpreadCases
from duckmine.spark.tree_blocks import BinnedBlock, Bud, Growth

# What one task may take to grow a subtree, and to add up histograms.
SUBTREE_BYTES, _HISTOGRAM_BYTES = 512 << 20, 128 << 20


def learn(cases: SpreadCases, brief: Brief) -> Predictor:
    return one_tree.grow_and_prune(_SpreadRows(cases, brief), brief)


class _SpreadRows:
    def __init__(self, cases: SpreadCases, brief: Brief) -> None:
        self.bins, self.has_missing = bins, _ = _bins(cases, brief)
        self.coding, self._count = TargetCoding(brief.classes), len(cases)
        if not brief.classes:
            first, census = cases.first(ORIGIN_ROWS).numbers("target"), cases.census
            self.coding = TargetCoding.of_amounts(first, census.lowest, census.highest, len(cases))
        encoder, read = Encoder(bins.features), target_reader(brief.schema.labels)

        def binned(block: Block) -> BinnedBlock:
            folds = one_tree.folds_by_lot(shuffling.lots_of(block.keys))
            return BinnedBlock(bins.of_matrix(encoder.encode(block.rows.inputs)), read(block.rows.target), folds)

        self._blocks: RDD[BinnedBlock] = cases.converted(binned)
        self._cores = self._blocks.context.defaultParallelism
        self._small = min(SUBTREE_BYTES // (8 * len(bins.features) + 100), len(cases) // max(2, self._cores))

    def grow(self, settings: Settings, trials: bool) -> tuple[Tree, list[one_tree.Trial]]:
        growth = Growth(self.bins, self.coding, settings)
        trees = [grafting.seedling() for _ in range(1 + trials * one_tree.FOLDS_BY_LOT)]
        large, small = [(number, 0) for number in range(len(trees))], list[Bud]()
        at_once = max(1, _HISTOGRAM_BYTES // (8 * histogram_lanes(self.bins.offsets, settings)))
        while large:
            buds, large = large[:at_once], large[at_once:]
            trees = _grafted(trees, buds, self._splits(growth, trees, buds))
            for number, node in buds:
                nodes, sums = trees[number].nodes, trees[number].sums
                for child in range(nodes[node, FIRST], nodes[node, FIRST] + nodes[node, CHILDREN]):
                    if nodes[child, DEPTH] < settings.max_depth:
                        (large if sums[child, -1] > self._small else small).append((number, child))
        if small:
            small.sort(key=lambda bud: -trees[bud[0]].sums[bud[1], -1])
            trees = _grafted(trees, small, self._subtrees(growth, trees, small))
        tree, *others = map(grafting.in_growing_order, trees)
        if not others:
            return tree, []
        sums = self._blocks.map(lambda block: growth.leaf_sums(block, others))
        return tree, list(zip(others, sums.treeReduce(lambda a, b: list(map(operator.add, a, b))), strict=True))

    def _splits(self, growth: Growth, trees: list[Tree], buds: list[Bud]) -> list[Tree]:
        parts = self._blocks.mapPartitions(lambda blocks: growth.histograms(blocks, trees, buds))
        return [
            growth.split(histogram, trees[number].sums[node] if node else None)
            for (number, node), histogram in zip(buds, parts.treeReduce(operator.add), strict=True)
        ]

    def _subtrees(self, growth: Growth, trees: list[Tree], buds: list[Bud]) -> list[Tree]:
        roots = [(trees[number].sums[node], int(trees[number].nodes[node, DEPTH])) for number, node in buds]
        tasks = min(len(buds), max(self._cores, 2 * len(trees) * self._count // self._small))
        shares = self._blocks.flatMap(lambda block: growth.shares(block, trees, buds)).groupByKey(tasks, int)
        with frames.collecting("The tree", "set max_depth or min_leaf"):
            grown = dict(shares.map(lambda each: (each[0], growth.subtree(each[1], *roots[each[0]]))).collect())
        return [grown[place] for place in range(len(buds))]


def _grafted(trees: list[Tree], buds: list[Bud], subtrees: list[Tree]) -> list[Tree]:
    return [
        grafting.graft(
            tree, {node: subtree for (of, node), subtree in zip(buds, subtrees, strict=True) if of == number}
        )
        for number, tree in enumerate(trees)
    ]


def _bins(cases: SpreadCases, brief: Brief) -> tuple[Bins, Array]:
    """And whether each feature is ever unknown."""
    features, encoder = brief.schema.features, Encoder(brief.schema.features)
    sample = cases.first(SAMPLE_ROWS).matrix(features, brief.workers)
    numbers = [place for place, feature in enumerate(features) if not feature.is_category]
    cutters = [Cutter(sample[:, place], len(cases), one_tree.BINS) for place in numbers]

    def survey(batch: Batch) -> tuple[list[Array], Array]:
        columns = np.ascontiguousarray(encoder.encode(batch.inputs).T)
        return list(map(Cutter.notable, cutters, columns[numbers])), np.asarray(np.isnan(columns).any(axis=1))

    def merge(one: tuple[list[Array], Array], other: tuple[list[Array], Array]) -> tuple[list[Array], Array]:
        return list(map(Cutter.fewer, cutters, map(np.append, one[0], other[0]))), one[1] | other[1]

    notable, has_missing = cases.fold(columns_of(features), survey, merge, brief.workers)
    edges = dict(zip(numbers, map(Cutter.edges, cutters, notable), strict=True))
    return Bins(features, [edges.get(place, np.zeros(0)) for place in range(len(features))]), has_missing
