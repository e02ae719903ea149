"""The native engine: coded baskets in, frequent itemsets out."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from duckmine.baskets.branching import BRANCH_GROUPS, BranchingSearch
from duckmine.baskets.encoding import ITEM_MASK, PART_SHIFT
from duckmine.baskets.guide import Guide, guide_for, stages
from duckmine.compute.arrays import Array, list_offsets, nulls, starts, to_arrow, to_lists, to_struct, view
from duckmine.compute.workers import Workers
from duckmine.errors import Error

# Rows ranked at a time: few enough for the shuffling to stay in the processor's cache.
_SLAB_ROWS = 100_000


class CountItemsets(BranchingSearch):
    def compute(self, workers: Workers) -> pa.Array:
        offsets, codes, counts = np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64)
        if any(len(batch.values) > batch.values.null_count for batch in self._batches):
            offsets, codes, counts = self._mine(workers)
        return to_struct(codes=to_lists(offsets, to_arrow(codes)), count=to_arrow(counts))

    def _mine(self, workers: Workers) -> tuple[Array, Array, Array]:
        # Imported here, because 'auto' opens this task even when the SQL engine has done the work.
        from duckmine.baskets import kernels

        min_count, max_length = self.options["min_count"], self.options["max_length"]
        tails, heads, code_of = self._rank(workers)
        root = kernels.split_root(tails, heads, len(code_of), min_count)
        guide = guide_for(code_of, self.options) if "floors" in self.options else None
        if guide and self.options["kind"] in ("closed", "maximal"):
            return self._mine_closed(workers, tails, heads, root, code_of, guide)

        def search(group: int, allowance: int) -> tuple[Array, int]:
            limits = (min_count, max_length, allowance)
            tree = kernels.search(tails, *root, group, BRANCH_GROUPS, len(code_of), *limits, guide)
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
        from duckmine.baskets import closures

        ranks, counts, positions = root
        holders = np.repeat(heads, np.diff(heads, append=len(tails)))[positions]
        maximal, wide_codes = self.options["kind"] == "maximal", code_of.astype(np.int64)

        def search(group: int, allowance: int) -> tuple[tuple[Array, Array], int]:
            branch = (group, BRANCH_GROUPS)
            found = closures.search(tails, ranks, counts, holders, *branch, wide_codes, guide, maximal, allowance)
            return found, len(found[0])

        branches = [(np.zeros((0, 2), np.int64), np.zeros((0, 1), np.int64))]
        branches += self._branches(workers, search, len(ranks), "itemsets")
        sets, codes = map(np.concatenate, zip(*branches, strict=True))
        return starts(sets[:, 0]), codes[:, 0].astype(code_of.dtype), sets[:, 1]

    def _rank(self, workers: Workers) -> tuple[Array, Array, Array]:
        """The kernels' `tails`, where each basket starts in it, and the code of each rank."""
        from duckmine.baskets import kernels

        codes, sizes = (np.concatenate(part) for part in zip(*map(codes_and_sizes, self._batches), strict=True))
        self._batches.clear()
        if len(codes) + len(sizes) >= 2**31:
            raise Error("The native engine takes up to 2 billion rows; set engine to 'sql'.")
        numbers, code_of = (_numbered_by_part if self.options.get("grouped") else _numbered)(
            codes, self.options["min_count"]
        )
        del codes
        rows = kernels.count_codes(numbers, len(code_of) + 1)[:-1]
        common = np.flatnonzero(rows >= self.options["min_count"])
        ranked = common[np.argsort(rows[common], kind="stable")]
        if "roles" in self.options:
            stage = stages(code_of[ranked], self.options)
            ranked = ranked[np.argsort(stage, kind="stable")][np.count_nonzero(stage == 0) :]
        rank_of = np.full(len(code_of) + 1, len(ranked), np.uint32)
        rank_of[ranked] = np.arange(len(ranked))

        begins = starts(sizes)
        cuts = [
            *np.searchsorted(begins, np.arange(0, len(numbers), max(_SLAB_ROWS, len(ranked)))),
            len(sizes),
        ]
        slabs = workers.map(
            lambda cut: kernels.sort_by_rank(
                numbers[begins[cut[0]] : begins[cut[1]]], sizes[cut[0] : cut[1]], rank_of, len(ranked)
            ),
            pairwise(cuts),
        )
        shifts = starts([len(tails) for tails, _ in slabs]).astype(np.int32)
        heads = np.concatenate([heads + shift for (_, heads), shift in zip(slabs, shifts, strict=False)])
        return np.concatenate([tails for tails, _ in slabs]), heads, code_of[ranked]


def codes_and_sizes(baskets: pa.Array) -> tuple[Array, Array]:
    offsets = list_offsets(baskets)
    items = baskets.values[offsets[0] : offsets[-1]]
    codes = view(items, np.int32 if items.type == pa.int32() else np.int64)
    if items.null_count:
        present = ~nulls(items)
        codes, offsets = codes[present], starts(present)[offsets - offsets[0]]
    return codes, (offsets[1:] - offsets[:-1]).astype(np.int32, copy=False)


def _numbered_by_part(codes: Array, min_count: int) -> tuple[Array, Array]:
    """Closes the gaps between the parts' codes first, which often spares `_numbered` its hash table."""
    items = codes & ITEM_MASK
    width = int(items.max()) + 1
    numbers, packed = _numbered((codes >> PART_SHIFT) * width + items, min_count)
    return numbers, (packed // width << PART_SHIFT) + packed % width


def _numbered(codes: Array, min_count: int) -> tuple[Array, Array]:
    """Small numbers from 0 in place of the codes, and the code of each number, ascending.

    Codes with fewer than `min_count` rows may share the number past the last, which keeps the hash table small.
    """
    highest = int(codes.max())
    if codes.min() >= 0 and highest < len(codes) + 100_000:
        return codes.astype(np.int32, copy=False), np.arange(highest + 1, dtype=codes.dtype)
    import pyarrow.compute as pc

    ordered = np.sort(codes)
    later = ordered[min_count - 1 :]
    common = later[later == ordered[: len(later)]]
    code_of = np.append(common[:1], common[1:][common[1:] != common[:-1]])
    places = pc.index_in(to_arrow(codes), value_set=to_arrow(code_of))
    return np.where(nulls(places), np.int32(len(code_of)), view(places, np.int32)), code_of
