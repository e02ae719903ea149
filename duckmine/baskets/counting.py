"""The native engine: coded baskets in, frequent itemsets out."""

import numpy as np
import pyarrow as pa

from duckmine.baskets.branching import BRANCH_GROUPS, BranchingSearch, has_items
from duckmine.baskets.guide import Guide, guide_for
from duckmine.compute.arrays import Array, starts, to_arrow, to_lists, to_struct
from duckmine.compute.workers import Workers

_BYTES_PER_ITEMSET = 64


class CountItemsets(BranchingSearch):
    def most_bytes(self, fed_bytes: int) -> int:
        # A few baskets can hold millions of itemsets. Pairs grow more slowly, and have a far higher limit.
        may_multiply = self.batches("baskets") and not self.options["pairs"]
        return super().most_bytes(fed_bytes) + (_BYTES_PER_ITEMSET * self.options["limit"] if may_multiply else 0)

    def compute(self, workers: Workers) -> pa.Array:
        offsets, codes, counts = np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64)
        if has_items(self.batches("baskets")):
            offsets, codes, counts = self._mine(workers)
        return to_struct(codes=to_lists(offsets, to_arrow(codes)), count=to_arrow(counts))

    def _mine(self, workers: Workers) -> tuple[Array, Array, Array]:
        # Imported here, because 'auto' opens this task even when the SQL engine has done the work.
        from duckmine.baskets import kernels, ranking

        min_count, max_length = self.options["min_count"], self.options["max_length"]
        tails, heads, code_of = ranking.rank(self.batches("baskets"), self.options, workers)
        root = ranking.split_root(tails, heads, len(code_of), min_count, workers)
        guide = guide_for(code_of, self.options) if "floors" in self.options else None
        if guide and self.options["kind"] in ("closed", "maximal"):
            return self._mine_closed(workers, tails, heads, root, code_of, guide)

        def search(group: int, allowance: int) -> tuple[Array, int]:
            limits = (min_count, max_length, allowance)
            tree = kernels.search(tails, *root, group, BRANCH_GROUPS, len(code_of), *limits, guide, workers.stop)
            return tree, len(tree)

        trees = self._branches(workers, search, len(root[0]), "itemsets")
        first_row = starts([len(tree) for tree in trees])
        first_code = starts([tree[:, 0].sum() for tree in trees])
        offsets = np.zeros(first_row[-1] + 1, np.int64)
        codes = np.empty(first_code[-1], code_of.dtype)
        counts = np.empty(first_row[-1], np.int64)
        workers.sized_for(len(counts)).map(
            lambda t: kernels.spell(trees[t], code_of, first_row[t], first_code[t], offsets, codes, counts),
            range(len(trees)),
        )
        return offsets, codes, counts

    def _mine_closed(
        self, workers: Workers, tails: Array, heads: Array, root: tuple[Array, ...], code_of: Array, guide: Guide
    ) -> tuple[Array, Array, Array]:
        from duckmine.baskets import closures, ranking

        ranks, counts, positions = root
        holders = ranking.to_heads(positions, tails, heads, workers)
        maximal, wide_codes = self.options["kind"] == "maximal", code_of.astype(np.int64)

        def search(group: int, allowance: int) -> tuple[tuple[Array, Array], int]:
            branch, limits = (group, BRANCH_GROUPS), (allowance, workers.stop)
            found = closures.search(tails, ranks, counts, holders, *branch, wide_codes, guide, maximal, *limits)
            return found, len(found[0])

        branches = [(np.zeros((0, 2), np.int64), np.zeros((0, 1), np.int64))]
        branches += self._branches(workers, search, len(ranks), "itemsets")
        sets, codes = map(np.concatenate, zip(*branches, strict=True))
        return starts(sets[:, 0]), codes[:, 0].astype(code_of.dtype), sets[:, 1]
