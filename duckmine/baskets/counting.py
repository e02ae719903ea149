"""The native engine: coded baskets in, frequent itemsets out."""

from typing import Any

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, list_offsets, starts, to_arrow, to_lists, to_struct, view
from duckmine.compute.task import Task
from duckmine.compute.workers import Workers
from duckmine.errors import Error

# Fixed, so that the order of the result does not depend on the number of threads.
_BRANCH_GROUPS = 32
# Rows ranked at a time: few enough for the shuffling to stay in the processor's cache.
_SLAB_ROWS = 200_000
_ROWS_WORTH_THREADS = 50_000


class CountItemsets(Task):
    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(options)
        self._batches: list[tuple[Array, Array]] = []

    def feed(self, part: str, rows: pa.Array) -> None:
        self._batches.append((np.diff(list_offsets(rows)), view(rows.flatten(), np.int32)))

    def compute(self, workers: Workers) -> pa.Array:
        offsets, codes, counts = np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64)
        if self._batches:
            offsets, codes, counts = self._mine(workers)
        return to_struct(codes=to_lists(offsets, to_arrow(codes)), count=to_arrow(counts))

    def _mine(self, workers: Workers) -> tuple[Array, Array, Array]:
        # Imported here, because 'auto' opens this task even when the SQL engine has done the work.
        from duckmine.baskets import kernels

        sizes, items = (np.concatenate(part) for part in zip(*self._batches, strict=True))
        self._batches.clear()
        if len(items) + len(sizes) >= 2**31:
            raise Error("The native engine takes up to 2 billion rows; set engine to 'sql'.")
        light = workers if len(items) > _ROWS_WORTH_THREADS else workers.alone()
        rows_per_code = kernels.count_codes(items)
        code_of = np.argsort(rows_per_code, kind="stable").astype(np.int32)
        rank_of = np.argsort(code_of).astype(np.int32)

        begins = starts(sizes)
        tails = np.empty(len(items) + len(sizes), np.int32)
        heads = (begins[:-1] + np.arange(len(sizes))).astype(np.int32)
        slabs = [*np.unique(np.searchsorted(begins[:-1], np.arange(0, len(items), _SLAB_ROWS))), len(sizes)]
        light.map(
            lambda slab: kernels.sort_by_rank(items, begins, slab[0], slab[1], rank_of, tails),
            zip(slabs, slabs[1:], strict=False),
        )
        del items
        min_count, max_length = self.options["min_count"], self.options["max_length"]
        root = kernels.split_root(tails, heads, len(code_of), min_count)

        found: list[int] = []

        def search(group: int) -> Array:
            allowance = self.options["limit"] - sum(found)
            records = kernels.search(
                tails, *root, group, _BRANCH_GROUPS, len(code_of), min_count, max_length, allowance
            )
            found.append(len(records))
            if sum(found) > self.options["limit"]:
                raise Error(self.options["too_many"])
            return records

        trees = workers.map(search, range(min(_BRANCH_GROUPS, len(root[0]))))
        first_row = starts([len(tree) for tree in trees])
        first_code = starts([tree[:, 0].sum() for tree in trees])
        offsets = np.zeros(first_row[-1] + 1, np.int64)
        codes = np.empty(first_code[-1], np.int32)
        counts = np.empty(first_row[-1], np.int64)
        (workers if len(counts) > _ROWS_WORTH_THREADS else workers.alone()).map(
            lambda t: kernels.spell(trees[t], code_of, first_row[t], first_code[t], offsets, codes, counts),
            range(len(trees)),
        )
        return offsets, codes, counts
