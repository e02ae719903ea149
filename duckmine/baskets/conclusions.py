"""For each antecedent, the minimal sets of other items that meet the baskets that hold it.

Antecedents are grouped by their rarest item, and a group works on bits for only the baskets that hold that item.
So sparse baskets are never spread into a table of every basket and every item.
"""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from duckmine.baskets.ranking import codes_and_sizes
from duckmine.compute.arrays import Array, starts, to_arrow, to_lists, to_struct
from duckmine.compute.bitsets import BANNED, conjoin, count_common, count_missed, minimal_transversals, to_bits
from duckmine.compute.gathering import Gathering
from duckmine.compute.jit import lean_kernel
from duckmine.compute.workers import Workers
from duckmine.errors import Error

_MOST_BYTES = 2 * 10**9
_STEP = 256


class Conclude(Gathering):
    def compute(self, workers: Workers) -> pa.Array:
        codes, sizes = self._lists("baskets", workers)
        code_of, items = np.unique(codes, return_inverse=True)
        width = max(len(code_of), 1)
        pairs = np.sort(np.repeat(np.arange(len(sizes)), sizes) * width + items)
        baskets, self._items = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], width)
        self._begins = starts(np.bincount(baskets, minlength=len(sizes)))
        counts = np.bincount(self._items, minlength=width)
        holders, first_holder = baskets[np.argsort(self._items, kind="stable")], starts(counts)

        codes, lengths = self._lists("antecedents", workers)
        antecedents = np.full((len(lengths) + 1, lengths.max(initial=1)), -1, np.int32)  # The last is the empty one.
        antecedents[:-1][np.arange(antecedents.shape[1]) < lengths[:, None]] = np.searchsorted(code_of, codes)
        places = np.append(counts, len(sizes) + 1)[antecedents].argmin(axis=1)
        rarest = antecedents[np.arange(len(antecedents)), places]
        order = np.argsort(rarest, kind="stable")
        self._found: list[Array] = [np.zeros((0, self.options["width"] + 3), np.int32)]
        self._sizes: list[int] = []

        def conclude(group: Array) -> None:
            item = rarest[group[0]]
            rows = np.arange(len(sizes)) if item < 0 else holders[first_holder[item] : first_holder[item + 1]]
            self._conclude(group, antecedents[group], rows, width, workers)

        if len(pairs) and len(sizes) >= self.batches("min_count")[0][0].as_py():
            edges = np.flatnonzero(np.diff(rarest[order], prepend=-2, append=width))
            workers.map(conclude, [order[first:end] for first, end in pairwise(edges)], "finding conclusions")
        found = np.concatenate(self._found)

        def decoded(lists: Array) -> pa.Array:
            lists = np.sort(lists, axis=1)
            return to_lists(starts((lists >= 0).sum(axis=1)), to_arrow(code_of[lists[lists >= 0]]))

        return to_struct(
            antecedent=decoded(antecedents[found[:, 0]]),
            any_of=decoded(found[:, 3:]),
            count=to_arrow(found[:, 1].astype(np.int64)),
            exceptions=to_arrow(found[:, 2].astype(np.int64)),
        )

    def _lists(self, part: str, workers: Workers) -> tuple[Array, Array]:
        codes, sizes = codes_and_sizes(self.batches(part), workers)
        return codes.astype(np.int64, copy=False), sizes

    def _conclude(self, numbers: Array, antecedents: Array, rows: Array, items: int, workers: Workers) -> None:
        width, slack, limit = (self.options[name] for name in ("width", "slack", "limit"))
        sizes = self._begins[rows + 1] - self._begins[rows]
        held = self._items[np.repeat(self._begins[rows] - starts(sizes)[:-1], sizes) + np.arange(sizes.sum())]
        counts = np.bincount(held, minlength=items)
        # Every basket counts for the empty antecedent, so an item must make up for what the commonest others miss.
        least = len(rows) - slack - np.sort(counts)[::-1][: width - 1].sum() if antecedents[0, 0] < 0 else 1
        item_of = np.append(np.flatnonzero(counts >= max(least, 1)), -1).astype(np.int32)
        if len(item_of) * len(rows) // 8 > _MOST_BYTES:
            raise Error(
                f"{len(rows):,} baskets that share an item hold {len(item_of) - 1:,} others, which would take over "
                f"{_MOST_BYTES // 10**9} GB to search; filter out the rare items, or sample the baskets."
            )
        local = np.full(items + 1, -1, np.int32)
        local[item_of[:-1]] = np.arange(len(item_of) - 1)
        everyone = to_bits(np.ones(len(rows), bool))
        bits = np.zeros((len(item_of) - 1, len(everyone)), np.uint64)
        _set_bits(local[held], np.repeat(np.arange(len(rows)), sizes), bits)
        scratch = np.zeros((width, len(everyone)), np.uint64), np.zeros(len(bits), np.int8), np.zeros((2, width), int)
        done, room = 0, 4096
        while done < len(numbers):
            workers.checkpoint()
            facts, found = np.empty((room, 3), np.int32), np.empty((room, width), np.int32)
            some = local[antecedents[done : done + _STEP]]
            finished, count = _conclusions(bits, some, everyone, min(slack, len(rows)), *scratch, facts, found)
            facts[:count, 0] = numbers[done + facts[:count, 0]]
            self._found.append(np.hstack([facts[:count], item_of[found[:count]]]))
            self._sizes.append(count)
            if sum(self._sizes) > limit or (not finished and room > limit):
                raise Error(
                    f"There are more than {limit:,} rules (max_results); "
                    "raise min_support or min_count, or lower max_disjunction or max_length."
                )
            done += finished
            if finished < len(some):
                room = min(4 * room, max(room, limit + 1))


@lean_kernel
def _set_bits(items: Array, rows: Array, bits: Array) -> None:
    for place in range(len(items)):
        if items[place] >= 0:
            bits[items[place], rows[place] >> 6] |= np.uint64(1) << np.uint64(rows[place] & 63)


@lean_kernel
def _conclusions(
    bits: Array,
    antecedents: Array,
    everyone: Array,
    slack: int,
    left: Array,
    banned: Array,
    stack: Array,
    facts: Array,
    found: Array,
) -> tuple[int, int]:
    """How many antecedents fitted in `found`, and their rules. `facts` gets antecedent, count, exceptions."""
    count, words = 0, len(everyone)
    for number in range(len(antecedents)):
        conjoin(bits, antecedents[number], everyone, 0, words, left[0])
        for item in range(len(banned)):
            banned[item] = 0
        for item in antecedents[number]:
            if item >= 0:
                banned[item] = BANNED
        end = count + minimal_transversals(bits, left, slack, banned, stack, found[count:])
        if end > len(found):
            return number, count
        baskets = count_common(left[0], everyone, 0, words)
        for rule in range(count, end):
            facts[rule, 0], facts[rule, 1] = number, baskets
            facts[rule, 2] = count_missed(bits, found[rule], left[0], 0, words, slack) if slack else 0
        count = end
    return len(antecedents), count
