"""The memory that growing needs, kept from one tree to the next."""

from collections.abc import Callable

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.errors import Error
from duckmine.models.trees import growing
from duckmine.models.trees.layout import (
    BEGIN,
    CHILDREN,
    COUNTERS,
    END,
    FIRST,
    GIVEN_HISTOGRAM,
    GIVEN_SUMS,
    LISTED,
    NODE_COLUMNS,
    NODES,
    ROW_BITS,
    Rows,
    Scratch,
    Settings,
    Tree,
)
from duckmine.models.trees.targets import MAX_ROWS

_HISTOGRAM_BYTES = 64 << 20
_FIRST_NODES = 65_536


def entries_of(rows: Array, weights: Array | int = 1) -> Array:
    return rows.astype(np.int64, copy=False) | (weights << ROW_BITS)


def histogram_lanes(offsets: Array, settings: Settings) -> int:
    return int(offsets[-1]) * max(2, settings.classes + settings.classes % 2)


def histogram_slots(rows: Rows, settings: Settings) -> int:
    return max(
        1,
        min(
            settings.max_leaves + 1 if settings.max_leaves else 64,
            _HISTOGRAM_BYTES // (8 * histogram_lanes(rows.offsets, settings)),
        ),
    )


class Grower:
    """Grows one tree at a time from up to `entries` rows. `exchange` and `arrivals` are its team's."""

    def __init__(
        self,
        rows: Rows,
        settings: Settings,
        entries: int,
        exchange: Array | None = None,
        arrivals: Array | None = None,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> None:
        self.rows, self.settings, self._checkpoint = rows, settings, checkpoint
        bins, features = int(np.diff(rows.offsets).max()) + 1, len(rows.is_category)
        columns = settings.classes + 1 if settings.classes else 3
        slots = histogram_slots(rows, settings)
        leaves = settings.max_leaves or min(entries // int(settings.min_leaf), 2 ** min(settings.max_depth, 30))
        nodes = min(4 * leaves, _FIRST_NODES) + 2 * bins
        self._tree = Tree(
            np.empty((nodes, NODE_COLUMNS), np.int32),
            np.empty((nodes, columns)),
            np.empty(nodes),
            np.empty((nodes, 2), np.int32),
        )
        self.scratch = Scratch(
            counters=np.zeros(COUNTERS, np.int64),
            entries=np.empty(entries * (2 if settings.share_missing else 1), np.int64),
            spare_entries=np.empty(entries + 1, np.int64),
            open_nodes=np.empty(len(self._tree.nodes), np.int32),
            histograms=np.empty((slots, histogram_lanes(rows.offsets, settings)), np.int64),
            free_slots=np.empty(slots, np.int32),
            tally=np.zeros(bins * (settings.classes + 2), np.int64),
            touched=np.zeros(bins // 64 + 1, np.int64),
            tables=np.empty((2, bins, columns)),
            table_bins=np.empty((2, bins), np.int32),
            order=np.empty(bins, np.int32),
            keys=np.empty(bins),
            routes=np.empty(bins, np.int32),
            sides=np.empty((3, columns)),
            feature_order=np.empty(features, np.int32),
            feature_scores=np.empty((features, 2)),
            random_state=np.zeros(1, np.uint64),
            exchange=np.zeros((0, 0, 0), np.int64) if exchange is None else exchange,
            arrivals=np.zeros(0, np.int64) if arrivals is None else arrivals,
        )

    def grow(self, entries: Array, seed: int = 0, *, sums: Array | None = None, histogram: Array | None = None) -> Tree:
        """Afterwards, each leaf's BEGIN and END give its rows in `scratch.entries`.

        To go on from a node of a larger tree, give its `sums`. One split needs no entries if its `histogram` is given.
        """
        scratch = self.scratch
        scratch.entries[: len(entries)] = entries
        scratch.feature_order[:] = np.arange(len(scratch.feature_order))
        scratch.random_state[0], scratch.counters[:] = seed, 0
        if sums is not None:
            self._tree.sums[0], scratch.counters[GIVEN_SUMS] = sums, True
        if histogram is not None:
            scratch.histograms[0], scratch.counters[GIVEN_HISTOGRAM] = histogram, True
        while (
            outcome := growing.grow(self.rows, self.settings, self._tree, self.scratch, len(entries))
        ) != growing.GROWN:
            self._checkpoint()
            if outcome == growing.NEEDS_NODES:
                self._tree = Tree(*map(_doubled, self._tree))
                self.scratch = self.scratch._replace(open_nodes=_doubled(self.scratch.open_nodes))
            elif outcome == growing.NEEDS_ENTRIES:
                self._double_entries()
        nodes, sums, gains, listed = self._tree
        count, listed = scratch.counters[NODES], listed[: scratch.counters[LISTED]]
        return Tree(nodes[:count].copy(), sums[:count].copy(), gains[:count].copy(), listed.copy())

    def histogram(self, entries: Array) -> Array:
        """Valid until the next call."""
        self.scratch.entries[: len(entries)], self.scratch.counters[:] = entries, 0
        growing.grow(self.rows, self.settings._replace(max_depth=0), self._tree, self.scratch, len(entries))
        return self.scratch.histograms[0]

    def deal(self, tree: Tree, node: int, entries: Array) -> list[Array]:
        """The entries of each child, if the node has these. Changes the BEGIN and END of them all."""
        self.scratch.entries[: len(entries)] = entries
        tree.nodes[node, [BEGIN, END]] = 0, len(entries)
        while not growing.deal(node, self.rows, self.settings, tree, self.scratch):
            self._double_entries()
        children = tree.nodes[tree.nodes[node, FIRST] :][: tree.nodes[node, CHILDREN]]
        return [self.scratch.entries[begin:end].copy() for begin, end in children[:, [BEGIN, END]].tolist()]

    def _double_entries(self) -> None:
        if len(self.scratch.entries) >= MAX_ROWS:
            raise Error("Too many missing values are shared among too many branches; set group_values to true.")
        self.scratch = self.scratch._replace(entries=_doubled(self.scratch.entries))


def _doubled(array: Array) -> Array:
    longer = np.empty((2 * len(array), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
