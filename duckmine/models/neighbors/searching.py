"""The exact nearest points. Of points at one distance, the earlier comes first."""

from functools import cached_property
from typing import Any

import numpy as np

from duckmine.compute import tiles
from duckmine.compute.arrays import Array
from duckmine.compute.intrinsics import trailing_zeros
from duckmine.compute.jit import kernel, routine
from duckmine.compute.tiles import PANEL, TILE_ROWS, screen_differences, screen_products
from duckmine.compute.workers import Workers
from duckmine.features.distance import squared_lengths

# Every query passes over this many bytes of points, which stay in the cache, before any goes on to the next.
_CHUNK_BYTES = 2**17
# With few coordinates and many points, a k-d tree skips most of them.
_TREE_WIDTH, _TREE_POINTS = 6, 20_000
# A thread is worth starting for this many products.
_THREAD_WORK = 20_000_000


class Index:
    """Float32 tiles pass over the points that are surely too far. The few others are measured in float64."""

    def __init__(self, points: Array, summed: bool) -> None:
        self.points, self._summed, self._rounding = points, summed, tiles.rounding(points.shape[1])
        self._callers: list[None] = []

    @cached_property
    def _packed(self) -> Array:
        return tiles.panels(self.points, self._least_sizes(self.points), 1.0 if self._summed else -2.0)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points, balanced_tree=False, compact_nodes=False)

    def _least_sizes(self, points: Array) -> Array:
        """Each point's own part in a tile's distances, less the most that rounding could add for it."""
        if self._summed:
            return -self._rounding * np.einsum("rc->r", np.abs(points))
        return (1 - self._rounding) * squared_lengths(points)

    def nearest(self, queries: Array, k: int, threads: int = 1) -> tuple[Array, Array]:
        """The places and distances of each query's k nearest points, or of all if there are fewer.

        DuckDB reads a small table on one thread, so callers share out the `threads` that it leaves idle.
        """
        k = min(k, len(self.points))
        by_tree = self.points.shape[1] <= _TREE_WIDTH and len(self.points) >= max(_TREE_POINTS, k + 1)
        search, _ = (self._descend, self._tree) if by_tree else (self._scan, self._packed)  # Built once, here.
        self._callers.append(None)
        try:
            workers = Workers(max(1, threads // len(self._callers)))
            pieces = workers.slices(len(queries), max(TILE_ROWS, _THREAD_WORK // self.points.size))
            places, distances = zip(*workers.map(lambda rows: search(queries[rows], k), pieces), strict=True)
        finally:
            self._callers.pop()
        return np.concatenate(places), np.concatenate(distances)

    def _descend(self, queries: Array, k: int) -> tuple[Array, Array]:
        distances, places = self._tree.query(queries, k + 1, p=1 if self._summed else 2)
        # The tree settles ties as it meets them.
        tied = np.flatnonzero((distances[:, 1:] <= distances[:, :-1] * (1 + 1e-12)).any(axis=1))
        places, distances = places[:, :k], distances[:, :k]
        if len(tied):
            places[tied], distances[tied] = self._scan(queries[tied], k)
        return places, distances

    def _scan(self, queries: Array, k: int) -> tuple[Array, Array]:
        places, measures = np.zeros((len(queries), k), np.int64), np.full((len(queries), k), np.inf)
        rough, sizes = queries.astype(np.float32), self._least_sizes(queries)
        _search(queries, rough, sizes, self.points, self._packed, self._summed, places, measures)
        return places, measures if self._summed else np.sqrt(measures)


@routine
def _offer(queries: Array, row: int, points: Array, point: int, summed: bool, places: Array, measures: Array) -> None:
    measure = 0.0
    for place in range(points.shape[1]):
        difference = abs(queries[row, place] - points[point, place])
        measure += difference if summed else difference * difference
    at = places.shape[1] - 1
    if measure < measures[row, at]:
        while at > 0 and measures[row, at - 1] > measure:
            places[row, at], measures[row, at] = places[row, at - 1], measures[row, at - 1]
            at -= 1
        places[row, at], measures[row, at] = point, measure


@kernel
def _search(
    queries: Array,
    rough: Array,
    sizes: Array,
    points: Array,
    packed: Array,
    summed: bool,
    places: Array,
    measures: Array,
) -> None:
    count, last = len(queries), places.shape[1] - 1
    rows, passed = np.zeros(count + TILE_ROWS, np.int64), np.zeros(TILE_ROWS, np.int64)
    limits = np.empty(count + TILE_ROWS, np.float32)
    for row in range(len(rows)):
        # Finite, so that the points that fill up the last panel never pass.
        rows[row], limits[row] = (row, 3e38) if row < count else (0, -np.inf)
    step = max(1, _CHUNK_BYTES // (4 * PANEL * packed.shape[1]))
    for chunk in range(0, len(packed), step):
        for tile in range(0, count, TILE_ROWS):
            for panel in range(chunk, min(chunk + step, len(packed))):
                if summed:
                    if not screen_differences(rough, rows, tile, packed, panel, limits, passed):
                        continue
                elif not screen_products(rough, rows, tile, packed, panel, limits, passed):
                    continue
                for lane in range(TILE_ROWS):
                    row, bits = tile + lane, passed[lane]
                    while bits:
                        _offer(queries, row, points, panel * PANEL + trailing_zeros(bits), summed, places, measures)
                        bits &= bits - 1
                        # Nothing beats k exact matches, however many more there are.
                        worst = measures[row, last]
                        limits[row] = min(worst - sizes[row] + 1e-36, 3e38) if worst else -np.inf
