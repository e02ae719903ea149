"""Cutting a grown tree back. Children come after their parent, so one backward pass goes from leaves to root."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import lean_kernel
from duckmine.compute.workers import Workers
from duckmine.models.trees.layout import CHILDREN, FIRST, Tree

_CONFIDENCE = 0.25
_PRICES = 64


def prune_by_trials(tree: Tree, trials: Sequence[tuple[Tree, Array]], workers: Workers) -> None:
    """Cost-complexity pruning: keep the subtree with the most gain less a price for each leaf.

    The price is the one at which the trial trees do best on the rows held out from them, whose sums by leaf are
    given. Those are judged by squared error, of probabilities too: accuracy would prune a rare class away.
    """
    gains = tree.gains[(tree.nodes[:, CHILDREN] > 0) & (tree.gains > 0)]
    prices = (
        np.geomspace(1.01 * gains.max(), max(gains.min() / 2, 1e-9 * gains.max()), _PRICES) if len(gains) else [1.0]
    )

    def losses(trial: tuple[Tree, Array]) -> Array:
        other, node_losses = trial[0], _node_losses(*trial)
        worth, loss, found = np.empty(len(other.nodes)), np.empty(len(other.nodes)), []
        for price in prices:
            workers.checkpoint()
            # A tree on fewer rows gains proportionally less from the same split.
            scaled = price * other.sums[0, -1] / tree.sums[0, -1]
            found.append(_best_subtree(other.nodes, other.gains, scaled, node_losses, worth, loss))
        return np.array(found)

    totals = np.sum(workers.sized_for(len(tree.nodes)).map(losses, trials, "pruning"), axis=0)
    _keep_best(tree, tree.gains, prices[np.argmin(totals)])


def _node_losses(tree: Tree, leaf_sums: Array) -> Array:
    """The squared error that each node would make as a leaf, less a term that no pruning changes."""
    held = leaf_sums.astype(np.float64)
    _add_upwards(tree.nodes, held)
    # Two average rows are added to each node, or one surprise in a small pure leaf would condemn its branch.
    smoothed = tree.sums + 2 * tree.sums[0] / tree.sums[0, -1]
    means = smoothed[:, : held.shape[1] - 1] / smoothed[:, -1:]
    return np.asarray((means * (means * held[:, -1:] - 2 * held[:, :-1])).sum(axis=1))


def prune_pessimistically(tree: Tree) -> None:
    """C4.5: keep the subtree with the fewest errors, taking each leaf's at the top of its confidence interval."""
    weights = tree.sums[:, -1]
    errors = pessimistic_errors(weights - tree.sums[:, :-1].max(axis=1), weights)
    cumulative = np.append(0, np.cumsum(errors))
    first, children = tree.nodes[:, FIRST], tree.nodes[:, CHILDREN]
    _keep_best(tree, errors - (cumulative[first + children] - cumulative[first]), 0.0, margin=0.1)


def pessimistic_errors(errors: Array, weights: Array) -> Array:
    """The upper confidence limit of the errors among `weights` rows: exact for none, Wilson's from one on."""
    z, weights = NormalDist().inv_cdf(1 - _CONFIDENCE), np.maximum(weights, 1e-9)
    rate = np.minimum((np.maximum(errors, 1) + 0.5) / weights, 1)
    spread = z * np.sqrt(rate * (1 - rate) / weights + z * z / (4 * weights**2))
    from_one = weights * (rate + z * z / (2 * weights) + spread) / (1 + z * z / weights)
    for_none = weights * (1 - _CONFIDENCE ** (1 / weights))
    return np.where(errors < 1, for_none + np.maximum(errors, 0) * (from_one - for_none), from_one)


def _keep_best(tree: Tree, gains: Array, price: float, margin: float = 0.0) -> None:
    worth, unused = np.empty(len(gains)), np.zeros(len(gains))
    _best_subtree(tree.nodes, gains, price, unused, worth, unused)
    tree.nodes[worth <= margin, CHILDREN] = 0


@lean_kernel
def _best_subtree(nodes: Array, gains: Array, price: float, node_losses: Array, worth: Array, loss: Array) -> float:
    """Fills in what each node's best subtree is worth over a leaf, and its loss. Returns the root's loss."""
    for node in range(len(nodes) - 1, -1, -1):
        net, below = gains[node] - price * (nodes[node, CHILDREN] - 1), 0.0
        for child in range(nodes[node, FIRST], nodes[node, FIRST] + nodes[node, CHILDREN]):
            net, below = net + worth[child], below + loss[child]
        kept = nodes[node, CHILDREN] > 0 and net > 0
        worth[node], loss[node] = (net, below) if kept else (0.0, node_losses[node])
    return loss[0]


@lean_kernel
def _add_upwards(nodes: Array, amounts: Array) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        for child in range(nodes[node, FIRST], nodes[node, FIRST] + nodes[node, CHILDREN]):
            for column in range(amounts.shape[1]):
                amounts[node, column] += amounts[child, column]
