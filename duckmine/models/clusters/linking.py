"""Trees over distinct points. Merge number i joins two nodes into node `len(points) + i`, at some height."""

import heapq

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.workers import Workers
from duckmine.features.distance import squared_lengths

_SPLIT_ITERATIONS = 20


def agglomerate(points: Array, sizes: Array, copies: Array, linkage: str) -> tuple[Array, Array]:
    """From the bottom up, with each point repeated `copies` times to stand for its `sizes` rows."""
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import pdist

    if len(points) == 1:
        return np.zeros((0, 2), np.int64), np.zeros(0)
    nodes = np.repeat(np.arange(len(points)), 1 if linkage in ("single", "complete") else copies).tolist()
    merges: list[tuple[int, int]] = []
    heights = []
    for left, right, height, _ in hierarchy.linkage(pdist(points[nodes]), linkage).tolist():
        pair = nodes[int(left)], nodes[int(right)]
        if pair[0] == pair[1]:
            nodes.append(pair[0])
        else:
            nodes.append(len(points) + len(merges))
            merges.append(pair)
            heights.append(height)
    # Ward's heights grow with the square root of the number of rows.
    return np.array(merges), np.array(heights) * (np.sqrt(sizes.sum() / copies.sum()) if linkage == "ward" else 1)


def divide(points: Array, sizes: Array, workers: Workers) -> tuple[Array, Array]:
    """From the top down: the group with the largest sum of squares is halved next. The root of that is its height."""
    count = len(points)
    merges, heights = np.zeros((count - 1, 2), np.int64), np.zeros(count - 1)
    waiting: list[tuple[float, int, int, Array, Array]] = []

    def add(members: Array, parent: int, side: int) -> None:
        if len(members) == 1:
            merges[parent, side] = members[0]
            return
        offsets = points[members] - _mean(points[members], sizes[members])
        heapq.heappush(
            waiting, (-float((squared_lengths(offsets) * sizes[members]).sum()), parent, side, members, offsets)
        )

    if count > 1:
        add(np.arange(count), -1, 0)
    for step in range(count - 2, -1, -1):
        workers.checkpoint()
        squares, parent, side, members, offsets = heapq.heappop(waiting)
        if parent >= 0:
            merges[parent, side] = count + step
        heights[step], half = np.sqrt(-squares), _halve(offsets, sizes[members])
        add(members[half], step, 0)
        add(members[~half], step, 1)
    return merges, heights


def _mean(points: Array, sizes: Array) -> Array:
    return np.einsum("r,rc->c", sizes, points) / sizes.sum()


def _halve(offsets: Array, sizes: Array) -> Array:
    """Two-means, from a cut across the direction of most spread. `offsets` are from the group's mean."""
    if len(offsets) == 2:
        return np.array([True, False])
    direction = offsets[squared_lengths(offsets).argmax()]
    for _ in range(5):
        direction = _mean(offsets * np.einsum("rc,c->r", offsets, direction)[:, None], sizes)
        direction /= np.abs(direction).max()
    half = np.einsum("rc,c->r", offsets, direction) > 0
    for _ in range(_SPLIT_ITERATIONS):
        one, other = (_mean(offsets[side], sizes[side]) for side in (half, ~half))
        before, half = half, np.einsum("rc,c->r", offsets - (one + other) / 2, one - other) > 0
        if (half == before).all():
            break
    return half
