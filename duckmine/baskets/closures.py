"""The search for closed and maximal itemsets, which never lists the other frequent ones.

An itemset takes in at once every later item that all of its baskets hold. If an earlier item is in all of them,
another branch has reached the same baskets, and this one is dropped. So each level keeps bitmaps of the earlier
items that are still frequent, followed by those of the items that it may add.
"""

from collections.abc import Sequence

import numpy as np

from duckmine.baskets.guide import Guide
from duckmine.baskets.tails import frequent_extensions, intersect, to_bitmaps
from duckmine.compute.allocating import empty, with_room, zeros
from duckmine.compute.arrays import Array
from duckmine.compute.intrinsics import observe
from duckmine.compute.jit import helper, kernel
from duckmine.compute.maths import sort_by_key

# The columns of a level: its first row, the next row to branch on, its end, and the length of its itemset.
BEGIN, NEXT, END, LENGTH = range(4)


@helper
def _descend(bitmaps: Array, members: Array, levels: Array, depth: int, path: Array, min_count: int) -> bool:
    """Adds the next item of level `depth` and fills the level below, unless an earlier item makes that needless."""
    row, top, length = levels[depth, NEXT], levels[depth, END], levels[depth, LENGTH]
    levels[depth, NEXT] += 1
    levels[depth + 1, BEGIN] = top
    for other in range(levels[depth, BEGIN], levels[depth, END]):
        count = members[row, 1]
        if other == row:
            levels[depth + 1, NEXT] = top
        else:
            count = intersect(bitmaps, row, other, top)
        if count < members[row, 1]:
            members[top, 0], members[top, 1] = members[other, 0], count
            top += count >= min_count
        elif other < row:
            return False
        else:
            path[length] = members[other, 0]
            length += 1
    levels[depth + 1, END], levels[depth + 1, LENGTH] = top, length
    return True


@helper
def _leap(bitmaps: Array, members: Array, level: Array, path: Array, min_count: int) -> int:
    """If the itemset stays frequent with all that it may add, that is its only hope of being maximal.

    The level is then finished. Returns the count of the whole if it is maximal, and otherwise 0.
    """
    first, end = level[NEXT], level[END]
    count = 0
    for row in range(first, end):
        count = intersect(bitmaps, row, end if row > first else first, end)
        if count < min_count:
            return 0
    level[NEXT] = end
    for row in range(level[BEGIN], first):
        if intersect(bitmaps, row, end, end + 1) >= min_count:
            return 0
    for row in range(first, end):
        path[level[LENGTH]] = members[row, 0]
        level[LENGTH] += 1
    return count


@helper
def _spell(path: Array, length: int, code_of: Array, codes: Array, begin: int) -> None:
    for index in range(length):
        code, at = code_of[path[index]], begin + index
        while at > begin and codes[at - 1, 0] > code:
            codes[at, 0] = codes[at - 1, 0]
            at -= 1
        codes[at, 0] = code


@kernel
def _first_level(
    tails: Array, heads: Array, root: int, min_count: int, path: Array, scratch: Array, seen: Array, stop: Sequence[int]
) -> tuple[Array, Array, Array]:
    """Bitmaps, members and levels for the closure of `root`; no levels if an earlier item is in it."""
    ranks, counts, _ = frequent_extensions(tails, heads, min_count, scratch, seen, stop)
    kept = earlier = length = 0
    repeated = False
    for index in range(len(ranks)):
        rank, count = ranks[index], counts[index]
        if count == len(heads):
            repeated |= rank < root
            path[length] = rank
            length += 1
        else:
            # The negative key sorts the earlier items first, and the likeliest to end a branch first among them.
            ranks[kept], counts[kept] = rank, -count if rank < root else count
            earlier += rank < root
            kept += 1
    rows = 0 if repeated or kept == earlier else kept
    sort_by_key(ranks, counts, rows)
    bitmaps = to_bitmaps(tails, heads if rows else heads[:0], ranks[:rows], rows + 1, scratch, stop)
    members = np.empty((len(bitmaps), 2), np.int32)
    for index in range(rows):
        members[index + 1, 0], members[index + 1, 1] = ranks[index], abs(counts[index])
    levels = np.empty((0 if repeated else kept - earlier + 2, 4), np.int64)
    if not repeated:
        levels[0, BEGIN], levels[0, NEXT], levels[0, END], levels[0, LENGTH] = 1, earlier + 1, kept + 1, length
    return bitmaps, members, levels


@kernel
def search(
    tails: Array,
    root_ranks: Array,
    root_counts: Array,
    root_heads: Array,
    group: int,
    groups: int,
    code_of: Array,
    guide: Guide,
    maximal: bool,
    allowance: int,
    stop: Sequence[int],
) -> tuple[Array, Array]:
    """Rows of (length, count), and all their sorted codes, for one of `groups` interleaved groups of roots."""
    sets, codes = np.empty((256, 2), np.int64), np.empty((1024, 1), np.int64)
    scratch, seen = zeros(len(code_of), np.int32), empty(len(code_of) + 1, np.uint32)
    path = np.empty(len(code_of), np.int32)
    found = spelled = end = 0
    for index in range(len(root_ranks)):
        root, count = root_ranks[index], int(root_counts[index])
        end += count
        min_count = guide.floors[guide.part_of[root], 0]
        if index % groups != group or count < min_count or found > allowance or observe(stop, 0):
            continue
        heads = root_heads[end - count : end]
        bitmaps, members, levels = _first_level(tails, heads, root, min_count, path, scratch, seen, stop)
        depth = 0 if len(levels) else -1
        while depth >= 0 and found <= allowance:
            level = levels[depth]
            if maximal and level[END] > level[BEGIN]:
                count = _leap(bitmaps, members, level, path, min_count) if level[NEXT] < level[END] else 0
            if count and level[LENGTH] <= guide.max_length:
                sets, codes = with_room(sets, found + 1), with_room(codes, spelled + level[LENGTH])
                sets[found, 0], sets[found, 1] = level[LENGTH], count
                _spell(path, level[LENGTH], code_of, codes, spelled)
                found, spelled = found + 1, spelled + level[LENGTH]
            while depth >= 0:
                if observe(stop, 0):
                    return sets[:found], codes[:spelled]
                row = levels[depth, NEXT]
                if row == levels[depth, END] or levels[depth, LENGTH] >= guide.max_length:
                    depth -= 1
                    continue
                needed = 2 * levels[depth, END] - levels[depth, BEGIN] + 2
                if needed > min(len(bitmaps), len(members)):
                    bitmaps, members = with_room(bitmaps, needed), with_room(members, needed)
                if _descend(bitmaps, members, levels, depth, path, min_count):
                    depth, count = depth + 1, int(members[row, 1])
                    break
    return sets[:found], codes[:spelled]
