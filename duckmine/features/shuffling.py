"""A shuffle of rows that depends on nothing but their contents and the seed.

Each row gets a key, and rows go by their keys. A key needs only the row's hash and its number among the rows equal
to it, so that other machines can work it out for theirs.
"""

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import helper, lean_kernel
from duckmine.compute.maths import mixed, sort_by_key
from duckmine.errors import Error

MAX_ROWS = 2**32 - 1


def set_keys(hashes: Array, seed: int, keys: Array) -> None:
    """The keys of rows that are each the first of their kind."""
    _set_keys(hashes, np.uint64(seed % 2**64), keys)


def copies_keys(keys: Array, numbers: Array) -> Array:
    """The keys of copies of such rows, which are numbered from 0."""
    result = np.empty_like(keys)
    _set_copies_keys(keys, numbers, result)
    return result


def order_by(keys: Array) -> Array:
    """The rows in the order of their keys. Equal rows first get keys of their own, in place."""
    if len(keys) > MAX_ROWS:
        raise Error(f"source has {len(keys):,} rows, past the limit of {MAX_ROWS:,}; train on a sample, or on Spark.")
    # Sorting numbers is several times faster than sorting places, so each place rides in its key's low bits.
    place_bits = np.uint64(len(keys).bit_length())
    packed, order = np.empty_like(keys), np.empty(len(keys), np.uint32)
    while True:
        _pack(keys, place_bits, packed)
        packed.sort()
        if not _unpack(packed, place_bits, keys, order):
            return order


def lots_of(keys: Array) -> Array:
    """A random byte for each row, which has nothing to do with its place."""
    return keys.astype(np.uint8)


@lean_kernel
def _set_keys(hashes: Array, seed: np.uint64, keys: Array) -> None:
    salt = mixed(seed)
    for row in range(len(hashes)):
        keys[row] = mixed(hashes[row] ^ salt)


@helper
def _copy_key(key: np.uint64, number: int) -> np.uint64:
    return mixed(key ^ mixed(np.uint64(number))) if number else key


@lean_kernel
def _set_copies_keys(keys: Array, numbers: Array, result: Array) -> None:
    for row in range(len(keys)):
        result[row] = _copy_key(keys[row], numbers[row])


@lean_kernel
def _pack(keys: Array, place_bits: np.uint64, packed: Array) -> None:
    for row in range(len(keys)):
        packed[row] = keys[row] >> place_bits << place_bits | np.uint64(row)


@lean_kernel
def _unpack(packed: Array, place_bits: np.uint64, keys: Array, order: Array) -> bool:
    """Returns whether it met equal rows, and changed their keys."""
    changed, first, mask = False, 0, (np.uint64(1) << place_bits) - np.uint64(1)
    while first < len(packed):
        order[first], end = packed[first] & mask, first + 1
        while end < len(packed) and packed[end] ^ packed[first] <= mask:
            order[end] = packed[end] & mask
            end += 1
        if end - first > 1:
            changed |= _settle(order[first:end], packed[first:end], keys)
        first = end
    return changed


@helper
def _settle(rows: Array, whole_keys: Array, keys: Array) -> bool:
    """For rows whose keys agree in the high bits."""
    differ = False
    for at in range(len(rows)):
        whole_keys[at] = keys[rows[at]]
        differ |= whole_keys[at] != whole_keys[0]
    if differ:
        sort_by_key(rows, whole_keys, len(rows))
    changed, number = False, 0
    for at in range(1, len(rows)):
        number = number + 1 if whole_keys[at] == whole_keys[at - 1] else 0
        keys[rows[at]] = _copy_key(whole_keys[at], number)
        changed |= number > 0
    return changed
