"""Cutting a grown tree back. Children come after their parent, so one backward pass goes from leaves to root."""

from statistics import NormalDist

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import lean_kernel
from duckmine.models.trees.layout import CHILDREN, FIRST, Tree

_CONFIDENCE = 0.25
_PRICES = 64


def add_upwards(tree: Tree, amounts: Array) -> Array:
    """Each node's sum of the leaves' `amounts`, which has a row for each node."""
    _add_upwards(tree.nodes, amounts)
    return amounts


def prices(tree: Tree) -> Array:
    """The prices of a leaf that are worth trying, from one that prunes everything down to one that prunes nothing."""
    gains = tree.gains[(tree.nodes[:, CHILDREN] > 0) & (tree.gains > 0)]
    return (
        np.geomspace(1.01 * gains.max(), max(gains.min() / 2, 1e-9 * gains.max()), _PRICES)
        if len(gains)
        else np.ones(1)
    )


def losses_by_price(tree: Tree, tried: Array, node_losses: Array) -> Array:
    """The loss of the best subtree at each price, given what each node would lose as a leaf."""
    worth, loss = np.empty(len(tree.nodes)), np.empty(len(tree.nodes))
    return np.array([_best_subtree(tree.nodes, tree.gains, price, node_losses, worth, loss) for price in tried])


def prune_at_price(tree: Tree, price: float) -> None:
    """Cost-complexity pruning: keep the subtree with the most gain, less `price` for each leaf."""
    _keep_best(tree, tree.gains, price)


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
