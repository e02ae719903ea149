"""A decision tree as lines to fold and unfold."""

import heapq
from typing import Any

import numpy as np

from duckmine.models.contract import Decide
from duckmine.models.trees.layout import CHILDREN, FIRST
from duckmine.models.trees.single import SingleTree
from duckmine.report.charts import BLUE, COLOURS, GREY, amount, only
from duckmine.report.page import Figure

MOST_NODES = 5000


def figure(tree: SingleTree, decide: Decide) -> Figure:
    schema, nodes = tree.schema, _largest_nodes(tree)
    outputs = tree.widened(tree.values[[node["order"] for node in nodes]])
    if schema.labels:
        commonest = np.sort(np.argsort(-outputs[0], kind="stable")[: len(COLOURS)]).tolist()
        key = [(colour, schema.labels[label]) for colour, label in zip(COLOURS, commonest, strict=False)]
        key += [(GREY, "other classes")] * (len(commonest) < len(schema.labels))
        for node, shares, label in zip(nodes, outputs, decide(outputs), strict=True):
            parts = [*shares[commonest].tolist(), 1 - float(shares[commonest].sum())]
            node["answer"] = f"{schema.labels[label]} ({shares[label]:.0%})"
            node["bar"] = [(colour, round(part, 3)) for (colour, _), part in zip(key, parts, strict=False)]
        bar = "Classes"
    else:
        low, high, key = min(0.0, float(outputs.min())), float(outputs.max()), []
        for node, value in zip(nodes, outputs[:, 0].tolist(), strict=True):
            node |= {"answer": amount(value), "bar": [(BLUE, round((value - low) / (high - low or 1), 3))]}
        bar = f"From {amount(low)} to {amount(high)}"
    caption = "Each line narrows down the rows of the line that it hangs from. Click one to fold or unfold it."
    caption += only(len(nodes), len(tree.nodes), "nodes with most rows")
    content = {"nodes": nodes, "key": key, "headings": ["Condition", schema.target, bar, "Rows"]}
    return Figure(f"How the tree decides {schema.target}", caption, {"tree": content}, wide=True)


def _largest_nodes(tree: SingleTree) -> list[dict[str, Any]]:
    """Largest first, so each comes after its parent."""
    features, nodes, waiting = tree.schema.features, list[dict[str, Any]](), [(0.0, 0, -1, "All rows")]
    while waiting and len(nodes) < MOST_NODES:
        _, node, parent, test = heapq.heappop(waiting)
        if tree.nodes[node, CHILDREN]:
            for child, branch in enumerate(tree.branches(node), int(tree.nodes[node, FIRST])):
                words = branch.phrase(features[branch.feature], tree.state["has_missing"][branch.feature])
                heapq.heappush(waiting, (-tree.weights[child], child, len(nodes), words))
        nodes.append({"order": node, "parent": parent, "test": test, "rows": float(tree.weights[node])})
    for parent in {parent for _, _, parent, _ in waiting}:
        nodes[parent]["test"] += " (has branches that are not shown)"
    return nodes
