"""Depth-first support counting, on lists where baskets are sparse and on bitmaps where they are dense.

Items are ranked from rare to common, and an itemset grows only by commoner items.

Itemsets are recorded as rows of (length, last rank, count) in depth-first order, which is enough to spell
them out later, and small enough to refuse an oversized result cheaply.

A `guide` narrows the search. Where it is None, the compiler drops the branches that read it.
"""

from collections.abc import Sequence

import numpy as np

from duckmine.baskets.guide import Guide
from duckmine.baskets.tails import frequent_extensions, intersect, positions_after, to_bitmaps
from duckmine.compute.allocating import empty, with_room, zeros
from duckmine.compute.arrays import Array
from duckmine.compute.intrinsics import observe
from duckmine.compute.jit import helper, kernel
from duckmine.compute.maths import sort_by_key


@helper
def _record(records: Array, row: int, length: int, rank: int, count: int) -> None:
    records[row, 0], records[row, 1], records[row, 2] = length, rank, count


@helper
def _related(guide: Guide, rank: int, other: int) -> bool:
    first, second = guide.item_of[rank], guide.item_of[other]
    for level in range(guide.ancestors.shape[1]):
        if guide.ancestors[first, level] == second or guide.ancestors[second, level] == first:
            return True
    return False


@helper
def _admits(guide: Guide, rank: int, length: int, count: int, subset_count: int) -> bool:
    """Whether an itemset of `length` items that ends in `rank` may lead to a result."""
    return bool(
        count >= guide.floors[guide.part_of[rank], min(length, guide.floors.shape[1]) - 1]
        and (length < guide.max_length or rank >= guide.first_target)
        and not (guide.free and count == subset_count)
    )


@kernel
def _admit_extensions(guide: Guide, path: Array, count: int, ranks: Array, counts: Array) -> int:
    """Moves to the front the extensions of the itemset `path` that the guide admits, and counts them."""
    kept, has_target = 0, False
    for index in range(len(ranks)):
        admitted = _admits(guide, ranks[index], len(path) + 1, counts[index], count)
        for rank in path:
            admitted = admitted and not _related(guide, rank, ranks[index])
        if admitted:
            has_target |= ranks[index] >= guide.first_target
            ranks[kept], counts[kept] = ranks[index], counts[index]
            kept += 1
    return kept if has_target else 0


@kernel
def _sort_by_stage(guide: Guide, ranks: Array, counts: Array) -> None:
    """By count within each stage: bitmaps are searched in the order of their rows, not of their ranks."""
    keys = np.empty(len(ranks), np.int64)
    for index in range(len(ranks)):
        stage = np.int64(ranks[index] >= guide.first_target) + np.int64(ranks[index] >= guide.first_leaf)
        keys[index] = (stage << 32) + counts[index]
    sort_by_key(ranks, keys, len(ranks))
    for index in range(len(ranks)):
        counts[index] = keys[index] & 0xFFFFFFFF


@kernel
def _extend_bitmap(
    bitmaps: Array, members: Array, parent: int, end: int, min_count: int, length: int, guide: Guide | None
) -> int:
    """Intersect row `parent` with the later rows up to `end`; append the frequent ones. Returns the new end."""
    top, has_target = end, guide is None
    if guide is not None and members[parent, 0] >= guide.first_leaf:
        return end
    for sibling in range(parent + 1, end):
        count = intersect(bitmaps, parent, sibling, top)
        theirs, both = np.uint64(sibling), np.uint64(top)
        members[both, 0], members[both, 1] = members[theirs, 0], count
        if guide is not None:
            rank, subset_count = members[theirs, 0], min(members[parent, 1], members[theirs, 1])
            if not _admits(guide, rank, length, count, subset_count) or _related(guide, members[parent, 0], rank):
                continue
            has_target |= rank >= guide.first_target
        top += count >= min_count
    return top if has_target else end


@kernel
def _search_bitmaps(
    bitmaps: Array,
    ranks: Array,
    counts: Array,
    length: int,
    min_count: int,
    max_length: int,
    allowance: int,
    records: Array,
    found: int,
    guide: Guide | None,
    stop: Sequence[int],
) -> tuple[Array, int]:
    """Eclat below an itemset of `length` items. The rows of each level are stacked on those of the last."""
    members = np.empty((len(bitmaps), 2), np.int32)
    for index in range(len(ranks)):
        members[index + 1, 0], members[index + 1, 1] = ranks[index], counts[index]
    nexts, ends = np.empty(len(ranks) + 1, np.int64), np.empty(len(ranks) + 1, np.int64)
    nexts[0], ends[0], depth = 1, len(ranks) + 1, 0
    while depth >= 0 and found <= allowance:
        records = with_room(records, found + 4096)
        bitmaps = with_room(bitmaps, ends[depth] + len(ranks))
        members = with_room(members, ends[depth] + len(ranks))
        # The arrays are not reassigned in here, so the loop does no reference counting.
        while depth >= 0 and found < len(records) and ends[depth] + len(ranks) <= min(len(bitmaps), len(members)):
            row, end = nexts[depth], ends[depth]
            if row == end:
                depth -= 1
                continue
            nexts[depth] += 1
            _record(records, found, length + depth + 1, members[row, 0], members[row, 1])
            found += 1
            if length + depth + 1 < max_length and row + 1 < end:
                if observe(stop, 0):
                    return records, found
                depth += 1
                nexts[depth] = end
                ends[depth] = _extend_bitmap(bitmaps, members, row, end, min_count, length + depth + 1, guide)
    return records, found


@helper
def _bitmaps_are_cheaper(baskets: int, extensions: int, entries: int, read: int) -> bool:
    """Compares one level of both searches. Bitmaps are favoured, since they gain on deeper levels."""
    pairs_of_words = extensions * (extensions / 2) * (baskets / 64 + 8)
    return pairs_of_words <= 16 * entries * (read / baskets + 4)


@kernel
def search(
    tails: Array,
    root_ranks: Array,
    root_counts: Array,
    root_positions: Array,
    group: int,
    groups: int,
    items: int,
    min_count: int,
    max_length: int,
    allowance: int,
    guide: Guide | None,
    stop: Sequence[int],
) -> Array:
    """The itemsets whose rarest item is in one of `groups` interleaved groups. Stops once past `allowance`."""
    records, found = np.empty((1024, 3), np.int32), 0
    scratch, seen = zeros(items, np.int32), empty(items + 1, np.uint32)
    path = np.empty(0 if guide is None else min(items, max_length), np.int32)
    stack = [(1, root_ranks[0], root_positions)][:0]
    begin = 0
    for index in range(len(root_ranks)):
        if index % groups == group:
            stack.append((1, root_ranks[index], root_positions[begin : begin + root_counts[index]]))
        begin += root_counts[index]
    while stack and found <= allowance and not observe(stop, 0):
        length, rank, positions = stack.pop()
        records = with_room(records, found + 1)
        _record(records, found, length, rank, len(positions))
        found += 1
        if length == max_length:
            continue
        if guide is not None and rank >= guide.first_leaf:
            continue
        ranks, counts, read = frequent_extensions(tails, positions, min_count, scratch, seen, stop)
        if guide is not None:
            path[length - 1] = rank
            kept = _admit_extensions(guide, path[:length], len(positions), ranks, counts)
            ranks, counts = ranks[:kept], counts[:kept]
        entries = 0
        for count in counts:
            entries += count
        if length + 1 == max_length or len(ranks) <= 1:
            records = with_room(records, found + len(ranks))
            for index in range(len(ranks)):
                _record(records, found + index, length + 1, ranks[index], counts[index])
            found += len(ranks)
        elif _bitmaps_are_cheaper(len(positions), len(ranks), entries, read):
            if guide is None:
                sort_by_key(ranks, counts, len(ranks))
            else:
                _sort_by_stage(guide, ranks, counts)
            bitmaps = to_bitmaps(tails, positions, ranks, len(ranks) + 1, scratch, stop)
            records, found = _search_bitmaps(
                bitmaps, ranks, counts, length, min_count, max_length, allowance, records, found, guide, stop
            )
        else:
            sort_by_key(ranks, counts, len(ranks))
            delivered = positions_after(tails, positions, ranks, counts, scratch, stop)
            begin = 0
            for index in range(len(ranks)):
                stack.append((length + 1, ranks[index], delivered[begin : begin + counts[index]]))
                begin += counts[index]
    return records[:found]


@kernel
def spell(records: Array, code_of: Array, row: int, at: int, offsets: Array, codes: Array, counts: Array) -> None:
    """Write each record's sorted codes from `codes[at]` on: its parent's, with one more put in its place."""
    longest = 0
    for index in range(len(records)):
        longest = max(longest, records[index, 0])
    parents = np.zeros(longest + 1, np.uint64)
    for index in range(len(records)):
        length, code = records[index, 0], code_of[records[index, 1]]
        parent, own = parents[length - 1], np.uint64(at)
        for place in range(np.uint64(length - 1)):
            inherited = codes[parent + place]
            codes[own + place] = min(inherited, code)
            code = max(inherited, code)
        codes[at + length - 1] = code
        parents[length] = own
        at += length
        offsets[row + index + 1], counts[row + index] = at, records[index, 2]
