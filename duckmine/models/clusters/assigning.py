"""Giving each point its nearest centre, again and again as the centres move."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from duckmine.compute import tiles
from duckmine.compute.arrays import Array
from duckmine.compute.intrinsics import prefetch
from duckmine.compute.jit import helper, kernel, routine
from duckmine.compute.tiles import PANEL, TILE_ROWS, nearest_tile, score_tile
from duckmine.compute.workers import Workers
from duckmine.features.distance import squared_errors, squared_lengths

_PIECE_ROWS, _BLOCK_ROWS = 65_536, 1024
# Squared distances this close, as a ratio, are a tie, which the first centre wins.
_TIE = 1 - 1e-12
# Covers the rounding of a margin each time it is lowered.
_SHRINK = np.float32(1 - 2.0**-21)


class Centres(NamedTuple):
    exact: Array
    packed: Array
    rounding: np.float32

    @classmethod
    def of(cls, centres: Array) -> "Centres":
        exact = np.ascontiguousarray(centres, np.float64)
        return cls(exact, tiles.panels(exact, squared_lengths(exact), -2.0), np.float32(tiles.rounding(exact.shape[1])))


class ClusterSums:
    """The sum of each cluster's points, wherever they lie. Sums are integers, so no order or thread changes them."""

    def __init__(self, unit: float) -> None:
        self.centres, self.unit = np.zeros((0, 0)), unit
        self.totals = np.zeros((0, 0), np.int64)
        """In units of `1 / unit`, and then the number of points."""

    def move_to(self, centres: Array, activity: str = "") -> None:
        """Assign the points to these centres, as many as last time."""
        raise NotImplementedError

    def farthest(self) -> tuple[float, tuple[float, ...]]:
        """The squared distance and the coordinates of the point farthest from its centre; of several, the highest."""
        raise NotImplementedError

    @property
    def sizes(self) -> Array:
        return self.totals[:, -1]

    @property
    def sums(self) -> Array:
        return self.totals[:, :-1] / self.unit

    @property
    def means(self) -> Array:
        """An empty cluster keeps its centre."""
        return np.where(self.sizes[:, None] > 0, self.sums / np.maximum(self.sizes, 1)[:, None], self.centres)


def summing_unit(longest_squared: float, points: int) -> float:
    return float(2.0 ** (61 - np.ceil(np.log2(max(longest_squared, 1e-60) ** 0.5 * points))))


class Assignment(ClusterSums):
    """Points at hand, and their clusters. A share of more points takes the `unit` of them all.

    A point is looked at again only when its centre and another may have moved by more than its margin.
    """

    def __init__(self, points: Array, workers: Workers, unit: float | None = None) -> None:
        self.points, self._workers = points, workers.sized_for(len(points))
        self._pieces = [slice(first, first + _PIECE_ROWS) for first in range(0, len(points), _PIECE_ROWS)]
        self._lengths = self._for_each_point(lambda rows: squared_lengths(points[rows]), np.float32)
        super().__init__(unit or summing_unit(float(self._lengths.max()), len(points)))
        self.labels, self._margins = np.full(len(points), -1, np.int32), np.zeros(len(points), np.float32)
        self.examined = 0
        """How many times a point was compared with the centres."""

    def move_to(self, centres: Array, activity: str = "") -> None:
        if not len(self.centres):
            self.centres, self.totals = centres, np.zeros((len(centres), centres.shape[1] + 1), np.int64)
        moves = np.sqrt(squared_lengths(centres - self.centres))
        runner_up, largest = np.sort(np.append(moves, 0))[-2:]
        drifts = (moves + np.where(moves == largest, runner_up, largest)).astype(np.float32) / _SHRINK
        to, totals, lock = Centres.of(centres), self.totals.copy(), threading.Lock()

        def assign(rows: slice) -> int:
            sums = np.zeros_like(totals)
            state = self.labels[rows], self._margins[rows], sums, self.unit
            examined = _assign(self.points[rows], self._lengths[rows], to.exact, to.packed, to.rounding, drifts, *state)
            with lock:  # Kept for later, the sums of all the pieces could outgrow the allowance.
                np.add(totals, sums, out=totals)
            return examined

        self.examined += sum(self._workers.map(assign, self._pieces, activity))
        self.centres, self.totals = centres, totals

    def farthest(self) -> tuple[float, tuple[float, ...]]:
        errors = self.squared_errors()
        tied = self.points[errors == errors.max()] if errors.any() else self.points[:1]
        return float(errors.max()), tuple(tied[np.lexsort(tied.T[::-1])[-1]].tolist())

    def squared_errors(self) -> Array:
        return self._for_each_point(
            lambda rows: squared_errors(self.points[rows], self.centres, self.labels[rows]), np.float64
        )

    def _for_each_point(self, measure: Callable[[slice], Array], dtype: type) -> Array:
        found: Array = np.empty(len(self.points), dtype)
        self._workers.map(lambda rows: found.__setitem__(rows, measure(rows)), self._pieces)
        return found


@routine
def _exactly_nearest(points: Array, row: int, centres: Array, scores: Array, limit: float) -> int:
    """Among the centres whose score, in the first row of `scores`, is within the limit."""
    best, least = 0, np.inf
    for centre in range(len(centres)):
        if scores[0, centre] <= limit:
            square = 0.0
            for place in range(points.shape[1]):
                difference = points[row, place] - centres[centre, place]
                square += difference * difference
            if square < least * _TIE:
                best, least = centre, square
    return best


@helper
def _count(points: Array, row: int, sums: Array, label: int, unit: float, sign: int) -> None:
    for place in range(points.shape[1]):
        sums[np.uint64(label), place] += np.int64(points[row, place] * unit)
    sums[label, points.shape[1]] += sign


@kernel
def _assign(
    points: Array,
    lengths: Array,
    centres: Array,
    packed: Array,
    rounding: np.float32,
    drifts: Array,
    labels: Array,
    margins: Array,
    sums: Array,
    unit: float,
) -> int:
    """Returns how many points it examined."""
    width, examined, room = points.shape[1], 0, _BLOCK_ROWS + 3 * TILE_ROWS
    due, scores = np.zeros(room, np.uint64), np.empty((TILE_ROWS, len(packed) * PANEL), np.float32)
    work = np.empty((4, room), np.float32)
    near, far, found, sizes = work[0], work[1], work[2], work[3]
    zero, two, three = np.float32(0), np.float32(2), np.float32(3)
    for first in range(0, len(points), _BLOCK_ROWS):
        count, fresh = np.uint64(0), labels[first] < 0
        for row in range(np.uint64(first), np.uint64(min(first + _BLOCK_ROWS, len(points)))):
            margin = zero if fresh else margins[row] * _SHRINK - drifts[np.uint32(labels[row])]
            margins[row], due[count], sizes[count] = margin, row, lengths[row]
            count += np.uint64(margin <= 0)
        examined += np.int64(count)  # type: ignore[assignment]
        for tile in range(0, np.int64(count), TILE_ROWS):
            for line in range(0, width, 16):
                for lane in range(TILE_ROWS):
                    prefetch(points, np.int64(due[np.uint64(tile + 2 * TILE_ROWS + lane)]) * width + line)
            nearest_tile(points, due, tile, packed, near, far, found)
        for at in range(count):
            best, second = near[at] + sizes[at], min(far[at] + sizes[at], np.float32(1e38))
            # A centre's squared length is at most twice the point's plus twice their squared distance.
            error = rounding * (three * sizes[at] + two * abs(second)) + np.float32(1e-36)
            far[at] = np.sqrt(max(second - error, zero)) * _SHRINK - np.sqrt(max(best + error, zero))
            near[at] += three * error
        for at in range(count):
            row, label = due[at], int(found[at])
            margins[row] = far[at]
            if far[at] <= 0:
                for panel in range(len(packed)):
                    score_tile(points, due, at, packed, panel, scores)
                label = _exactly_nearest(points, row, centres, scores, near[at])
            if label != labels[row]:
                if len(sums):
                    _count(points, row, sums, label, unit, 1)
                    if not fresh:
                        _count(points, row, sums, labels[row], -unit, -1)
                labels[row] = label
    return examined


@kernel
def nearest_centres(points: Array, centres: Array, packed: Array, rounding: np.float32) -> tuple[Array, Array]:
    """Each float32 point's centre, and its margin: the next centre is farther by at least that."""
    labels, margins = np.full(len(points), -1, np.int32), np.zeros(len(points), np.float32)
    lengths, no_drifts, no_sums = np.zeros_like(margins), np.zeros(0, np.float32), np.zeros((0, 0), np.int64)
    for row in range(len(points)):
        for place in range(points.shape[1]):
            lengths[row] += points[row, place] * points[row, place]
    _assign(points, lengths, centres, packed, rounding, no_drifts, labels, margins, no_sums, 0.0)
    return labels, margins
