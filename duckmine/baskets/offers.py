"""Finding the best offers for a cart. An offer is one item of a rule's consequent; lower numbers are better."""

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, list_offsets, starts, to_arrow, to_lists, view
from duckmine.compute.jit import kernel
from duckmine.compute.vocabulary import Vocabulary


class OfferIndex:
    """Files each offer under the item of its antecedent that fewest offers need, best offer first."""

    def __init__(self, offers: pa.Array) -> None:
        antecedents, offered = offers.flatten()
        self._vocabulary = Vocabulary.of(antecedents.flatten(), offered)
        self._needs = self._vocabulary.codes(antecedents.flatten())
        self._need_starts = starts(np.diff(list_offsets(antecedents)))
        self._offered = self._vocabulary.codes(offered)
        keys, signatures = _rarest_needs(self._needs, self._need_starts, len(self._vocabulary))
        self._filed = np.argsort(keys, kind="stable")
        self._signatures = signatures[self._filed]
        self._file_starts = starts(np.bincount(keys, minlength=len(self._vocabulary) + 1))

    def best(self, carts: pa.Array, n: pa.Array) -> pa.Array:
        """For each cart, the numbers (from 1) of its best `n` offers of distinct items."""
        offsets, offers = _best_offers(
            self._vocabulary.codes(carts.values),
            list_offsets(carts),
            view(n, np.int32),
            self._filed,
            self._signatures,
            self._file_starts,
            self._needs,
            self._need_starts,
            self._offered,
        )
        return to_lists(offsets, to_arrow(offers))


@kernel
def _rarest_needs(needs: Array, need_starts: Array, items: int) -> tuple[Array, Array]:
    """Each offer's key (`items` for an empty antecedent), and a word with a bit set for each of its needs."""
    demand = np.zeros(items + 1, np.int64)
    for need in needs:
        demand[need] += 1
    keys = np.full(len(need_starts) - 1, items, np.int64)
    signatures = np.zeros(len(keys), np.int64)
    for offer in range(len(keys)):
        for need in needs[need_starts[offer] : need_starts[offer + 1]]:
            signatures[offer] |= 1 << (need & 63)
            if need >= 0 and (keys[offer] == items or demand[need] < demand[keys[offer]]):
                keys[offer] = need
    return keys, signatures


@kernel
def _best_offers(
    cart_items: Array,
    cart_starts: Array,
    wanted: Array,
    filed: Array,
    signatures: Array,
    file_starts: Array,
    needs: Array,
    need_starts: Array,
    offered: Array,
) -> tuple[Array, Array]:
    items = len(file_starts) - 2
    room = 0
    for n in wanted:
        room += min(n, items)
    offsets, chosen = np.zeros(len(wanted) + 1, np.int64), np.empty(room + 1, np.int32)
    # The spare last entry takes the code -1 of unknown items, and is cleared before it is read.
    in_cart = np.full(items + 1, -1, np.int32)
    for cart in range(len(wanted)):
        begin, end = cart_starts[cart], cart_starts[cart + 1]
        lacking = -1
        for at in range(begin, end):
            in_cart[cart_items[at]] = cart
            lacking &= ~(1 << (cart_items[at] & 63))
        in_cart[items] = -1
        first, held, n = offsets[cart], 0, min(wanted[cart], items)
        for at in range(begin, end + 1):
            key = cart_items[at] if at < end else items
            if key < 0:
                continue
            for entry in range(file_starts[key], file_starts[key + 1]):
                if signatures[np.uint64(entry)] & lacking:
                    continue
                offer = filed[entry]
                if held == n and offer + 1 >= chosen[first + n - 1]:
                    break
                applies = in_cart[offered[offer]] != cart and offered[offer] >= 0
                for need in range(need_starts[offer], need_starts[offer + 1]):
                    applies &= in_cart[needs[need]] == cart
                if not applies:
                    continue
                place = 0
                while place < held and offered[chosen[first + place] - 1] != offered[offer]:
                    place += 1
                if place == held:
                    held = min(held + 1, n)
                    place = held - 1
                elif chosen[first + place] <= offer + 1:
                    continue
                while place > 0 and chosen[first + place - 1] > offer + 1:
                    chosen[first + place] = chosen[first + place - 1]
                    place -= 1
                chosen[first + place] = offer + 1
        offsets[cart + 1] = first + held
    return offsets, chosen[: offsets[-1]]
