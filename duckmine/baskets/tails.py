"""The passes over ranked baskets that every search is made of.

`tails` holds every basket's ranks in order, each basket ended by END. So the baskets that hold an itemset are just
positions in `tails`: what follows each position is what may extend it. Positions ascend, so a pass reads forwards.

A pass that sees `stop` returns at once, with a result that must not be read.
"""

from collections.abc import Sequence

import numpy as np

from duckmine.compute.allocating import empty, zeros
from duckmine.compute.arrays import Array
from duckmine.compute.intrinsics import observe, popcount
from duckmine.compute.jit import helper, kernel

END = -1
ONE = np.uint64(1)
MOST_ENTRIES = 2**31 - 1
"""Positions are 32 bits wide, which halves what a search reads and writes."""


@kernel
def frequent_extensions(
    tails: Array, positions: Array, min_count: int, tally: Array, seen: Array, stop: Sequence[int]
) -> tuple[Array, Array, int]:
    """The ranks that follow at least `min_count` positions, their counts, and how many entries were read."""
    distinct = 0
    for position in positions:
        if observe(stop, 0):
            break
        at = np.uint64(position)
        while tails[at] != END:
            rank = np.uint32(tails[at])
            seen[np.uint64(distinct)] = rank
            distinct += tally[rank] == 0
            tally[rank] += 1
            at += ONE
    ranks, counts = empty(distinct, np.int32), empty(distinct, np.int32)
    kept = read = 0
    for rank in seen[:distinct]:
        read += tally[rank]
        if tally[rank] >= min_count:
            ranks[kept], counts[kept] = rank, tally[rank]
            kept += 1
        tally[rank] = 0
    return ranks[:kept], counts[:kept], read


@kernel
def positions_after(
    tails: Array, positions: Array, ranks: Array, counts: Array, cursors: Array, stop: Sequence[int]
) -> Array:
    """For each of `ranks` in turn, the positions just after it. `cursors` is all zero before and after."""
    total = 1
    for index in range(len(ranks)):
        cursors[ranks[index]] = total
        total += counts[index]
    # Infrequent ranks all write to entry 0, which spares the loop a branch that cannot be predicted.
    delivered = empty(total, np.int32)
    for position in positions:
        if observe(stop, 0):
            break
        at = np.uint64(position)
        while tails[at] != END:
            rank = np.uint32(tails[at])
            at += ONE
            cursor = cursors[rank]
            delivered[np.uint32(cursor)] = at
            cursors[rank] = cursor + (cursor != 0)
    for rank in ranks:
        cursors[rank] = 0
    return delivered[1:]


@kernel
def to_bitmaps(tails: Array, positions: Array, ranks: Array, spare: int, rows: Array, stop: Sequence[int]) -> Array:
    """Row i + 1 has a bit for each position that `ranks[i]` follows, and `spare` empty rows come last.

    `rows` is all zero before and after.
    """
    for index in range(len(ranks)):
        rows[ranks[index]] = index + 1
    height, words = 1 + len(ranks) + spare, (len(positions) + 63) // 64
    bitmaps = zeros(height * words, np.uint64).reshape(height, words)
    for index in range(len(positions)):
        if observe(stop, 0):
            break
        word, bit = np.uint64(index >> 6), ONE << np.uint64(index & 63)
        at = np.uint64(positions[index])
        while tails[at] != END:
            bitmaps[np.uint32(rows[np.uint32(tails[at])]), word] |= bit
            at += ONE
    for rank in ranks:
        rows[rank] = 0
    return bitmaps


@helper
def intersect(bitmaps: Array, first: int, second: int, target: int) -> int:
    """Writes what two rows share to row `target`, and counts its bits."""
    count = 0
    mine, theirs, both = np.uint64(first), np.uint64(second), np.uint64(target)
    for word in range(bitmaps.shape[1]):
        bits = bitmaps[mine, word] & bitmaps[theirs, word]
        bitmaps[both, word] = bits
        count += popcount(bits)
    return count
