"""Choosing a node's test. A side's purity is the negative of its weight times its impurity, plus a constant."""

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import helper, routine
from duckmine.compute.maths import random_below, sort_by_key
from duckmine.models.trees.histograms import table_from_entries, table_from_histogram
from duckmine.models.trees.layout import (
    BEGIN,
    CHILDREN,
    CUT,
    DEFAULT,
    DEPTH,
    END,
    FEATURE,
    FIRST,
    GAIN_RATIO,
    GINI,
    LIST_BEGIN,
    LIST_END,
    LISTED,
    MOMENTS,
    MULTIWAY,
    NODES,
    ONE_VALUE,
    PLANNED,
    SHARED,
    SLOT,
    Rows,
    Scratch,
    Settings,
    Tree,
)

# Rows of `sides`: the node's sums (less the missing bin, if that is shared), and the two sides of a test.
WHOLE, LEFT, RIGHT = range(3)
NO_SPLIT = -np.inf


@helper
def _x_log_x(x: float) -> float:
    return x * np.log(x) if x > 0 else 0.0


@routine
def purity(table: Array, row: int, criterion: int, l2: float) -> float:
    last = table.shape[1] - 1
    if criterion == MOMENTS:
        return table[row, 0] ** 2 / (table[row, 1] + l2)
    total = 0.0
    for label in range(last):
        total += table[row, label] ** 2 if criterion == GINI else _x_log_x(table[row, label])
    return total / table[row, last] if criterion == GINI else total - _x_log_x(table[row, last])


@routine
def _scan(
    table: Array, order: Array, count: int, sides: Array, criterion: int, l2: float, min_leaf: float, alone: bool
) -> tuple[float, int, float]:
    """Send the rows `order[:count]` to the left one after another, or each `alone`.

    Returns the best summed purity of the two sides, the last place in `order` sent left, and the left's weight.
    """
    best, best_place, best_weight = NO_SPLIT, -1, 0.0
    last = table.shape[1] - 1
    if last == 2 and criterion in (MOMENTS, GINI) and not alone:
        # Gini for two classes is the variance of one class's indicator, so one tight loop serves both.
        divisor = np.uint64(1 if criterion == MOMENTS else 2)
        all_g, all_h, all_weight = sides[WHOLE, 0], sides[WHOLE, divisor] + 2 * l2, sides[WHOLE, 2]
        g, h, weight, best = 0.0, l2, 0.0, -1.0
        for place in range(count):
            row = np.uint64(order[place])
            g, h, weight = g + table[row, 0], h + table[row, divisor], weight + table[row, 2]
            both = (g * g * (all_h - h) + (all_g - g) ** 2 * h) / (h * (all_h - h))
            if both > best and weight >= min_leaf and all_weight - weight >= min_leaf:
                best, best_place, best_weight = both, place, weight
        if best_place < 0:
            return NO_SPLIT, -1, 0.0
        return (best if criterion == MOMENTS else 2 * best - 2 * all_g + all_weight), best_place, best_weight
    for place in range(count):
        for column in range(last + 1):
            before = 0.0 if alone or place == 0 else sides[LEFT, column]
            sides[LEFT, column] = before + table[order[place], column]
            sides[RIGHT, column] = sides[WHOLE, column] - sides[LEFT, column]
        if min(sides[LEFT, last], sides[RIGHT, last]) >= min_leaf - 1e-6:
            both = purity(sides, LEFT, criterion, l2) + purity(sides, RIGHT, criterion, l2)
            if both > best:
                best, best_place, best_weight = both, place, sides[LEFT, last]
    return best, best_place, best_weight


@routine
def _arrange(
    table: Array,
    used: int,
    first: int,
    is_category: bool,
    way: int,
    order: Array,
    keys: Array,
    sides: Array,
    prior: float,
    moments: bool,
) -> None:
    """One way to line up the table's rows from `first` on.

    Numbers: the missing row last (way 0) or first. Categories: by their share of class `way`, or by their mean.
    """
    if not is_category:
        shift = 1 if way == 0 else 0
        for place in range(used + 1):
            order[place] = place + shift
        order[used] = used - shift * used
        return
    divisor = 1 if moments else table.shape[1] - 1
    weight = prior * sides[WHOLE, divisor] / sides[WHOLE, -1]
    mean = sides[WHOLE, way] / sides[WHOLE, divisor]
    for row in range(first, used + 1):
        order[row - first] = row
        keys[row - first] = (table[row, way] + weight * mean) / (table[row, divisor] + weight)
    sort_by_key(order, keys, used + 1 - first)


@helper
def _best_test(
    table: Array, used: int, is_category: bool, weight: float, settings: Settings, scratch: Scratch
) -> tuple[float, float, int, int]:
    """The summed purity of the best test on a table, its split information, its way and its place."""
    last, sides = table.shape[1] - 1, scratch.sides
    information = _x_log_x(weight) - _x_log_x(table[0, last]) if settings.criterion == GAIN_RATIO else 0.0
    if is_category and settings.grouping == MULTIWAY:
        both, large = 0.0, 0
        for row in range(1, used + 1):
            both += purity(table, row, settings.criterion, settings.l2)
            information -= _x_log_x(table[row, last])
            large += table[row, last] >= settings.min_leaf - 1e-6
        return (both if large >= 2 else NO_SPLIT), information, 0, 0

    min_leaf = settings.min_leaf
    if settings.share_missing and not is_category:
        min_leaf = max(min_leaf, min(25.0, 0.1 * sides[WHOLE, last] / settings.classes))  # Quinlan's rule
    with_missing = table[0, last] > 0 and not settings.share_missing
    alone = is_category and settings.grouping == ONE_VALUE
    ways = 1 + with_missing
    if is_category:
        ways = 1 if settings.classes <= 2 or alone else settings.classes
    best, best_way, best_place, best_weight = NO_SPLIT, 0, -1, 0.0
    for way in range(ways):
        if way and is_category and sides[WHOLE, way] == 0:
            continue
        _line_up(table, used, with_missing, is_category, way, settings, scratch)
        count = used + with_missing - (not alone)
        both, place, left = _scan(table, scratch.order, count, sides, settings.criterion, settings.l2, min_leaf, alone)
        if both > best:
            best, best_way, best_place, best_weight = both, way, place, left
    if settings.criterion == GAIN_RATIO:
        information -= _x_log_x(best_weight) + _x_log_x(sides[WHOLE, last] - best_weight)
        # What it costs to name one test among so many; without it numbers would beat categories by luck.
        best -= (used - 2) * np.log(2.0) if is_category else np.log(max(1, used - 1))
    return best, information, best_way, best_place


@helper
def _line_up(
    table: Array, used: int, with_missing: bool, is_category: bool, way: int, settings: Settings, scratch: Scratch
) -> None:
    prior, moments = settings.category_prior, settings.classes == 0
    _arrange(
        table, used, 1 - with_missing, is_category, way, scratch.order, scratch.keys, scratch.sides, prior, moments
    )


@helper
def _set_whole(sums: Array, node: int, table: Array, settings: Settings, sides: Array) -> None:
    for column in range(sums.shape[1]):
        sides[WHOLE, column] = sums[node, column] - (table[0, column] if settings.share_missing else 0.0)


@routine
def plan_split(node: int, rows: Rows, settings: Settings, tree: Tree, scratch: Scratch) -> bool:
    """Find the node's best test, and add the children that it would have. False if there is none worth making."""
    nodes, offsets, scores, order = tree.nodes, rows.offsets, scratch.feature_scores, scratch.feature_order
    features, weight = len(order), tree.sums[node, -1]
    best_gain, best_feature, best_used, best_way, best_place, best_side = NO_SPLIT, -1, 0, 0, 0, 0
    tried = step = 0
    # Gain ratio can choose only after all gains are known, so it takes one more step to look at its choice again.
    while step < features + (settings.criterion == GAIN_RATIO) and tried < settings.features_per_split:
        if step == features:
            feature, best_gain, best_feature = _best_ratio(scores), NO_SPLIT, -1
            if feature < 0:
                break
        else:
            if settings.features_per_split < features:
                other = step + random_below(scratch.random_state, features - step)
                order[step], order[other] = order[other], order[step]
            feature = order[step]
        step += 1
        table, table_bins = scratch.tables[1 - best_side], scratch.table_bins[1 - best_side]
        if nodes[node, SLOT] >= 0:
            histogram, bins = scratch.histograms[nodes[node, SLOT]], offsets[feature + 1] - offsets[feature]
            used = table_from_histogram(histogram, offsets[feature], bins, table, table_bins, settings)
        else:
            begin, end = nodes[node, BEGIN], nodes[node, END]
            used = table_from_entries(rows, feature, begin, end, table, table_bins, settings, scratch)
        scores[feature, 0] = NO_SPLIT
        if used + (table[0, -1] > 0 and not settings.share_missing) < 2:
            continue
        tried += 1
        _set_whole(tree.sums, node, table, settings, scratch.sides)
        both, information, way, place = _best_test(table, used, rows.is_category[feature], weight, settings, scratch)
        before = purity(scratch.sides, WHOLE, settings.criterion, settings.l2)
        # CART makes a split that gains nothing, since the next one may, as in exclusive or; pruning undoes the rest.
        noise = 1e-12 * abs(before) + (1e-9 if settings.share_missing else 0.0)
        least = noise if settings.classes == 0 or settings.share_missing else -noise - 1e-9
        if both - before > least:
            scores[feature, 0], scores[feature, 1] = both - before, information
            if both - before > best_gain + noise:
                best_gain, best_feature, best_side = both - before, feature, 1 - best_side
                best_used, best_way, best_place = used, way, place
    if best_feature < 0:
        return False
    tree.gains[node], nodes[node, FEATURE] = max(best_gain, 0.0), best_feature
    table, table_bins = scratch.tables[best_side], scratch.table_bins[best_side]
    _add_children(
        node,
        table,
        table_bins,
        best_used,
        rows.is_category[best_feature],
        best_way,
        best_place,
        settings,
        tree,
        scratch,
    )
    return True


@helper
def _best_ratio(scores: Array) -> int:
    """C4.5's choice: the highest gain ratio among the tests of at least average gain."""
    total, count = 0.0, 0
    for feature in range(len(scores)):
        if scores[feature, 0] > NO_SPLIT:
            total, count = total + scores[feature, 0], count + 1
    best, best_ratio = -1, 0.0
    for feature in range(len(scores)):
        gain, information = scores[feature, 0], scores[feature, 1]
        if gain >= 0.999 * total / count and gain / information > best_ratio * (1 + 1e-12):
            best, best_ratio = feature, gain / information
    return best


@helper
def _add_children(
    node: int,
    table: Array,
    table_bins: Array,
    used: int,
    is_category: bool,
    way: int,
    place: int,
    settings: Settings,
    tree: Tree,
    scratch: Scratch,
) -> None:
    nodes, sums, counters, routes = tree.nodes, tree.sums, scratch.counters, scratch.routes
    with_missing = table[0, -1] > 0 and not settings.share_missing
    multiway = is_category and settings.grouping == MULTIWAY
    first, children = counters[NODES], used if multiway else 2
    counters[NODES] += children
    _set_whole(sums, node, table, settings, scratch.sides)
    _line_up(table, used, with_missing, is_category, way, settings, scratch)
    for at in range(used + with_missing):
        row = scratch.order[at]
        left = at == place if is_category and settings.grouping == ONE_VALUE else at <= place
        routes[row] = row - 1 if multiway else 1 - left

    for child in range(first, first + children):
        nodes[child, FEATURE], nodes[child, FIRST], nodes[child, CHILDREN], nodes[child, DEFAULT] = 0, 0, 0, 0
        nodes[child, LIST_BEGIN], nodes[child, LIST_END], nodes[child, CUT], nodes[child, SLOT] = 0, 0, 0, -1
        nodes[child, DEPTH], tree.gains[child] = nodes[node, DEPTH] + 1, 0.0
        for column in range(sums.shape[1]):
            sums[child, column] = 0.0
    for row in range(1 - with_missing, used + 1):
        for column in range(sums.shape[1]):
            sums[first + routes[row], column] += table[row, column]

    if settings.share_missing:
        default = SHARED
        for child in range(first, first + children):
            share = sums[child, -1] / scratch.sides[WHOLE, -1]
            for column in range(sums.shape[1]):
                sums[child, column] += share * table[0, column]
    else:
        default = routes[0] if with_missing else int(sums[first + 1, -1] > sums[first, -1])
    nodes[node, FIRST], nodes[node, PLANNED], nodes[node, DEFAULT] = first, children, default

    if is_category:
        nodes[node, LIST_BEGIN] = counters[LISTED]
        for row in range(1, used + 1):
            if routes[row] != default:
                tree.listed[counters[LISTED], 0], tree.listed[counters[LISTED], 1] = table_bins[row] - 1, routes[row]
                counters[LISTED] += 1
        nodes[node, LIST_END] = counters[LISTED]
        return
    below = place + 1 - way  # the last row of the table that goes left
    if below == 0 or below == used:
        # The test only tells missing from known, so every known value must go one way: the first.
        if below == 0:
            for column in range(sums.shape[1]):
                sums[first, column], sums[first + 1, column] = sums[first + 1, column], sums[first, column]
        nodes[node, CUT], nodes[node, DEFAULT] = 2**16, 1
    else:
        nodes[node, CUT] = (table_bins[below] + table_bins[below + 1] - 1) // 2 - 1
