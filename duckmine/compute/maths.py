"""Small numerical routines for kernels."""

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.intrinsics import float_from_bits
from duckmine.compute.jit import helper


@helper
def rough_exp(x: float) -> float:
    """exp to about eight digits, in a form that the compiler can vectorise; the library's cannot be."""
    x = min(max(x, -700.0), 700.0)
    power = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - power * 0.6931471805599453
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))))))
    return series * float_from_bits((np.int64(power) + 1023) << 52)


@helper
def sort_by_key(items: Array, keys: Array, count: int) -> None:
    """Shell sort of the first `count` of both arrays, by key and then item. NumPy's sorts are slow to compile."""
    gap = count
    while gap > 1:
        gap = max(1, gap * 3 // 7)
        for index in range(gap, count):
            item, key, at = items[index], keys[index], index
            while at >= gap and (keys[at - gap] > key or (keys[at - gap] == key and items[at - gap] > item)):
                items[at], keys[at] = items[at - gap], keys[at - gap]
                at -= gap
            items[at], keys[at] = item, key


@helper
def mixed(word: np.uint64) -> np.uint64:
    """SplitMix64's scrambling, which is one to one."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@helper
def random_below(state: Array, bound: int) -> int:
    """The next number of the SplitMix64 stream whose state is `state[0]`, scaled to `range(bound)`."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    return np.int64(((mixed(state[0]) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]
