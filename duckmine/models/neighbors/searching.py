"""The exact nearest points. Of points at one distance, the earlier comes first."""

import threading
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from duckmine.compute import tiles
from duckmine.compute.arrays import Array
from duckmine.compute.intrinsics import trailing_zeros
from duckmine.compute.jit import kernel
from duckmine.compute.tiles import PANEL, TILE_ROWS, screen_differences, screen_products
from duckmine.compute.workers import Workers
from duckmine.features.distance import squared_lengths
from duckmine.models.neighbors.kd_tree import KdTree
from duckmine.models.neighbors.shortlist import measure_between, offer

# Every query passes over this many bytes of points, which stay in the cache, before any goes on to the next.
_CHUNK_BYTES = 2**17
# A k-d tree skips most points if they have few coordinates that count, but takes this many times longer over each.
_TREE_COST, _TREE_WIDTH, _TRIALS = 25, 64, 32
# A thread is worth starting for this many products.
_THREAD_WORK = 20_000_000


class Index:
    """Float32 tiles pass over the points that are surely too far. The few others are measured in float64."""

    def __init__(self, points: Array, summed: bool) -> None:
        self.points, self._summed, self._rounding = points, summed, tiles.rounding(points.shape[1])
        self._callers: list[None] = []
        self._by_tree: dict[int, bool] = {}
        self._lock = threading.Lock()

    @cached_property
    def _packed(self) -> Array:
        return tiles.panels(self.points, self._least_sizes(self.points), 1.0 if self._summed else -2.0)

    @cached_property
    def _tree(self) -> KdTree:
        return KdTree(self.points)

    def _way(self, k: int) -> Callable[[Array, Array, Array], object]:
        with self._lock:
            if k not in self._by_tree:
                self._by_tree[k] = self._tree_helps(k)
            if self._by_tree[k]:
                return lambda queries, *shortlists: self._tree.search(queries, self._summed, *shortlists)
            return partial(self._scan, self._packed)

    def _tree_helps(self, k: int) -> bool:
        """That depends on how the points lie, so it is tried: on a tree of a few of them, and then on the real one."""
        count, width = self.points.shape
        if width > _TREE_WIDTH or count < _TREE_COST * (128 + 8 * k):
            return False
        trials = np.ascontiguousarray(self.points[:: -(-count // _TRIALS)])

        def is_quick(tree: KdTree) -> bool:
            return tree.search(trials, self._summed, *_shortlists(trials, k + 1), len(trials) * count // _TREE_COST)

        return is_quick(KdTree(np.ascontiguousarray(self.points[::10]))) and is_quick(self._tree)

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
        search, (places, measures) = self._way(k), _shortlists(queries, k)
        self._callers.append(None)
        try:
            workers = Workers(max(1, threads // len(self._callers)))
            least = 256 if self._by_tree[k] else max(TILE_ROWS, _THREAD_WORK // self.points.size)
            workers.map(
                lambda rows: search(queries[rows], places[rows], measures[rows]), workers.slices(len(queries), least)
            )
        finally:
            self._callers.pop()
        return places, measures if self._summed else np.sqrt(measures)

    def _scan(self, packed: Array, queries: Array, places: Array, measures: Array) -> None:
        rough, sizes = queries.astype(np.float32), self._least_sizes(queries)
        _search(queries, rough, sizes, self.points, packed, self._summed, places, measures)


def _shortlists(queries: Array, k: int) -> tuple[Array, Array]:
    return np.zeros((len(queries), k), np.int64), np.full((len(queries), k), np.inf)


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
                        point = panel * PANEL + trailing_zeros(bits)
                        offer(row, point, measure_between(queries, row, points, point, summed), places, measures)
                        bits &= bits - 1
                        # Nothing beats k exact matches, however many more there are.
                        worst = measures[row, last]
                        limits[row] = min(worst - sizes[row] + 1e-36, 3e38) if worst else -np.inf
