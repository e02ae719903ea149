"""On the driver: the passes that find the frequent itemsets of baskets held by the executors.

Usually two do (Savasere, Omiecinski and Navathe): each block is mined at its share of the threshold, and whatever
any block found is then counted in all. Where that share is so low that a block finds too much, as in a skewed
partition or at a low min_count, the itemsets are instead grown by one item a pass, at the threshold itself.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import RDD

from duckmine.compute.arrays import Array
from duckmine.spark import frames, trie
from duckmine.spark.basket_blocks import Census, Passes
from duckmine.spark.trie import Trie

BLOCK_ROWS = 4_000_000
MOST_CANDIDATES = 5_000_000

# A block's threshold is above this if the whole can spare it, so that a few large baskets do not flood a tiny block.
_LEAST_SLACK = 4


class TooManyError(Exception):
    """There are more frequent itemsets than the limit."""


class Searcher:
    def __init__(self, pieces: RDD, census: Census, items: pa.Array, min_count: int, max_length: int) -> None:
        """`items` are those that may be frequent, from rare to common."""
        self._pieces = frames.in_few_tasks(pieces, -(-census.purchases // BLOCK_ROWS))
        self._blocks = self._pieces.getNumPartitions() + census.purchases // BLOCK_ROWS
        """At most."""
        self._passes, self._baskets = Passes(items, BLOCK_ROWS), census.baskets
        self._min_count, self._max_length = min_count, max_length

    def search(self, limit: int, *, singles_are_free: bool) -> tuple[Trie, Array]:
        """Itemsets and their exact counts, among which are all the frequent ones."""
        itemsets = trie.singles(len(self._passes.items))
        if not trie.size(itemsets):
            return itemsets, np.zeros(0, np.int64)
        candidates = self._candidates()
        counts = self._run(Passes.count, operator.add, candidates or itemsets)
        if singles_are_free:
            limit += int(np.count_nonzero(counts[: trie.size(itemsets)] >= self._min_count))
        if candidates is None:
            self._refuse_if_one_block_proves_it(limit)
            itemsets, counts = self._by_levels(itemsets, counts, limit)
        if np.count_nonzero(counts >= self._min_count) > limit:
            raise TooManyError
        return candidates or itemsets, counts

    def _candidates(self) -> Trie | None:
        # An itemset that no block reports has at most the sum of the blocks' slacks, which is under min_count.
        slack, baskets, most = self._min_count - 1, self._baskets, MOST_CANDIDATES
        each = min(_LEAST_SLACK, slack // (2 * self._blocks))
        shared = slack - each * self._blocks

        def threshold(size: int) -> int:
            return 1 + each + shared * size // baskets

        def merged(first: Trie | None, second: Trie | None) -> Trie | None:
            both = first and second and trie.union(first, second)
            return both if both and trie.size(both[1:]) <= most else None

        return self._run(Passes.mine, merged, threshold, self._max_length, most)

    def _refuse_if_one_block_proves_it(self, limit: int) -> None:
        """Growing level by level would come to the same refusal, but slowly."""
        min_count = self._min_count

        def overflows(passes: Passes, pieces: Any, max_length: int) -> Iterable[bool]:
            return (found is None for found in passes.mine(pieces, lambda _: min_count, max_length, limit))

        if self._max_length > 2 and self._run(overflows, operator.or_, self._max_length):
            raise TooManyError

    def _by_levels(self, itemsets: Trie, counts: Array, limit: int) -> tuple[Trie, Array]:
        min_count, groups = self._min_count, min(4 * self._blocks, 1024)
        while len(itemsets) < self._max_length and len(itemsets[-1]) > 1:
            room = limit - np.count_nonzero(counts >= min_count)
            summed = self._mapped(Passes.extend, itemsets, groups).reduceByKey(trie.add_counts).values()
            frequent = summed.map(lambda group: np.array(group)[:, group[1] >= min_count])
            # Cut short past the limit, so that a level far over it never reaches the driver.
            keys, found = frequent.treeReduce(lambda a, b, room=room: np.hstack([a, b])[:, : max(room, 0) + 1])
            if len(keys) > room:
                raise TooManyError
            order = np.argsort(keys)
            itemsets, counts = [*itemsets, keys[order]], np.concatenate([counts, found[order]])
        return itemsets, counts

    def _mapped(self, work: Callable[..., Iterable[Any]], *arguments: Any) -> RDD:
        passes = self._passes
        return self._pieces.mapPartitions(lambda pieces: work(passes, pieces, *arguments))

    def _run(self, work: Callable[..., Iterable[Any]], merge: Callable[[Any, Any], Any], *arguments: Any) -> Any:
        return self._mapped(work, *arguments).treeReduce(merge)
