"""From batches of coded baskets to `tails`, with the items ranked from rare to common.

What grows with the rows is allocated by NumPy and written forwards, so that it can spill.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from duckmine.baskets import pacing
from duckmine.baskets.constraints import UNUSED
from duckmine.baskets.encoding import ITEM_MASK, PART_SHIFT
from duckmine.baskets.guide import stages
from duckmine.baskets.tails import END, MOST_ENTRIES, ONE, frequent_extensions, positions_after
from duckmine.compute.arrays import Array, list_offsets, nulls, starts, to_arrow, view
from duckmine.compute.jit import kernel
from duckmine.compute.workers import Workers
from duckmine.errors import Error

# Rows ranked at a time: few enough for the shuffling to stay in the processor's cache.
_SLAB_ROWS = 100_000


def rank(batches: list[pa.Array], options: dict[str, Any], workers: Workers) -> tuple[Array, Array, Array]:
    """`tails`, where each basket starts in it, and the code of each rank. Empties `batches`."""
    workers.activity = "ranking items"
    codes, sizes = codes_and_sizes(batches, workers)
    number = _numbered_by_part if options.get("grouped") else _numbered
    numbers, code_of = number(codes, options["min_count"], workers)
    del codes
    rows = np.zeros(len(code_of) + 1, np.int64)
    for piece in pacing.pieces(len(numbers), workers):
        _count(numbers[piece], rows)
    common = np.flatnonzero(rows[:-1] >= options["min_count"])
    ranked = common[np.argsort(rows[common], kind="stable")]
    if "roles" in options:
        stage = stages(code_of[ranked], options)
        ranked = ranked[np.argsort(stage, kind="stable")][np.count_nonzero(stage == UNUSED) :]
    rank_of = np.full(len(code_of) + 1, len(ranked), np.uint32)
    rank_of[ranked] = np.arange(len(ranked))
    entries = int(rows[ranked].sum()) + len(sizes)
    if entries > MOST_ENTRIES:
        raise Error(
            f"The baskets and the rows of their frequent items come to {entries:,}, but the native engine takes "
            f"{MOST_ENTRIES:,}; raise min_support or min_count, or set engine to 'sql'."
        )
    return *_lay_out(numbers, sizes, rank_of, len(ranked), entries, workers), code_of[ranked]


def split_root(tails: Array, heads: Array, items: int, min_count: int, workers: Workers) -> tuple[Array, Array, Array]:
    """The frequent ranks in order, their counts, and their positions."""
    workers.activity = "indexing baskets"
    scratch, seen = np.zeros(items, np.int32), np.empty(items + 1, np.uint32)
    ranks, counts, _ = frequent_extensions(tails, heads, min_count, scratch, seen, workers.stop)
    workers.checkpoint()
    order = np.argsort(ranks)
    ranks, counts = ranks[order], counts[order]
    positions = positions_after(tails, heads, ranks, counts, scratch, workers.stop)
    workers.checkpoint()
    return ranks, counts, positions


def to_heads(positions: Array, tails: Array, heads: Array, workers: Workers) -> Array:
    """Overwrites each position with the head of its basket."""
    head_at = pacing.spread(heads, heads, len(tails), workers)
    for piece in pacing.pieces(len(positions), workers):
        positions[piece] = head_at[positions[piece]]
    return positions


def codes_and_sizes(batches: list[pa.Array], workers: Workers) -> tuple[Array, Array]:
    """The codes of all the lists, without NULLs, and how many each list has. Empties `batches`."""
    dtype = np.int32 if batches and batches[0].type.value_type == pa.int32() else np.int64
    codes = np.empty(sum(len(batch.values) for batch in batches), dtype)
    sizes = np.empty(sum(map(len, batches)), np.int32)
    at = basket = 0
    batches.reverse()
    while batches:
        workers.checkpoint()
        batch = batches.pop()
        offsets = list_offsets(batch)
        items = batch.values[offsets[0] : offsets[-1]]
        own = view(items, dtype)
        if items.null_count:
            present = ~nulls(items)
            own, offsets = own[present], starts(present)[offsets - offsets[0]]
        codes[at : at + len(own)], sizes[basket : basket + len(batch)] = own, offsets[1:] - offsets[:-1]
        at, basket = at + len(own), basket + len(batch)
    return codes[:at], sizes


def _numbered_by_part(codes: Array, min_count: int, workers: Workers) -> tuple[Array, Array]:
    """Closes the gaps between the parts' codes, in place, which often spares `_numbered` its hash table."""
    width = 1 + max(int((codes[piece] & ITEM_MASK).max()) for piece in pacing.pieces(len(codes), workers))
    for piece in pacing.pieces(len(codes), workers):
        codes[piece] = (codes[piece] >> PART_SHIFT) * width + (codes[piece] & ITEM_MASK)
    numbers, packed = _numbered(codes, min_count, workers)
    return numbers, (packed // width << PART_SHIFT) + packed % width


def _numbered(codes: Array, min_count: int, workers: Workers) -> tuple[Array, Array]:
    """Small numbers from 0 in place of the codes, and the code of each number, ascending.

    Codes with fewer than `min_count` rows may share the number past the last, which keeps the hash table small.
    """
    highest = int(codes.max())
    if codes.min() >= 0 and highest < len(codes) + 100_000:
        return _narrowed(codes, workers), np.arange(highest + 1, dtype=codes.dtype)
    import pyarrow.compute as pc

    code_of = _common(codes, min_count, workers)
    numbers = np.empty(len(codes), np.int32)
    # In pieces, because what Arrow allocates cannot spill. Each piece builds the hash table anew.
    for piece in pacing.pieces(len(codes), workers, max(pacing.WAVE_ROWS, 4 * len(code_of))):
        places = pc.index_in(to_arrow(codes[piece]), value_set=to_arrow(code_of))
        numbers[piece] = np.where(nulls(places), np.int32(len(code_of)), view(places, np.int32))
    return numbers, code_of


def _narrowed(codes: Array, workers: Workers) -> Array:
    if codes.dtype == np.int32:
        return codes
    numbers = np.empty(len(codes), np.int32)
    for piece in pacing.pieces(len(codes), workers):
        numbers[piece] = codes[piece]
    return numbers


def _common(codes: Array, min_count: int, workers: Workers) -> Array:
    """The codes with at least `min_count` rows, ascending. Counted in pieces, since a sort cannot be interrupted."""
    done = pacing.WAVE_ROWS
    distinct, counts = np.unique(codes[:done], return_counts=True)
    while done < len(codes):
        workers.checkpoint()
        # A piece is no shorter than what it is merged into, which keeps the merging linear.
        piece = codes[done : done + max(pacing.WAVE_ROWS, len(distinct))]
        more, more_counts = np.unique(piece, return_counts=True)
        distinct, counts, done = np.append(distinct, more), np.append(counts, more_counts), done + len(piece)
        workers.checkpoint()
        order = np.argsort(distinct, kind="stable")
        distinct = distinct[order]
        firsts = np.flatnonzero(np.append(True, distinct[1:] != distinct[:-1]))
        distinct, counts = distinct[firsts], np.add.reduceat(counts[order], firsts)
    return distinct[counts >= min_count]


def _lay_out(
    numbers: Array, sizes: Array, rank_of: Array, ranks: int, entries: int, workers: Workers
) -> tuple[Array, Array]:
    begins, slab_rows = starts(sizes), max(_SLAB_ROWS, ranks)
    slabs = list(pairwise([*np.searchsorted(begins, np.arange(0, len(numbers), slab_rows)), len(sizes)]))
    tails, heads = np.empty(entries, np.int32), np.empty(len(sizes), np.int32)

    def sort(slab: tuple[int, int]) -> tuple[Array, Array]:
        first, end = slab
        return _sort_by_rank(numbers[begins[first] : begins[end]], sizes[first:end], rank_of, ranks)

    at = 0
    for wave in pacing.pieces(len(slabs), workers, max(2 * workers.threads, pacing.WAVE_ROWS // slab_rows)):
        for (first, end), (own_tails, own_heads) in zip(slabs[wave], workers.map(sort, slabs[wave]), strict=True):
            tails[at : at + len(own_tails)], heads[first:end] = own_tails, own_heads + at
            at += len(own_tails)
    return tails, heads


@kernel
def _count(numbers: Array, counts: Array) -> None:
    for number in numbers:
        counts[np.uint32(number)] += 1


@kernel
def _sort_by_rank(codes: Array, sizes: Array, rank_of: Array, ranks: int) -> tuple[Array, Array]:
    """`tails` for these baskets, and where each starts. Transposing twice sorts them and shows repeats.

    Codes of rank `ranks` are too rare, and are dropped.
    """
    kept, ends = np.empty(len(codes) + 1, np.uint32), np.zeros(ranks + 1, np.uint32)
    cursors = np.empty(len(sizes) + 1, np.uint32)
    at = total = np.uint64(0)
    for basket in range(len(sizes)):
        cursors[basket] = total
        for _ in range(sizes[basket]):
            kept[total] = rank_of[np.uint32(codes[at])]
            total += np.uint64(kept[total] != ranks)
            at += ONE
    cursors[-1] = total
    for rank in kept[:total]:
        ends[rank + ONE] += 1
    for rank in range(ranks):
        ends[rank + 1] += ends[rank]
    holders = np.empty(total, np.uint32)
    for basket in range(len(sizes)):
        for entry in range(cursors[basket], cursors[basket + 1]):
            holders[ends[kept[entry]]] = basket
            ends[kept[entry]] += 1
        cursors[basket] += basket
    heads, tails = np.empty(len(sizes), np.int32), np.empty(np.int64(total) + len(sizes), np.int32)
    for basket in range(len(sizes)):
        heads[basket] = cursors[basket]
    begin = np.uint32(0)
    for rank in range(ranks):
        previous = -1
        for holder in holders[begin : ends[rank]]:
            if holder != previous:
                tails[cursors[holder]] = rank
                cursors[holder] += 1
            previous = holder
        begin = ends[rank]
    for cursor in cursors[:-1]:
        tails[cursor] = END
    return tails, heads
