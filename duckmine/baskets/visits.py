"""From batches of customers' histories to visits in order of time, and to what follows each within the gaps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from duckmine.baskets import pacing
from duckmine.baskets.tails import END, MOST_ENTRIES
from duckmine.compute.allocating import empty
from duckmine.compute.arrays import Array, list_offsets, starts, view
from duckmine.compute.intrinsics import observe
from duckmine.compute.jit import helper, kernel
from duckmine.compute.maths import sort_by_key
from duckmine.compute.workers import Workers
from duckmine.errors import Error

History = tuple[Array, Array, Array, Array, Array]
"""The visits' `tails` as the basket kernels have them, and each entry's visit; each visit's customer, time, window."""


def lay_out(batches: list[pa.Array], options: dict[str, Any], workers: Workers) -> tuple[History, Array, Array]:
    """The history, where each visit starts in its `tails`, and how many customers buy each code. Empties `batches`."""
    workers.activity = "ordering visits"
    times, codes, offsets = _events(batches, workers)
    buyers = _count_buyers(codes, offsets, int(codes.max()) + 1, workers.stop)
    tails, heads, customers, times = _visits(times, codes, offsets, buyers >= options["min_count"], workers.stop)
    del codes
    workers.checkpoint()
    visit_at = pacing.spread(np.arange(len(times), dtype=np.int32), heads[:-1], len(tails), workers)
    gaps = options["min_gap"], options["max_gap"], options["rounding"]
    windows = _windows(customers, times, heads, *gaps, workers.stop)
    workers.checkpoint()
    return (tails, visit_at, customers, times, windows), heads[:-1], buyers


def _events(batches: list[pa.Array], workers: Workers) -> tuple[Array, Array, Array]:
    """The times and codes of all the rows, and where each customer's begin."""
    offsets = starts(np.concatenate([np.diff(list_offsets(batch)) for batch in batches]))
    if 2 * offsets[-1] > MOST_ENTRIES:
        raise Error("The native engine takes up to a billion rows for sequences; set engine to 'sql'.")
    dtype = np.int64 if batches[0].type.value_type.field("time").type == pa.int64() else np.float64
    times, codes, end = np.empty(offsets[-1], dtype), np.empty(offsets[-1], np.int32), offsets[-1]
    while batches:
        workers.checkpoint()
        time, code = batches.pop().flatten().flatten()
        times[end - len(time) : end], codes[end - len(time) : end] = view(time, dtype), view(code, np.int32)
        end -= len(time)
    return times, codes, offsets


@helper
def elapsed(times: Array, earlier: int, later: int) -> float:
    """Whole times are subtracted as such, which is exact but may wrap around."""
    gap = float(times[later] - times[earlier])
    return gap if gap >= 0 else gap + 2.0**64


@kernel
def _count_buyers(codes: Array, offsets: Array, items: int, stop: Sequence[int]) -> Array:
    buyers, last_buyer = np.zeros(items, np.int64), np.full(items, -1, np.int64)
    for customer in range(len(offsets) - 1):
        if observe(stop, 0):
            break
        for code in codes[offsets[customer] : offsets[customer + 1]]:
            buyers[code] += code != 0 and last_buyer[code] != customer
            last_buyer[code] = customer
    return buyers


@kernel
def _visits(
    times: Array, codes: Array, offsets: Array, common: Array, stop: Sequence[int]
) -> tuple[Array, Array, Array, Array]:
    """The visits, in order of customer and time: their `tails` as the basket kernels have them, where each starts
    and the last ends, their customers and their times. Overwrites `times` and `codes`."""
    tails, heads = empty(2 * len(codes), np.int32), empty(len(codes) + 1, np.int32)
    customers, visit_times = empty(len(codes), np.int32), empty(len(codes), times.dtype)
    heads[0] = at = visits = 0
    for customer in range(len(offsets) - 1):
        if observe(stop, 0):
            break
        begin = end = offsets[customer]
        for row in range(begin, offsets[customer + 1]):
            codes[end], times[end] = codes[row], times[row]
            end += common[codes[row]]
        sort_by_key(codes[begin:end], times[begin:end], end - begin)
        for row in range(begin, end):
            if at == heads[visits] or tails[at - 1] != codes[row]:
                tails[at] = codes[row]
                at += 1
            if row + 1 == end or times[row + 1] != times[row]:
                tails[at], customers[visits], visit_times[visits] = END, customer, times[row]
                at, visits = at + 1, visits + 1
                heads[visits] = at
    return tails[:at], heads[: visits + 1], customers[:visits], visit_times[:visits]


@kernel
def _windows(
    customers: Array, times: Array, heads: Array, min_gap: float, max_gap: float, rounding: float, stop: Sequence[int]
) -> Array:
    """For each visit, the stretch of `tails` that follows it within the gaps. See `sequences.Clock` for `rounding`."""
    windows = empty(2 * len(times), np.int32).reshape(len(times), 2)
    begin = end = 0
    for visit in range(len(times)):
        if observe(stop, 0):
            break
        leeway = rounding * abs(times[visit])
        least, most, begin = min_gap - leeway, max_gap + leeway, max(begin, visit + 1)
        while begin < len(times) and customers[begin] == customers[visit] and elapsed(times, visit, begin) < least:
            begin += 1
        end = max(end, begin)
        while end < len(times) and customers[end] == customers[visit] and elapsed(times, visit, end) <= most:
            end += 1
        windows[visit, 0], windows[visit, 1] = heads[begin], heads[end]
    return windows
