"""Adding up a node's rows by bin: for all features at once, or for one at a time when the node is small."""

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.intrinsics import add_pair, observe, prefetch, publish, trailing_zeros, yield_processor
from duckmine.compute.jit import helper, routine
from duckmine.models.trees.layout import ROW_BITS, ROW_MASK, Rows, Scratch, Settings

_LOOK_AHEAD = 16
_CACHE_LINE_WORDS = 8


@helper
def bin_width(settings: Settings) -> int:
    return max(2, settings.classes + settings.classes % 2)


@routine
def build(rows: Rows, entries: Array, begin: int, end: int, width: int, histogram: Array) -> None:
    for lane in range(len(histogram)):
        histogram[lane] = 0
    features, by_row, offsets, addends = np.uint64(len(rows.is_category)), rows.by_row, rows.offsets, rows.addends
    for at in range(begin, end):
        coming = entries[np.uint64(min(at + _LOOK_AHEAD, end - 1))] & ROW_MASK
        prefetch(by_row, np.uint64(coming) * features)
        prefetch(addends, 2 * coming)
        row, weight = np.uint64(entries[np.uint64(at)] & ROW_MASK), entries[np.uint64(at)] >> ROW_BITS
        first, second, start = addends[row, 0] * weight, addends[row, 1] * weight, row * features
        if width == 2:
            for feature in range(features):
                add_pair(histogram, 2 * (offsets[feature] + by_row[start + feature]), first, second)
        else:
            lane = 2 * rows.pair_of[row]
            for feature in range(features):
                add_pair(histogram, width * (offsets[feature] + by_row[start + feature]) + lane, first, second)


@routine
def add_up_across_team(histogram: Array, exchange: Array, arrivals: Array, team: int, rank: int) -> None:
    """Spins, because a tree makes thousands of these a second, and waking a thread takes longer than the wait."""
    turn = arrivals[rank * _CACHE_LINE_WORDS] + 1
    mine = exchange[turn & 1, rank]
    for lane in range(len(histogram)):
        mine[lane] = histogram[lane]
    publish(arrivals, rank * _CACHE_LINE_WORDS, turn)
    for member in range(team):
        if member != rank:
            while observe(arrivals, member * _CACHE_LINE_WORDS) < turn:
                yield_processor()
            theirs = exchange[turn & 1, member]
            for lane in range(len(histogram)):
                histogram[lane] += theirs[lane]


def new_arrivals(team: int) -> Array:
    return np.zeros(team * _CACHE_LINE_WORDS, np.int64)


def leave_team(arrivals: Array, rank: int) -> None:
    """Called when a member fails, so that the others do not wait for it for ever."""
    arrivals[rank * _CACHE_LINE_WORDS] = np.iinfo(np.int64).max


@helper
def _unpack(lanes: Array, at: int, table: Array, row: int, settings: Settings) -> bool:
    """Write a bin as a row of floats. False if it is empty."""
    first, line = np.uint64(at), np.uint64(row)
    if settings.classes:
        total = 0.0
        for label in range(np.uint64(settings.classes)):
            table[line, label] = lanes[first + label] * settings.weight_unit
            total += table[line, label]
        table[line, np.uint64(settings.classes)] = total
        return total > 0
    packed = lanes[first + np.uint64(1)]
    table[line, 0] = lanes[first] * settings.gradient_unit
    table[line, 1] = (packed >> settings.count_bits) * settings.hessian_unit
    table[line, 2] = packed & ((1 << settings.count_bits) - 1) if settings.count_bits else packed
    return packed != 0


@helper
def table_from_histogram(
    histogram: Array, first_bin: int, bins: int, table: Array, table_bins: Array, settings: Settings
) -> int:
    """Returns how many bins are in use, the missing one apart."""
    width, used = bin_width(settings), 0
    for bin in range(bins):
        table_bins[np.uint64(used)] = bin
        used += _unpack(histogram, (first_bin + bin) * width, table, used, settings) | (bin == 0)
    return used - 1


@helper
def table_from_entries(
    rows: Rows,
    feature: int,
    begin: int,
    end: int,
    table: Array,
    table_bins: Array,
    settings: Settings,
    scratch: Scratch,
) -> int:
    """As `table_from_histogram`, in time that depends on the rows and hardly on the bins."""
    width, tally, touched = bin_width(settings), scratch.tally, scratch.touched
    bins, start, stride = column_of(rows, feature, end - begin)
    for at in range(np.uint64(begin), np.uint64(end)):
        row, weight = np.uint64(scratch.entries[at] & ROW_MASK), scratch.entries[at] >> ROW_BITS
        bin = np.int64(bins[start + row * stride])
        lane = 2 * rows.pair_of[row] if width > 2 else 0
        add_pair(tally, bin * width + lane, rows.addends[row, 0] * weight, rows.addends[row, 1] * weight)
        touched[np.uint64(bin >> 6)] |= 1 << (bin & 63)
    touched[0] |= 1
    used = 0
    for word in range((rows.offsets[feature + 1] - rows.offsets[feature] + 63) >> 6):
        bits, touched[word] = touched[word], 0
        while bits:
            bin = 64 * word + trailing_zeros(bits)
            bits &= bits - 1
            table_bins[np.uint64(used)] = bin
            used += _unpack(tally, bin * width, table, used, settings) | (bin == 0)
            for lane in range(bin * width, bin * width + width, 2):
                add_pair(tally, lane, -tally[np.uint64(lane)], -tally[np.uint64(lane + 1)])
    return used - 1


@helper
def column_of(rows: Rows, feature: int, entries: int) -> tuple[Array, np.uint64, np.uint64]:
    """Row r's bin is `bins[start + r * stride]`. A few scattered rows are cheaper to read from their own lines."""
    features = len(rows.is_category)
    count = len(rows.by_row) // features
    if entries * 256 < count:
        return rows.by_row, np.uint64(feature), np.uint64(features)
    return rows.by_column, np.uint64(feature * count), np.uint64(1)
