"""The native engine for sequences: what customers go on to buy after a visit that holds some items."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from duckmine.baskets.branching import BRANCH_GROUPS, BranchingSearch
from duckmine.baskets.tails import END, frequent_extensions, positions_after
from duckmine.baskets.visits import History, elapsed, lay_out
from duckmine.compute.allocating import empty, with_room
from duckmine.compute.arrays import Array, starts, to_arrow, to_lists, to_struct
from duckmine.compute.intrinsics import observe
from duckmine.compute.jit import helper, kernel
from duckmine.compute.maths import sort_by_key
from duckmine.compute.workers import Workers


class CountSequences(BranchingSearch):
    def compute(self, workers: Workers) -> pa.Array:
        branches = [(np.zeros((0, 5)), np.zeros((0, 1), np.int32))]
        buyers = np.zeros(0, np.int64)
        if batches := self.batches("histories"):
            history, heads, buyers = lay_out(batches, self.options, workers)
            branches += self._mine(workers, history, heads, len(buyers))
        patterns, spelled = map(np.concatenate, zip(*branches, strict=True))
        lengths, consequents, counts, antecedent_counts = patterns[:, :4].T.astype(np.int64)
        return to_struct(
            antecedent=to_lists(starts(lengths), to_arrow(spelled[:, 0])),
            consequent=to_arrow(consequents.astype(np.int32)),
            count=to_arrow(counts),
            antecedent_count=to_arrow(antecedent_counts),
            consequent_count=to_arrow(buyers[consequents]),
            gap=to_arrow(patterns[:, 4]),
        )

    def _mine(self, workers: Workers, history: History, heads: Array, items: int) -> list[tuple[Array, Array]]:
        options, scratch, seen = self.options, np.zeros(items, np.int32), np.empty(items + 1, np.uint32)
        roots = _extensions(history[0], heads, 1, scratch, seen, workers.stop)
        limits = (options["min_count"], options["min_confidence"], options["max_length"])

        def search(group: int, allowance: int) -> tuple[tuple[Array, Array], int]:
            patterns, spelled, frequent = _search(history, *roots, group, items, *limits, allowance, workers.stop)
            return (patterns, spelled), frequent

        return self._branches(workers, search, items, "sequences")


@kernel
def _extensions(
    tails: Array, positions: Array, min_count: int, scratch: Array, seen: Array, stop: Sequence[int]
) -> tuple[Array, Array, Array]:
    codes, counts, _ = frequent_extensions(tails, positions, min_count, scratch, seen, stop)
    return codes, counts, positions_after(tails, positions, codes, counts, scratch, stop)


@helper
def _follow(
    history: History, positions: Array, latest: Array, entries: Array, gaps: Array, stop: Sequence[int]
) -> tuple[int, int]:
    """Fills an entry, with its shortest gap, for each customer and item that follows; counts customers and entries.

    `latest` has each code's last entry, and is all -1 before.
    """
    tails, visit_at, customers, times, windows = history
    buyers = filled = first_of_customer = 0
    for index in range(len(positions)):
        if observe(stop, 0):
            break
        visit = visit_at[positions[index]]
        if index == 0 or customers[visit] != customers[visit_at[positions[index - 1]]]:
            buyers, first_of_customer = buyers + 1, filled
        end = windows[visit, 1]
        # What also follows the next such visit is nearer to that one.
        if index + 1 < len(positions):
            end = min(end, windows[visit_at[positions[index + 1]], 0])
        for at in range(windows[visit, 0], end):
            code, gap = tails[at], elapsed(times, visit, visit_at[at])
            if code == END:
                continue
            if latest[code] < first_of_customer:
                latest[code], entries[filled], gaps[filled] = filled, code, gap
                filled += 1
            else:
                gaps[latest[code]] = min(gaps[latest[code]], gap)
    return buyers, filled


@kernel
def _search(
    history: History,
    root_codes: Array,
    root_counts: Array,
    root_positions: Array,
    group: int,
    items: int,
    min_count: int,
    min_confidence: float,
    max_length: int,
    allowance: int,
    stop: Sequence[int],
) -> tuple[Array, Array, int]:
    """Rows of (length, consequent, count, antecedent count, median gap), their antecedents' codes, and the number
    of frequent patterns, confident or not."""
    tails = history[0]
    patterns, spelled = np.empty((256, 5), np.float64), np.empty((256, 1), np.int32)
    entries, gaps, gathered = empty(len(tails), np.int32), empty(len(tails), np.float64), empty(len(tails), np.float64)
    scratch, seen, path = np.zeros(items, np.int32), np.empty(items + 1, np.uint32), np.empty(items, np.int32)
    latest, cursors = np.full(items, -1, np.int64), np.zeros(items, np.int64)
    stack = [(1, root_codes[0], root_positions)][:0]
    begin = found = written = frequent = 0
    for index in range(len(root_codes)):
        if root_codes[index] % BRANCH_GROUPS == group:
            stack.append((1, root_codes[index], root_positions[begin : begin + root_counts[index]]))
        begin += root_counts[index]
    while stack and frequent <= allowance and not observe(stop, 0):
        length, last, positions = stack.pop()
        path[length - 1] = last
        buyers, filled = _follow(history, positions, latest, entries, gaps, stop)
        distinct, begin, frequent_before = 0, 0, frequent
        for code in entries[:filled]:
            seen[distinct] = code
            distinct += scratch[code] == 0
            scratch[code] += 1
        for code in seen[:distinct]:
            frequent += scratch[code] >= min_count
            kept = scratch[code] >= min_count and scratch[code] / buyers >= min_confidence
            latest[code], cursors[code] = -1, begin if kept else -1
            begin += scratch[code] * kept
        for entry in range(filled if begin else 0):
            if cursors[entries[entry]] >= 0:
                gathered[cursors[entries[entry]]] = gaps[entry]
                cursors[entries[entry]] += 1
        patterns, spelled = with_room(patterns, found + distinct), with_room(spelled, written + distinct * length)
        for code in seen[:distinct]:
            count, scratch[code] = scratch[code], 0
            if cursors[code] >= 0 and not observe(stop, 0):
                own = gathered[cursors[code] - count : cursors[code]]
                sort_by_key(own, own, count)
                patterns[found, 0], patterns[found, 1], patterns[found, 2] = length, code, count
                patterns[found, 3], patterns[found, 4] = buyers, (own[(count - 1) // 2] + own[count // 2]) / 2
                for place in range(length):
                    spelled[written + place, 0] = path[place]
                found, written = found + 1, written + length
        if frequent > frequent_before and length + 1 < max_length:
            codes, counts, delivered = _extensions(tails, positions, min_count, scratch, seen, stop)
            begin = 0
            for index in range(len(codes)):
                stack.append((length + 1, codes[index], delivered[begin : begin + counts[index]]))
                begin += counts[index]
    return patterns[:found], spelled[:written], frequent
