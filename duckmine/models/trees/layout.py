"""The arrays that the grower's kernels share.

Histograms are integers, so their sums are exact and do not depend on which thread adds which row. Each bin
holds pairs of int64s. For classes, class `k` counts in lane `k % 2` of pair `k // 2`. For moments there is one
pair: the gradient in fixed point, then the hessian in the high bits above a count of rows.

A node's `sums`, and each row of a `table`, are the same as floats: the weight of each class, or the gradient
and the hessian; and last the total weight.
"""

from typing import NamedTuple

from duckmine.compute.arrays import Array

GINI, ENTROPY, GAIN_RATIO, MOMENTS = range(4)
SUBSETS, ONE_VALUE, MULTIWAY = range(3)

# The columns of `nodes`. A node's children are neighbours, and come after it.
(
    FEATURE,
    FIRST,  # its first child
    CHILDREN,  # 0 for a leaf
    DEFAULT,  # the child, from 0, of a missing value or unlisted category; or SHARED
    LIST_BEGIN,  # its rows of `listed`, which are (category, child) in order of category; none for a number
    LIST_END,
    CUT,  # the edge that a number must exceed to go to the second child
    PLANNED,  # the children that it will have if it is split
    DEPTH,
    BEGIN,  # its range of `entries`
    END,
    SLOT,  # its histogram, or -1
) = range(12)
STORED_COLUMNS, NODE_COLUMNS = CUT, SLOT + 1
SHARED = -1

# An entry is a row number with the row's weight above it.
ROW_BITS = 32
ROW_MASK = (1 << ROW_BITS) - 1

# The columns of `counters`.
(
    NODES,  # 0 before the root is made
    LISTED,
    OPEN,
    FREE_SLOTS,
    LEAVES,
    NEXT,  # the nodes from this one up to LAST wait to be planned
    LAST,
    GIVEN_SUMS,  # whether the root's sums, and its histogram, are filled in already
    GIVEN_HISTOGRAM,
) = range(9)
COUNTERS = GIVEN_HISTOGRAM + 1


class Rows(NamedTuple):
    by_column: Array
    by_row: Array
    """Both flattened."""
    offsets: Array
    is_category: Array
    addends: Array
    """What each row adds to a pair, at weight 1."""
    pair_of: Array
    """Which pair each row adds to, if there are several."""


class Settings(NamedTuple):
    criterion: int
    classes: int
    """0 for moments."""
    grouping: int = SUBSETS
    share_missing: bool = False
    """C4.5: a row with a missing value goes down every branch, with a part of its weight."""
    max_depth: int = 2**30
    max_leaves: int = 0
    """If not 0, the best split is made first until there are this many leaves."""
    min_leaf: float = 1.0
    features_per_split: int = 2**30
    l2: float = 0.0
    category_prior: float = 0.0
    """Rows of the node's average added to each category when they are put in order, to calm the rare ones."""
    weight_unit: float = 1.0
    gradient_unit: float = 1.0
    hessian_unit: float = 1.0
    count_bits: int = 0
    """0 if every hessian is 1, so that the count serves as both."""
    team: int = 1
    rank: int = 0
    """A team's threads each hold some of the rows, add up their histograms, and all grow the same tree."""

    @property
    def whole_weight(self) -> int:
        return round(1 / self.weight_unit)


class Tree(NamedTuple):
    nodes: Array
    sums: Array
    gains: Array
    listed: Array


class Scratch(NamedTuple):
    counters: Array
    entries: Array
    spare_entries: Array
    open_nodes: Array
    histograms: Array
    free_slots: Array
    tally: Array
    touched: Array
    """One feature's histogram, and a bit for each of its bins in use; all zero between uses."""
    tables: Array
    table_bins: Array
    """Two tables, one for the best feature so far: row 0 is the missing bin, then the bins in use, in order."""
    order: Array
    keys: Array
    routes: Array
    sides: Array
    feature_order: Array
    feature_scores: Array
    random_state: Array
    exchange: Array
    arrivals: Array
    """Shared by a team: two histograms for each member, used in turn, and how many each has handed in."""
