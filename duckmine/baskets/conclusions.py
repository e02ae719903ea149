"""For each antecedent, the minimal sets of other items that meet the baskets that hold it.

Antecedents are grouped by their rarest item, and a group works on bits for only the baskets that hold that item.
So sparse baskets are never spread into a table of every basket and every item.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from duckmine.baskets import pacing, ranking
from duckmine.baskets.branching import has_items
from duckmine.baskets.tails import frequent_extensions, to_bitmaps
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
        baskets, min_count = self.batches("baskets"), self.batches("min_count")[0][0].as_py()
        antecedents, code_of = np.zeros((0, 1), np.int32), np.zeros(0, np.int64)
        # Rows of (antecedent, count, exceptions, the ranks of the conclusion).
        self._found: list[Array] = [np.zeros((0, self.options["width"] + 3), np.int32)]
        self._sizes: list[int] = []
        if has_items(baskets) and sum(map(len, baskets)) >= min_count:
            # An item of any count may be in a conclusion.
            self._tails, heads, code_of = ranking.rank(baskets, {"min_count": 1}, workers)
            antecedents = self._antecedents(code_of, workers)
            self._search(antecedents, heads, len(code_of), workers)
        found, by_code = np.concatenate(self._found), np.argsort(code_of)
        place_of, codes = np.append(np.argsort(by_code), -1).astype(np.int32), code_of[by_code].astype(np.int64)

        def decoded(ranks: Array) -> pa.Array:
            workers.checkpoint()
            places = np.sort(place_of[ranks], axis=1)
            workers.checkpoint()
            return to_lists(starts((places >= 0).sum(axis=1)), to_arrow(codes[places[places >= 0]]))

        return to_struct(
            antecedent=decoded(antecedents[found[:, 0]]),
            any_of=decoded(found[:, 3:]),
            count=to_arrow(found[:, 1].astype(np.int64)),
            exceptions=to_arrow(found[:, 2].astype(np.int64)),
        )

    def _antecedents(self, code_of: Array, workers: Workers) -> Array:
        """A row of ranks for each, padded with -1. The last is the empty one."""
        codes, lengths = ranking.codes_and_sizes(self.batches("antecedents"), workers)
        by_code, ranks = np.argsort(code_of), np.empty(len(codes), np.int32)
        for piece in pacing.pieces(len(codes), workers):
            ranks[piece] = by_code[np.searchsorted(code_of, codes[piece], sorter=by_code)]
        antecedents = np.full((len(lengths) + 1, lengths.max(initial=1)), -1, np.int32)
        antecedents[:-1][np.arange(antecedents.shape[1]) < lengths[:, None]] = ranks
        return antecedents

    def _search(self, antecedents: Array, heads: Array, items: int, workers: Workers) -> None:
        _, counts, positions = ranking.split_root(self._tails, heads, items, 1, workers)
        holders, first_holder = ranking.to_heads(positions, self._tails, heads, workers), starts(counts)
        rarest = antecedents.min(axis=1, where=antecedents >= 0, initial=items)
        workers.checkpoint()
        order = np.argsort(rarest, kind="stable")

        def conclude(group: Array) -> None:
            rank = rarest[group[0]]
            own = heads if rank == items else holders[first_holder[rank] : first_holder[rank + 1]]
            self._conclude(group, antecedents[group], own, items, workers)

        edges = np.flatnonzero(np.diff(rarest[order], prepend=-1, append=items + 1))
        workers.map(conclude, [order[first:end] for first, end in pairwise(edges)], "finding conclusions")

    def _conclude(self, numbers: Array, antecedents: Array, heads: Array, items: int, workers: Workers) -> None:
        width, slack, limit = (self.options[name] for name in ("width", "slack", "limit"))
        tally, seen = np.zeros(items, np.int32), np.empty(items + 1, np.uint32)
        ranks, counts, _ = frequent_extensions(self._tails, heads, 1, tally, seen, workers.stop)
        workers.checkpoint()
        # Every basket counts for the empty antecedent, so an item must make up for what the commonest others miss.
        least = len(heads) - slack - np.sort(counts)[::-1][: width - 1].sum() if antecedents[0, 0] < 0 else 1
        item_of = np.append(np.sort(ranks[counts >= least]), -1).astype(np.int32)
        if len(item_of) * len(heads) // 8 > _MOST_BYTES:
            raise Error(
                f"{len(heads):,} baskets that share an item hold {len(item_of) - 1:,} others, which would take over "
                f"{_MOST_BYTES // 10**9} GB to search; filter out the rare items, or sample the baskets."
            )
        local = np.full(items + 1, -1, np.int32)
        local[item_of[:-1]] = np.arange(len(item_of) - 1)
        everyone = to_bits(np.ones(len(heads), bool))
        bits = to_bitmaps(self._tails, heads, item_of[:-1], 0, tally, workers.stop)[1:]
        scratch = np.zeros((width, len(everyone)), np.uint64), np.zeros(len(bits), np.int8), np.zeros((2, width), int)
        done, room = 0, 4096
        while done < len(numbers):
            facts, found = np.empty((room, 3), np.int32), np.empty((room, width), np.int32)
            some = local[antecedents[done : done + _STEP]]
            finished, count = _conclusions(
                bits, some, everyone, min(slack, len(heads)), *scratch, facts, found, workers.stop
            )
            workers.checkpoint()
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
    stop: Sequence[int],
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
        end = count + minimal_transversals(bits, left, slack, banned, stack, found[count:], stop)
        if end > len(found):
            return number, count
        baskets = count_common(left[0], everyone, 0, words)
        for rule in range(count, end):
            facts[rule, 0], facts[rule, 1] = number, baskets
            facts[rule, 2] = count_missed(bits, found[rule], left[0], 0, words, slack) if slack else 0
        count = end
    return len(antecedents), count
