"""Growing one tree: split a node, deal its rows to its children, and plan their splits."""

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import helper, lean_kernel, routine
from duckmine.models.trees.histograms import add_up_across_team, bin_width, build, column_of, table_from_histogram
from duckmine.models.trees.layout import (
    BEGIN,
    CHILDREN,
    CUT,
    DEFAULT,
    DEPTH,
    END,
    FEATURE,
    FIRST,
    FREE_SLOTS,
    GIVEN_HISTOGRAM,
    GIVEN_SUMS,
    LAST,
    LEAVES,
    LIST_BEGIN,
    LIST_END,
    LISTED,
    NEXT,
    NODE_COLUMNS,
    NODES,
    OPEN,
    PLANNED,
    ROW_BITS,
    ROW_MASK,
    SHARED,
    SLOT,
    Rows,
    Scratch,
    Settings,
    Tree,
)
from duckmine.models.trees.splitting import plan_split

GROWN, PAUSED, NEEDS_NODES, NEEDS_ENTRIES = range(4)
# Work is counted in the bins of rows dealt to children, and a node costs some more.
_WORK_BETWEEN_PAUSES, _WORK_OF_A_NODE = 30_000_000, 64


@lean_kernel
def grow(rows: Rows, settings: Settings, tree: Tree, scratch: Scratch, entries: int) -> int:
    """Grow from the first `entries` of `scratch.entries`.

    Stops now and then, or when an array is too small, and says why. The next call goes on from there.
    """
    nodes, counters, open_nodes, table = tree.nodes, scratch.counters, scratch.open_nodes, scratch.tables[0]
    if counters[NODES] == 0:
        _make_root(rows, settings, tree, scratch, entries)
    work = 0
    while work < _WORK_BETWEEN_PAUSES:
        for node in range(counters[NEXT], counters[LAST]):
            if counters[NODES] + len(table) > len(nodes) or counters[LISTED] + len(table) > len(tree.listed):
                return NEEDS_NODES
            if _may_split(node, settings, tree) and plan_split(node, rows, settings, tree, scratch):
                open_nodes[counters[OPEN]] = node
                counters[OPEN] += 1
            else:
                _free_histogram(node, nodes, scratch)
            counters[NEXT] += 1
        if counters[OPEN] == 0:
            return GROWN

        chosen = counters[OPEN] - 1
        for place in range(counters[OPEN] - 1 if settings.max_leaves else 0):
            if tree.gains[open_nodes[place]] > tree.gains[open_nodes[chosen]]:
                chosen = place
        node = open_nodes[chosen]
        nodes[node, CHILDREN] = nodes[node, PLANNED]
        if not deal(node, rows, settings, tree, scratch):
            return NEEDS_ENTRIES
        counters[OPEN] -= 1
        open_nodes[chosen] = open_nodes[counters[OPEN]]
        counters[NEXT], counters[LAST] = nodes[node, FIRST], nodes[node, FIRST] + nodes[node, CHILDREN]
        counters[LEAVES] += nodes[node, CHILDREN] - 1
        if counters[LEAVES] == settings.max_leaves:
            return GROWN
        _hand_down_histogram(node, rows, settings, tree, scratch)
        work += (nodes[node, END] - nodes[node, BEGIN] + _WORK_OF_A_NODE) * len(rows.is_category)
    return PAUSED


@lean_kernel
def deal(node: int, rows: Rows, settings: Settings, tree: Tree, scratch: Scratch) -> bool:
    """Give a node's entries to its children. False if `scratch.entries` is too short for that."""
    if settings.share_missing:
        return _deal_with_sharing(node, rows, tree, scratch)
    _deal_in_place(node, rows, tree, scratch)
    return True


@helper
def _make_root(rows: Rows, settings: Settings, tree: Tree, scratch: Scratch, entries: int) -> None:
    nodes, counters, table = tree.nodes, scratch.counters, scratch.tables[0]
    counters[NODES], counters[LEAVES], counters[LAST], counters[FREE_SLOTS] = 1, 1, 1, len(scratch.free_slots)
    for slot in range(len(scratch.free_slots)):
        scratch.free_slots[slot] = len(scratch.free_slots) - 1 - slot
    for column in range(NODE_COLUMNS):
        nodes[0, column] = 0
    nodes[0, END], tree.gains[0] = entries, 0.0
    if counters[GIVEN_HISTOGRAM]:
        counters[FREE_SLOTS] -= 1
    else:
        _build_histogram(0, rows, settings, tree, scratch)
    if not counters[GIVEN_SUMS]:
        used = table_from_histogram(scratch.histograms[0], 0, rows.offsets[1], table, scratch.table_bins[0], settings)
        for column in range(table.shape[1]):
            tree.sums[0, column] = 0.0
            for row in range(used + 1):
                tree.sums[0, column] += table[row, column]


@helper
def _may_split(node: int, settings: Settings, tree: Tree) -> bool:
    weight = tree.sums[node, -1]
    if tree.nodes[node, DEPTH] >= settings.max_depth or weight < 2 * settings.min_leaf - 1e-6:
        return False
    for label in range(settings.classes):
        if tree.sums[node, label] > weight - 1e-6:
            return False
    return node == 0 or settings.team > 1 or tree.nodes[node, END] - tree.nodes[node, BEGIN] > 1


@routine
def _build_histogram(node: int, rows: Rows, settings: Settings, tree: Tree, scratch: Scratch) -> None:
    scratch.counters[FREE_SLOTS] -= 1
    tree.nodes[node, SLOT] = scratch.free_slots[scratch.counters[FREE_SLOTS]]
    histogram = scratch.histograms[tree.nodes[node, SLOT]]
    build(rows, scratch.entries, tree.nodes[node, BEGIN], tree.nodes[node, END], bin_width(settings), histogram)
    if settings.team > 1:
        add_up_across_team(histogram, scratch.exchange, scratch.arrivals, settings.team, settings.rank)


@helper
def _free_histogram(node: int, nodes: Array, scratch: Scratch) -> None:
    if nodes[node, SLOT] >= 0:
        scratch.free_slots[scratch.counters[FREE_SLOTS]] = nodes[node, SLOT]
        scratch.counters[FREE_SLOTS] += 1
        nodes[node, SLOT] = -1


@helper
def _hand_down_histogram(node: int, rows: Rows, settings: Settings, tree: Tree, scratch: Scratch) -> None:
    """Count the smaller child's rows, and get the larger's by subtraction, while that beats counting on demand."""
    nodes, first = tree.nodes, tree.nodes[node, FIRST]
    small = first + (tree.sums[first + 1, -1] < tree.sums[first, -1])
    large = 2 * first + 1 - small
    features = len(rows.is_category)
    tried, weight = min(features, settings.features_per_split), tree.sums[large, -1]
    by_subtraction = tree.sums[small, -1] * features + rows.offsets[-1] * bin_width(settings)
    if (
        nodes[node, SLOT] < 0
        or nodes[node, CHILDREN] != 2
        or scratch.counters[FREE_SLOTS] == 0
        or not (_may_split(small, settings, tree) or _may_split(large, settings, tree))
        or (settings.team == 1 and by_subtraction > 3 * (weight + tree.sums[small, -1]) * tried)
    ):
        _free_histogram(node, nodes, scratch)
        return
    _build_histogram(small, rows, settings, tree, scratch)
    nodes[large, SLOT], nodes[node, SLOT] = nodes[node, SLOT], -1
    whole, part = scratch.histograms[nodes[large, SLOT]], scratch.histograms[nodes[small, SLOT]]
    for lane in range(len(whole)):
        whole[lane] -= part[lane]


@helper
def _fill_routes(node: int, rows: Rows, tree: Tree, routes: Array) -> None:
    """The child of each bin."""
    nodes, feature = tree.nodes, tree.nodes[node, FEATURE]
    for bin in range(rows.offsets[feature + 1] - rows.offsets[feature]):
        routes[bin] = nodes[node, DEFAULT] if bin == 0 or rows.is_category[feature] else bin - 1 > nodes[node, CUT]
    for entry in range(nodes[node, LIST_BEGIN], nodes[node, LIST_END]):
        routes[tree.listed[entry, 0] + 1] = tree.listed[entry, 1]


@helper
def _deal_in_place(node: int, rows: Rows, tree: Tree, scratch: Scratch) -> None:
    """A stable partition without branches. Rows stay in order, so later passes read memory forwards."""
    nodes, entries, spare = tree.nodes, scratch.entries, scratch.spare_entries
    begin, end, first = nodes[node, BEGIN], nodes[node, END], nodes[node, FIRST]
    bins, start, stride = column_of(rows, nodes[node, FEATURE], end - begin)
    is_category, cut, default = rows.is_category[nodes[node, FEATURE]], nodes[node, CUT], nodes[node, DEFAULT]
    if is_category:
        _fill_routes(node, rows, tree, scratch.routes)
    lefts, rights = np.uint64(begin), np.uint64(0)
    for at in range(np.uint64(begin), np.uint64(end)):
        entry = entries[at]
        bin = bins[start + np.uint64(entry & ROW_MASK) * stride]
        right = np.uint64(scratch.routes[bin] if is_category else (bin - 1 > cut) | ((bin == 0) & default))
        entries[lefts], spare[rights] = entry, entry
        lefts, rights = lefts + np.uint64(1) - right, rights + right
    for at in range(rights):
        entries[lefts + at] = spare[at]
    nodes[first, BEGIN], nodes[first, END], nodes[first + 1, BEGIN], nodes[first + 1, END] = begin, lefts, lefts, end


@helper
def _deal_with_sharing(node: int, rows: Rows, tree: Tree, scratch: Scratch) -> bool:
    """Children may hold more entries than their parent. Growth is depth first, so all past its end is free."""
    nodes, entries, spare, routes = tree.nodes, scratch.entries, scratch.spare_entries, scratch.routes
    begin, count, first = nodes[node, BEGIN], nodes[node, END] - nodes[node, BEGIN], nodes[node, FIRST]
    children = range(first, first + nodes[node, CHILDREN])
    bins, start, stride = column_of(rows, nodes[node, FEATURE], count)
    _fill_routes(node, rows, tree, routes)
    shared = 0
    for child in children:
        nodes[child, END] = 0
    for at in range(count):
        spare[at] = entries[begin + at]
        route = routes[bins[start + np.uint64(spare[at] & ROW_MASK) * stride]]
        if route == SHARED:
            shared += 1
        else:
            nodes[first + route, END] += 1
    top = np.int64(begin)
    if top + count + shared * (len(children) - 1) > len(entries):
        return False
    for child in children:
        size = nodes[child, END] + shared
        nodes[child, BEGIN], nodes[child, END] = top, top
        top += size
    for at in range(count):
        row, weight = spare[at] & ROW_MASK, spare[at] >> ROW_BITS
        route = routes[bins[start + np.uint64(row) * stride]]
        for child in children if route == SHARED else range(first + route, first + route + 1):
            part = weight
            if route == SHARED:
                # The last child takes what rounding left, so that the children's histograms add up to the parent's.
                last = child == first + len(children) - 1
                part = spare[at] >> ROW_BITS if last else np.int64(weight * tree.sums[child, -1] / tree.sums[node, -1])
                spare[at] -= part << ROW_BITS
            entries[nodes[child, END]] = (part << ROW_BITS) | row
            nodes[child, END] += 1
    return True
