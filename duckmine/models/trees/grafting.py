"""Putting a tree together from parts that were grown apart."""

from collections.abc import Mapping

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import lean_kernel
from duckmine.models.trees.layout import CHILDREN, DEPTH, FIRST, LIST_BEGIN, LIST_END, NODE_COLUMNS, Tree


def seedling() -> Tree:
    """A root that waits for its graft."""
    return Tree(np.zeros((1, NODE_COLUMNS), np.int32), np.zeros((1, 0)), np.zeros(1), np.zeros((0, 2), np.int32))


def graft(tree: Tree, subtrees: Mapping[int, Tree]) -> Tree:
    """The tree with each subtree in place of a leaf."""
    if 0 in subtrees:
        return subtrees[0]
    parts = [Tree(*(array.copy() for array in tree))]
    count, listed = len(tree.nodes), len(tree.listed)
    for leaf, subtree in subtrees.items():
        nodes = subtree.nodes.copy()
        nodes[:, [FIRST, LIST_BEGIN, LIST_END, DEPTH]] += [count - 1, listed, listed, tree.nodes[leaf, DEPTH]]
        parts[0].nodes[leaf], parts[0].gains[leaf] = nodes[0], subtree.gains[0]
        parts.append(Tree(nodes[1:], subtree.sums[1:], subtree.gains[1:], subtree.listed))
        count, listed = count + len(nodes) - 1, listed + len(subtree.listed)
    return Tree(*map(np.concatenate, zip(*parts, strict=True)))


def in_growing_order(tree: Tree) -> Tree:
    """With the nodes numbered as `growing.grow` would have, so that the stored model is the same."""
    nodes, order = tree.nodes.copy(), np.zeros(len(tree.nodes), np.int32)
    _number(nodes, order, np.empty_like(order))
    return Tree(nodes[order], tree.sums[order], tree.gains[order], tree.listed)


@lean_kernel
def _number(nodes: Array, order: Array, waiting: Array) -> None:
    """Children get their numbers when their parent is planned, and the node planned last is split first."""
    count, open_nodes, first, last = 1, 0, 0, 1
    while True:
        for place in range(first, last):
            node = order[place]
            if nodes[node, CHILDREN]:
                for child in range(nodes[node, CHILDREN]):
                    order[count + child] = nodes[node, FIRST] + child
                nodes[node, FIRST], waiting[open_nodes] = count, node
                count, open_nodes = count + nodes[node, CHILDREN], open_nodes + 1
        if open_nodes == 0:
            return
        open_nodes -= 1
        first = nodes[waiting[open_nodes], FIRST]
        last = first + nodes[waiting[open_nodes], CHILDREN]
