"""Collections of itemsets in which every subset of a member is a member, and counting them in a block of baskets.

Items are ranks, from rare to common. A trie has a sorted array of keys for each length. A key is the place of the
itemset's prefix in the level before, above its last item. The first level always holds every rank.
"""

from collections.abc import Iterator

import numpy as np

from duckmine.compute.arrays import Array, starts
from duckmine.compute.intrinsics import popcount
from duckmine.compute.jit import helper, kernel, lean_kernel

Trie = list[Array]

_SHIFT = 32
_ITEM = 2**_SHIFT - 1
_END = -1


def singles(items: int) -> Trie:
    return [np.arange(items)]


def size(trie: Trie) -> int:
    return sum(map(len, trie))


def from_lists(items: int, offsets: Array, ranks: Array) -> Trie:
    """The trie of sorted lists of ranks."""
    trie, at, ends = singles(items), offsets[:-1], offsets[1:]
    places = ranks[at].astype(np.int64)
    while (longer := at + 1 < ends).any():
        at, ends = at[longer] + 1, ends[longer]
        keys = places[longer] << _SHIFT | ranks[at]
        trie.append(np.sort(keys[at + 1 == ends]))
        places = np.searchsorted(trie[-1], keys)
    return trie


def to_tables(trie: Trie) -> Iterator[Array]:
    """For each level, the ranks of its itemsets, a row each."""
    table = np.zeros((1, 0), np.int32)
    for keys in trie:
        table = np.column_stack([table[keys >> _SHIFT], (keys & _ITEM).astype(np.int32)])
        yield table


def union(*tries: Trie) -> Trie:
    merged, places = [], [np.zeros(1, np.int64)] * len(tries)
    for length in range(max(map(len, tries))):
        levels = (trie[length] if length < len(trie) else np.zeros(0, np.int64) for trie in tries)
        keys = [moved[old >> _SHIFT] << _SHIFT | old & _ITEM for old, moved in zip(levels, places, strict=True)]
        merged.append(_distinct(np.concatenate(keys)))
        places = [np.searchsorted(merged[-1], each) for each in keys]
    return merged


def _distinct(keys: Array) -> Array:
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


class Block:
    """Baskets, arranged for counting."""

    def __init__(self, items: int, sizes: Array, ranks: Array) -> None:
        """`ranks` may repeat within a basket, and is -1 for an item that cannot be frequent."""
        keys = _distinct((np.repeat(np.arange(len(sizes)), sizes) << _SHIFT | ranks)[ranks >= 0])
        self._firsts = starts(np.bincount(keys & _ITEM, minlength=items))
        self._tails, self._positions = _arrange(keys, self._firsts)

    def count(self, trie: Trie) -> Array:
        """How many baskets hold each itemset, level after level."""
        counts, layout, scratch = np.zeros(size(trie), np.int64), _layout(trie), np.zeros(len(trie[0]), np.int32)
        for root in np.flatnonzero(np.diff(self._firsts)).tolist():
            _walk(self._tails, self._holders(root), root, *layout, len(trie), 0, scratch, counts)
        return counts

    def extend(self, trie: Trie, groups: int) -> Iterator[tuple[int, tuple[Array, Array]]]:
        """The sorted keys and the counts of the next level's itemsets that occur, in groups by their rarest item."""
        counts, layout, scratch = np.zeros(size(trie), np.int64), _layout(trie), np.zeros(len(trie[0]), np.int32)
        last, roots = size(trie[:-1]), np.flatnonzero(np.diff(self._firsts))
        for group in range(groups):
            found = [np.zeros((0, 2), np.int64)]
            for root in roots[roots % groups == group]:
                found.append(_walk(self._tails, self._holders(root), root, *layout, len(trie), 1, scratch, counts))
            keys, tallies = np.concatenate(found).T
            order = np.argsort(keys)
            yield group, (keys[order] - (last << _SHIFT), tallies[order])

    def _holders(self, root: int) -> Array:
        return self._positions[self._firsts[root] : self._firsts[root + 1]]


def add_counts(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    """The sum of two groups that `Block.extend` gave."""
    keys, counts = map(np.concatenate, zip(first, second, strict=True))
    order = np.argsort(keys, kind="stable")
    begins = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return keys[order[begins]], np.add.reduceat(counts[order], begins)


def _layout(trie: Trie) -> tuple[Array, Array]:
    """With the nodes numbered level after level: each one's item, and where its children start."""
    firsts = starts(list(map(len, trie)))
    parents = [(keys >> _SHIFT) + first for keys, first in zip(trie[1:], firsts, strict=False)]
    children = np.bincount(np.concatenate([np.zeros(0, np.int64), *parents]), minlength=firsts[-1])
    return (np.concatenate(trie) & _ITEM).astype(np.int32), firsts[1] + starts(children)


@kernel
def _arrange(keys: Array, firsts: Array) -> tuple[Array, Array]:
    """Every basket's ranks, each basket ended by _END; and for each rank in turn, the positions just after it."""
    tails, positions, cursors = np.empty(2 * len(keys), np.int32), np.empty(len(keys), np.int32), firsts.copy()
    at = 0
    for index in range(len(keys)):
        rank = keys[index] & _ITEM
        tails[at] = rank
        at += 1
        positions[cursors[rank]] = at
        cursors[rank] += 1
        if index + 1 == len(keys) or keys[index + 1] >> _SHIFT != keys[index] >> _SHIFT:
            tails[at] = _END
            at += 1
    return tails, positions


@kernel
def _walk(
    tails: Array,
    holders: Array,
    root: int,
    items: Array,
    children: Array,
    levels: int,
    extend: int,
    rows: Array,
    counts: Array,
) -> Array:
    """Counts the itemsets below `root`, on bits for only its baskets. `rows` is all zero before and after.

    With `extend`, gives the key and count of each extension of the last level by an item that also extends the root.
    """
    counts[root] = len(holders)
    found, seen = [(np.int64(0), np.int64(0))][:0], np.empty(len(rows) if extend else 0, np.int32)
    first, width = children[root], children[root + 1] - children[root]
    # A row for each child of the root, after one for all other items; then a row for each level of the walk.
    bits = np.zeros((1 + width + levels, (len(holders) + 63) // 64), np.uint64)
    bits[1 + width] = ~np.uint64(0)
    for child in range(width):
        rows[items[first + child]] = 1 + child
    if width:
        _set_bits(tails, holders, rows, bits)
    tally = np.zeros(len(seen), np.int32)
    nexts, ends, depth = np.empty(levels + 1, np.int64), np.empty(levels + 1, np.int64), 0
    nexts[0], ends[0] = root, root + 1
    while depth >= 0:
        node, own = nexts[depth], 1 + width + depth
        if node == ends[depth]:
            depth -= 1
            continue
        nexts[depth] += 1
        if depth:
            counts[node] = _intersect(bits, own - 1, rows[items[node]], own)
        if counts[node] and depth + 1 < levels:
            depth += 1
            nexts[depth], ends[depth] = children[node], children[node + 1]
        elif counts[node] and extend:
            for item in seen[: _tally(tails, holders, bits[own], items[node], tally, seen)]:
                if depth == 0 or rows[item]:
                    found.append((node << _SHIFT | item, np.int64(tally[item])))
                tally[item] = 0
    for child in range(width):
        rows[items[first + child]] = 0
    table = np.empty((len(found), 2), np.int64)
    for index in range(len(found)):
        table[index, 0], table[index, 1] = found[index]
    return table


@lean_kernel
def _set_bits(tails: Array, holders: Array, rows: Array, bits: Array) -> None:
    for index in range(len(holders)):
        at, bit = holders[index], np.uint64(1) << np.uint64(index & 63)
        while tails[at] != _END:
            bits[rows[tails[at]], index >> 6] |= bit
            at += 1


@helper
def _intersect(bits: Array, first: int, second: int, target: int) -> int:
    count, mine, theirs, both = 0, np.uint64(first), np.uint64(second), np.uint64(target)
    for word in range(bits.shape[1]):
        bits[both, word] = bits[mine, word] & bits[theirs, word]
        count += popcount(bits[both, word])
    return count


@lean_kernel
def _tally(tails: Array, holders: Array, chosen: Array, after: int, tally: Array, seen: Array) -> int:
    """Counts the ranks past `after` in the holders whose bits are set, and lists them in `seen`."""
    distinct = 0
    for index in range(len(holders)):
        if chosen[index >> 6] >> np.uint64(index & 63) & np.uint64(1):
            at = holders[index]
            while tails[at] != _END:
                if tails[at] > after:
                    if tally[tails[at]] == 0:
                        seen[distinct] = tails[at]
                        distinct += 1
                    tally[tails[at]] += 1
                at += 1
    return distinct
