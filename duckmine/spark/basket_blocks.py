"""On an executor: a partition's baskets, which are kept between passes, and each pass over them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from duckmine.calling import calls
from duckmine.compute.arrays import Array, list_offsets, nulls, starts, to_arrow, to_lists, view
from duckmine.errors import Error
from duckmine.functions.baskets import Itemsets
from duckmine.spark import partitions, trie
from duckmine.spark.trie import Trie


class Census(NamedTuple):
    """What a pass learns of some baskets before any threshold is known."""

    baskets: int
    purchases: int
    largest: int
    items: pa.Table
    """`item`, and its number of `rows`, which is at least its number of baskets."""

    def __add__(self, other: "Census") -> "Census":  # type: ignore[override]
        both = pa.concat_tables([self.items, other.items]).group_by("item", use_threads=False)
        items = both.aggregate([("rows", "sum")]).rename_columns({"rows_sum": "rows"})
        return Census(self[0] + other[0], self[1] + other[1], max(self.largest, other.largest), items)


class Piece(NamedTuple):
    """Baskets as numbers in a dictionary of their own, in which NULL is an item too."""

    dictionary: pa.Array
    numbers: Array
    sizes: Array

    @classmethod
    def of(cls, baskets: pa.Array) -> "Piece":
        coded = pc.dictionary_encode(baskets.flatten(), null_encoding="encode")
        numbers = view(coded.indices, np.int32).astype(np.min_scalar_type(len(coded.dictionary)))
        return cls(coded.dictionary, numbers, np.diff(list_offsets(baskets)).astype(np.int32))

    def census(self) -> Census:
        rows = np.bincount(self.numbers, minlength=len(self.dictionary))
        items = pa.table({"item": self.dictionary, "rows": to_arrow(rows)})
        return Census(len(self.sizes), len(self.numbers), int(self.sizes.max()), items)


@dataclass(frozen=True)
class Passes:
    """Each method takes the pieces of a partition, and works on a block of them at a time."""

    items: pa.Array
    """Those that may be frequent, by rank."""
    block_rows: int

    def mine(
        self, pieces: Iterable[Piece], threshold: Callable[[int], int], max_length: int, limit: int
    ) -> Iterator[Trie | None]:
        """Each block's itemsets, at the threshold for its number of baskets. None, and no more, if over `limit`."""
        for sizes, ranks in self._blocks(pieces):
            baskets = pa.table({"ranks": to_lists(starts(sizes), to_arrow(ranks, ranks < 0))})
            options = {"min_count": threshold(len(sizes)), "max_length": max_length, "max_results": limit}
            with partitions.connection() as con:
                try:
                    found = calls.run(Itemsets, {"source": baskets, "item": "ranks", "engine": "native"} | options, con)
                except Error as refusal:
                    if "(max_results)" not in str(refusal):
                        raise
                    yield None
                    return
                lists = found.select("items").to_arrow_table()["items"].combine_chunks()
            yield trie.from_lists(len(self.items), list_offsets(lists), view(lists.values, np.int32))

    def count(self, pieces: Iterable[Piece], itemsets: Trie) -> Iterator[Array]:
        return (trie.Block(len(self.items), *block).count(itemsets) for block in self._blocks(pieces))

    def extend(self, pieces: Iterable[Piece], itemsets: Trie, groups: int) -> Iterator[tuple[int, tuple[Array, Array]]]:
        for block in self._blocks(pieces):
            yield from trie.Block(len(self.items), *block).extend(itemsets, groups)

    def _blocks(self, pieces: Iterable[Piece]) -> Iterator[tuple[Array, Array]]:
        """The sizes of baskets and the ranks of their items, -1 for those that have none."""
        for run in partitions.gathered(pieces, lambda piece: len(piece.numbers), self.block_rows):
            found = pc.index_in(pa.concat_arrays([piece.dictionary for piece in run]), value_set=self.items)
            rank_of = np.where(nulls(found), np.int32(-1), view(found, np.int32))
            firsts = starts([len(piece.dictionary) for piece in run])
            ranks = [rank_of[first:][piece.numbers] for piece, first in zip(run, firsts, strict=False)]
            yield np.concatenate([piece.sizes for piece in run]), np.concatenate(ranks)
