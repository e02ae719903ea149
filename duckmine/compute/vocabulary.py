"""Text to small integers, without the GIL. Arrow's `index_in` would rebuild its hash table for each batch."""

from typing import Any

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, nulls, text_buffers, to_text
from duckmine.compute.jit import helper, kernel

UNKNOWN = -1


class Vocabulary:
    def __init__(self, words: list[str]) -> None:
        """`words` are distinct, and each one's code is its place."""
        self.words = words
        offsets, data = text_buffers(to_text(words))
        slots = np.full(1 << (4 * len(words)).bit_length(), UNKNOWN, np.int32)
        if words:
            _fill_slots(offsets, data, slots)
        self.table = (offsets, data, slots)

    @classmethod
    def of(cls, *texts: pa.Array) -> "Vocabulary":
        return cls(sorted({word for text in texts for word in text.to_pylist()} - {None}))

    def __len__(self) -> int:
        return len(self.words)

    def codes(self, text: pa.Array) -> Array:
        """UNKNOWN for a NULL, and for a word that is not in the vocabulary."""
        codes = np.empty(len(text), np.int32)
        _look_up(*text_buffers(text), self.table, codes)
        if text.null_count:
            codes[nulls(text)] = UNKNOWN
        return codes


@helper
def _first_slot(data: Any, begin: int, end: int, slots: Array) -> int:
    mixed = np.uint64(0xCBF29CE484222325)
    for at in range(begin, end):
        mixed = (mixed ^ data[np.uint64(at)]) * np.uint64(0x100000001B3)
    return np.int64((mixed ^ (mixed >> np.uint64(32))) & np.uint64(len(slots) - 1))  # type: ignore[return-value]


@helper
def code_of(data: Any, begin: int, end: int, table: tuple[Array, Array, Array]) -> int:
    """The code of the UTF-8 bytes `data[begin:end]` in a vocabulary's `table`."""
    offsets, words, slots = table
    slot = _first_slot(data, begin, end, slots)
    while slots[slot] != UNKNOWN:
        word = offsets[slots[slot]]
        if offsets[slots[slot] + 1] - word == end - begin:
            difference = 0
            for at in range(end - begin):
                difference |= data[np.uint64(begin + at)] ^ words[np.uint64(word + at)]
            if difference == 0:
                break
        slot = (slot + 1) & (len(slots) - 1)
    return slots[slot]


@kernel
def _fill_slots(offsets: Array, data: Array, slots: Array) -> None:
    for code in range(len(offsets) - 1):
        slot = _first_slot(data, offsets[code], offsets[code + 1], slots)
        while slots[slot] != UNKNOWN:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = code


@kernel
def _look_up(offsets: Array, data: Array, table: tuple[Array, Array, Array], codes: Array) -> None:
    for row in range(len(codes)):
        codes[row] = code_of(data, offsets[row], offsets[row + 1], table)
