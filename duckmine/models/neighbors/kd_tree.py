"""A k-d tree. SciPy's settles ties as it meets them, and takes longer to build than most searches."""

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.intrinsics import trailing_zeros
from duckmine.compute.jit import helper, kernel, lean_kernel
from duckmine.compute.maths import sort_by_key
from duckmine.models.neighbors.shortlist import offer

_LEAF_POINTS, _SAMPLED = 64, 9
# The columns of `nodes`. The second child follows the first, and has the points above the node's cut.
BEGIN, END, AXIS, FIRST, DEPTH = range(5)
# In place of an axis: a leaf, and a leaf whose points all coincide.
_LEAF, _ONE_POINT = -1, -2
# A bound is added up in another order than a distance, so it is trusted only this far.
_TRUST = 1 - 1e-12


class KdTree:
    def __init__(self, points: Array) -> None:
        self._places = np.arange(len(points), dtype=np.uint32)
        nodes, cuts = np.empty((2 * len(points), 5), np.int32), np.empty(2 * len(points))
        count = _build(points, self._places, np.empty_like(self._places), nodes, cuts)
        self._nodes, self._cuts = nodes[:count].copy(), cuts[:count].copy()
        # By coordinate and in the order of the leaves, with spare points so that a leaf can always be read whole.
        self._lines = np.zeros((points.shape[1], len(points) + _LEAF_POINTS))
        _line_up(points, self._places, self._lines)
        self._depth = int(self._nodes[:, DEPTH].max())

    def search(self, queries: Array, summed: bool, places: Array, measures: Array, most: int = 2**62) -> bool:
        """Fills in the shortlists. Gives up, and says so by False, once it has measured `most` points."""
        tree = self._nodes, self._cuts, self._lines, self._places, self._depth
        return _search(*tree, queries, summed, places, measures, most)


@helper
def _widest(points: Array, places: Array, begin: int, end: int, step: int) -> int:
    """The axis along which every `step`th point spreads most, or _ONE_POINT."""
    widest, most = _ONE_POINT, 0.0
    for axis in range(points.shape[1]):
        low, high = np.inf, -np.inf
        for at in range(begin, end, step):
            low, high = min(low, points[places[at], axis]), max(high, points[places[at], axis])
        if high - low > most:
            widest, most = axis, high - low
    return widest


@helper
def _deal(points: Array, places: Array, spare: Array, begin: int, end: int, axis: int, cut: float) -> int:
    """Points up to the cut go first, and both sides stay in order. Returns where the others begin."""
    lows, highs = np.uint64(begin), np.uint64(0)
    for at in range(np.uint64(begin), np.uint64(end)):
        place = places[at]
        high = np.uint64(points[place, np.uint64(axis)] > cut)
        places[lows], spare[highs] = place, place
        lows, highs = lows + np.uint64(1) - high, highs + high
    for at in range(highs):
        places[lows + at] = spare[at]
    return np.int64(lows)  # type: ignore[return-value]


@kernel
def _build(points: Array, places: Array, spare: Array, nodes: Array, cuts: Array) -> int:
    sample, unused = np.empty(_SAMPLED), np.zeros(_SAMPLED, np.int64)
    nodes[0, BEGIN], nodes[0, END], nodes[0, DEPTH] = 0, len(points), 0
    node, count = -1, 1
    while node + 1 < count:
        node += 1
        begin, end, nodes[node, AXIS] = nodes[node, BEGIN], nodes[node, END], _LEAF
        if end - begin <= _LEAF_POINTS:
            continue
        step = (end - begin) // _SAMPLED
        axis = _widest(points, places, begin, end, step)
        axis = nodes[node, AXIS] = axis if axis >= 0 else _widest(points, places, begin, end, 1)
        if axis < 0:
            continue
        for at in range(_SAMPLED):
            sample[at] = points[places[begin + at * step], axis]
        sort_by_key(unused, sample, _SAMPLED)
        cuts[node] = sample[_SAMPLED // 2]
        middle = _deal(points, places, spare, begin, end, axis, cuts[node])
        if middle == end:
            cuts[node] = np.nextafter(cuts[node], -np.inf)
            middle = _deal(points, places, spare, begin, end, axis, cuts[node])
        nodes[count, BEGIN], nodes[count, END], nodes[count + 1, BEGIN], nodes[count + 1, END] = (
            begin,
            middle,
            middle,
            end,
        )
        nodes[count, DEPTH] = nodes[count + 1, DEPTH] = nodes[node, DEPTH] + 1
        nodes[node, FIRST], count = count, count + 2
    return count


@helper
def _measure_leaf(
    queries: Array, row: int, lines: Array, first: np.uint64, summed: bool, limit: float, found: Array
) -> np.uint64:
    """A bit for each point within the limit. The sums are those of `measure_between`, in a form that vectorises."""
    points = range(np.uint64(_LEAF_POINTS))
    for at in points:
        found[at] = 0.0
    for axis in range(len(lines)):
        value = queries[row, axis]
        for at in points:
            difference = abs(value - lines[axis, first + at])
            found[at] += difference if summed else difference * difference
    near = np.uint64(0)
    for at in points:
        near |= np.uint64(found[at] <= limit) << at
    return near


@lean_kernel
def _line_up(points: Array, places: Array, lines: Array) -> None:
    for at in range(len(places)):
        for axis in range(len(lines)):
            lines[axis, at] = points[places[at], axis]


@kernel
def _search(
    nodes: Array,
    cuts: Array,
    lines: Array,
    point_places: Array,
    depth: int,
    queries: Array,
    summed: bool,
    places: Array,
    measures: Array,
    most: int,
) -> bool:
    """Cells put off for later wait on a stack, each with what every axis adds to its distance from the query."""
    width, last = len(lines), places.shape[1] - 1
    waiting, bounds, gaps = np.empty(depth + 2, np.int64), np.empty(depth + 2), np.empty((depth + 2, width))
    own, found = np.empty(width), np.empty(_LEAF_POINTS)
    for row in range(len(queries)):
        waiting[0], bounds[0], gaps[0], count = 0, 0.0, 0.0, 1
        while count:
            count -= 1
            node, bound = waiting[count], bounds[count]
            if bound * _TRUST > measures[row, last]:
                continue
            for axis in range(width):
                own[axis] = gaps[count, axis]
            while nodes[node, AXIS] >= 0:
                axis = nodes[node, AXIS]
                beyond = queries[row, axis] - cuts[node]
                gap = abs(beyond) if summed else beyond * beyond
                waiting[count], node = nodes[node, FIRST] + (beyond <= 0), nodes[node, FIRST] + (beyond > 0)
                bounds[count] = bound + (gap - own[axis])
                if bounds[count] * _TRUST <= measures[row, last]:
                    for other in range(width):
                        gaps[count, other] = own[other]
                    gaps[count, axis] = gap
                    count += 1
            begin, end = nodes[node, BEGIN], nodes[node, END]
            end = min(end, begin + last + 1) if nodes[node, AXIS] == _ONE_POINT else end
            for first in range(begin, end, _LEAF_POINTS):
                near = _measure_leaf(queries, row, lines, np.uint64(first), summed, measures[row, last], found)
                near &= ~np.uint64(0) >> np.uint64(max(0, _LEAF_POINTS - (end - first)))
                while near:
                    at = trailing_zeros(near)
                    near &= near - np.uint64(1)
                    offer(row, point_places[first + at], float(found[at]), places, measures)
            most -= _LEAF_POINTS
            if most < 0:
                return False
    return True
