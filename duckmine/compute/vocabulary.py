"""Text to small integers, without the GIL. Arrow's `index_in` would rebuild its hash table for each batch."""

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, nulls, text_buffers, to_text
from duckmine.compute.jit import inline, kernel

UNKNOWN = -1


class Vocabulary:
    def __init__(self, words: list[str]) -> None:
        """`words` are distinct, and each one's code is its place."""
        self.words = words
        self._offsets, self._bytes = text_buffers(to_text(words))
        self._slots = _build_slots(self._offsets, self._bytes, 1 << (4 * len(words)).bit_length())

    @classmethod
    def of(cls, *texts: pa.Array) -> "Vocabulary":
        return cls(sorted({word for text in texts for word in text.to_pylist()} - {None}))

    def __len__(self) -> int:
        return len(self.words)

    def codes(self, text: pa.Array) -> Array:
        """UNKNOWN for a NULL, and for a word that is not in the vocabulary."""
        codes = _look_up(*text_buffers(text), self._offsets, self._bytes, self._slots)
        if text.null_count:
            codes[nulls(text)] = UNKNOWN
        return codes


@inline
def _first_slot(data: Array, begin: int, end: int, slots: Array) -> int:
    mixed = np.uint64(0xCBF29CE484222325)
    for at in range(begin, end):
        mixed = (mixed ^ data[np.uint64(at)]) * np.uint64(0x100000001B3)
    return np.int64((mixed ^ (mixed >> np.uint64(32))) & np.uint64(len(slots) - 1))  # type: ignore[return-value]


@kernel
def _build_slots(offsets: Array, data: Array, size: int) -> Array:
    slots = np.full(size, UNKNOWN, np.int32)
    for code in range(len(offsets) - 1):
        slot = _first_slot(data, offsets[code], offsets[code + 1], slots)
        while slots[slot] != UNKNOWN:
            slot = (slot + 1) & (size - 1)
        slots[slot] = code
    return slots


@kernel
def _look_up(offsets: Array, data: Array, word_offsets: Array, word_data: Array, slots: Array) -> Array:
    codes = np.empty(len(offsets) - 1, np.int32)
    for row in range(len(codes)):
        begin, length = offsets[row], offsets[row + 1] - offsets[row]
        slot = _first_slot(data, begin, begin + length, slots)
        while slots[slot] != UNKNOWN:
            word = word_offsets[slots[slot]]
            if word_offsets[slots[slot] + 1] - word == length:
                same = 0
                while same < length and data[np.uint64(begin + same)] == word_data[np.uint64(word + same)]:
                    same += 1
                if same == length:
                    break
            slot = (slot + 1) & (len(slots) - 1)
        codes[row] = slots[slot]
    return codes
