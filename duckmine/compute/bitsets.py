"""Sets of rows as bits. `bits[item]` holds the rows that have an item; a list of items is padded with -1."""

from collections.abc import Sequence

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.intrinsics import observe, popcount
from duckmine.compute.jit import helper, routine

BANNED = 127


def to_bits(mask: Array) -> Array:
    padded = np.zeros(-(-len(mask) // 64) * 64, bool)
    padded[: len(mask)] = mask
    return np.packbits(padded, bitorder="little").view(np.uint64)


def to_mask(bits: Array, rows: int) -> Array:
    return np.unpackbits(bits.view(np.uint8), axis=-1, count=rows, bitorder="little").view(bool)


def size(bits: Array) -> Array:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)


@routine
def span(rows: Array) -> tuple[int, int]:
    """The words from the first row to the last."""
    first, end = 0, len(rows)
    while first < end and rows[first] == 0:
        first += 1
    while first < end and rows[end - 1] == 0:
        end -= 1
    return first, end


@routine
def conjoin(bits: Array, items: Array, among: Array, first: int, end: int, result: Array) -> None:
    """The rows of `among` that have all the items, in the words from `first` to `end`."""
    words = range(np.uint64(first), np.uint64(end))  # Unsigned indices let the loops vectorise.
    for word in words:
        result[word] = among[word]
    for item in items:
        if item >= 0:
            for word in words:
                result[word] &= bits[item, word]


@routine
def count_common(one: Array, other: Array, first: int, end: int) -> int:
    count = 0
    for word in range(np.uint64(first), np.uint64(end)):
        count += popcount(one[word] & other[word])
    return count


@routine
def count_missed(bits: Array, items: Array, rows: Array, first: int, end: int, most: int) -> int:
    """How many of the rows have none of the items; it stops counting past `most`."""
    count = 0
    for word in range(first, end):
        missed = rows[word]
        for item in items:
            if item >= 0:
                missed &= ~bits[item, word]
        count += popcount(missed)
        if count > most:
            break
    return count


@helper
def _each_is_needed(bits: Array, items: Array, rows: Array, first: int, end: int) -> bool:
    """Whether each item is the only one of them in some row. The last is known to be."""
    for place in range(len(items) - 1):
        alone = np.uint64(0)
        for word in range(first, end):
            alone = rows[word] & bits[items[place], word]
            for other in range(len(items)):
                if other != place:
                    alone &= ~bits[items[other], word]
            if alone:
                break
        if not alone:
            return False
    return True


@routine
def minimal_transversals(
    bits: Array, left: Array, slack: int, banned: Array, stack: Array, found: Array, stop: Sequence[int]
) -> int:
    """Write to `found` the minimal sets of items that meet all the rows `left[0]` but `slack`, and return how many.

    The width of `found` is the largest set, which is 1 if there is slack. If it fills up, or `stop` is set, the
    result is more than its length. `banned` is BANNED for items not to use, else 0. `left` and `stack` (2 x width) are
    scratch.

    Of `room` items that meet n rows, one meets n / room of them. So only such items are branched on, and each is then
    banned from its later siblings' branches, which finds each set once.
    """
    chosen, sizes, width = stack[0], stack[1], found.shape[1]
    first, end = span(left[0])
    chosen[0], sizes[0] = -1, count_common(left[0], left[0], first, end)
    level = count = 0
    while level >= 0:
        if observe(stop, 0):
            return len(found) + 1
        room, rows = width - level, left[level]
        allowed = min(slack, sizes[level] - 1) if room == 1 else sizes[level] - (sizes[level] + room - 1) // room
        item, missed = chosen[level] + 1, 0
        while item < len(bits):
            if not banned[item]:
                missed = 0
                for word in range(first, end):
                    missed += popcount(rows[word] & ~bits[item, word])
                    if missed > allowed:
                        break
                if missed <= allowed:
                    break
            item += 1
        if item == len(bits) or count > len(found):
            for other in range(len(bits)):
                banned[other] *= banned[other] != level + 1
            level -= 1
            continue
        chosen[level], banned[item] = item, level + 1
        if not _each_is_needed(bits, chosen[: level + 1], left[0], first, end):
            continue
        if missed <= slack:
            if count < len(found):
                for place in range(width):
                    found[count, place] = chosen[place] if place <= level else -1
            count += 1
        else:
            level += 1
            chosen[level], sizes[level] = -1, missed
            for word in range(first, end):
                left[level, word] = rows[word] & ~bits[item, word]
    return count
