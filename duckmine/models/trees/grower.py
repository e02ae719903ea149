"""The memory that growing needs, kept from one tree to the next."""

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.errors import Error
from duckmine.models.contract import Training
from duckmine.models.trees import growing
from duckmine.models.trees.binning import Binned
from duckmine.models.trees.layout import (
    GINI,
    LISTED,
    MOMENTS,
    NODE_COLUMNS,
    NODES,
    ROW_BITS,
    Rows,
    Scratch,
    Settings,
    Tree,
)

MAX_ROWS = 2**30
SHARED_WEIGHT_UNIT = 2.0**-24
_HISTOGRAM_BYTES = 64 << 20


def training_rows(training: Training, binned: Binned) -> tuple[Rows, Settings, float]:
    """Rows and settings for trees that fit the target itself, and the value that their sums are measured from."""
    target, addends = training.target, np.empty((len(training.target), 2), np.int64)
    settings = Settings(GINI, training.classes)
    settings = settings._replace(max_depth=training.options["max_depth"] or settings.max_depth)
    if training.classes:
        addends[:, 1] = target & 1
        np.subtract(1, addends[:, 1], out=addends[:, 0])
        return rows_of(binned, addends, (target >> 1).astype(np.uint16)), settings, 0.0
    origin = float(np.sort(target[:1001])[min(len(target), 1001) // 2])
    unit = fixed_point_unit(float(np.abs(target - origin).max()), len(target))
    addends[:, 0], addends[:, 1] = np.rint((target - origin) / unit), (1 << settings.count_bits) | 1
    return rows_of(binned, addends), settings._replace(criterion=MOMENTS, gradient_unit=unit), origin


def fixed_point_unit(largest: float, rows: int) -> float:
    """A power of two so small that `rows` numbers up to `largest`, counted in it, just fit an int64."""
    if largest > 1e30:
        raise Error(f"The target has values as large as {largest:.3g}, too large to square; scale it down.")
    return float(np.ldexp(1.0, max(np.frexp(largest)[1] + rows.bit_length() - 62, -500)))


def rows_of(binned: Binned, addends: Array, pair_of: Array | None = None) -> Rows:
    if len(addends) > MAX_ROWS:
        raise Error(f"Trees take up to {MAX_ROWS:,} rows; train on a sample.")
    is_category = np.array([feature.is_category for feature in binned.features])
    pair_of = np.zeros(0, np.uint16) if pair_of is None else pair_of
    return Rows(binned.by_column.ravel(), binned.by_row.ravel(), binned.offsets, is_category, addends, pair_of)


def entries_of(rows: Array, weights: Array | int = 1) -> Array:
    return rows.astype(np.int64, copy=False) | (weights << ROW_BITS)


def histogram_lanes(rows: Rows, settings: Settings) -> int:
    return int(rows.offsets[-1]) * max(2, settings.classes + settings.classes % 2)


def histogram_slots(rows: Rows, settings: Settings) -> int:
    return max(
        1,
        min(
            settings.max_leaves + 1 if settings.max_leaves else 64,
            _HISTOGRAM_BYTES // (8 * histogram_lanes(rows, settings)),
        ),
    )


class Grower:
    """Grows one tree at a time from up to `entries` rows. `exchange` and `arrivals` are its team's."""

    def __init__(
        self, rows: Rows, settings: Settings, entries: int, exchange: Array | None = None, arrivals: Array | None = None
    ) -> None:
        self.rows, self.settings = rows, settings
        bins, features = int(np.diff(rows.offsets).max()) + 1, len(rows.is_category)
        self._columns = settings.classes + 1 if settings.classes else 3
        slots = histogram_slots(rows, settings)
        leaves = settings.max_leaves or min(entries // int(settings.min_leaf), 2 ** min(settings.max_depth, 30))
        self._tree = self._room_for(4 * leaves + 2 * bins)
        self.scratch = Scratch(
            counters=np.zeros(4, np.int64),
            entries=np.empty(entries * (2 if settings.share_missing else 1), np.int64),
            spare_entries=np.empty(entries + 1, np.int64),
            open_nodes=np.empty(len(self._tree.nodes), np.int32),
            histograms=np.empty((slots, histogram_lanes(rows, settings)), np.int64),
            free_slots=np.empty(slots, np.int32),
            tally=np.zeros(bins * (settings.classes + 2), np.int64),
            touched=np.zeros(bins // 64 + 1, np.int64),
            tables=np.empty((2, bins, self._columns)),
            table_bins=np.empty((2, bins), np.int32),
            order=np.empty(bins, np.int32),
            keys=np.empty(bins),
            routes=np.empty(bins, np.int32),
            sides=np.empty((3, self._columns)),
            feature_order=np.empty(features, np.int32),
            feature_scores=np.empty((features, 2)),
            random_state=np.zeros(1, np.uint64),
            exchange=np.zeros((0, 0, 0), np.int64) if exchange is None else exchange,
            arrivals=np.zeros(0, np.int64) if arrivals is None else arrivals,
        )

    def grow(self, entries: Array, seed: int = 0) -> Tree:
        """Afterwards, each leaf's BEGIN and END give its rows in `scratch.entries`."""
        while True:
            scratch = self.scratch
            scratch.entries[: len(entries)] = entries
            scratch.feature_order[:] = np.arange(len(scratch.feature_order))
            scratch.random_state[0] = seed
            outcome = growing.grow(self.rows, self.settings, self._tree, scratch, len(entries))
            if outcome == growing.GROWN:
                nodes, sums, gains, listed = self._tree
                count, listed = scratch.counters[NODES], listed[: scratch.counters[LISTED]]
                return Tree(nodes[:count].copy(), sums[:count].copy(), gains[:count].copy(), listed.copy())
            if outcome == growing.NEEDS_NODES:
                self._tree = self._room_for(4 * len(self._tree.nodes))
                self.scratch = scratch._replace(open_nodes=np.empty(len(self._tree.nodes), np.int32))
            elif len(scratch.entries) < MAX_ROWS:
                self.scratch = scratch._replace(entries=np.empty(2 * len(scratch.entries), np.int64))
            else:
                raise Error("Too many missing values are shared among too many branches; set group_values to true.")

    def _room_for(self, nodes: int) -> Tree:
        return Tree(
            np.empty((nodes, NODE_COLUMNS), np.int32),
            np.empty((nodes, self._columns)),
            np.empty(nodes),
            np.empty((4 * nodes, 2), np.int32),
        )
