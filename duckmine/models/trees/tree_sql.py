"""One tree as an SQL expression."""

from typing import TYPE_CHECKING

from duckmine.features.sql_steps import SqlSteps
from duckmine.models.trees.layout import CHILDREN, FIRST

if TYPE_CHECKING:
    from duckmine.models.trees.ensemble import Ensemble


def tree_value(trees: "Ensemble", root: int, output: int, steps: SqlSteps) -> str:
    return _shared_value(trees, root, output, steps) if trees.shares_missing else _case(trees, root, output, steps)


def _case(trees: "Ensemble", node: int, output: int, steps: SqlSteps) -> str:
    """Only the lighter child nests, and the heavier one goes on in the same CASE. So the nesting is at most the
    logarithm of the number of rows, however deep the tree: databases limit it."""
    arms = []
    while trees.nodes[node, CHILDREN]:
        first = trees.nodes[node, FIRST]
        light = int(trees.weights[first + 1] < trees.weights[first])
        arms.append(f"WHEN {trees.branches(node)[light].sql(steps)} THEN {_case(trees, first + light, output, steps)}")
        node = first + 1 - light
    leaf = steps.literal(trees.values[node, output])
    return f"CASE {' '.join(arms)} ELSE {leaf} END" if arms else leaf


def _shared_value(trees: "Ensemble", root: int, output: int, steps: SqlSteps) -> str:
    """The sum over leaves of the leaf's value times the part of the row that reaches it."""
    terms, waiting = [], [(root, list[str]())]
    while waiting:
        node, parts = waiting.pop()
        if not trees.nodes[node, CHILDREN]:
            if trees.values[node, output]:
                terms.append(" * ".join([steps.double(steps.literal(trees.values[node, output])), *parts]))
            continue
        branches = trees.branches(node)
        decided = f"{steps.inputs[branches[0].feature]} IS NOT NULL"
        if branches[0].codes is not None:
            decided = steps.among(branches[0].feature, sorted(code for each in branches for code in each.codes or ()))
        for child, branch in enumerate(branches, trees.nodes[node, FIRST]):
            share = steps.literal(trees.weights[child] / trees.weights[node])
            waiting.append(
                (child, [*parts, f"CASE WHEN {branch.sql(steps)} THEN 1 WHEN {decided} THEN 0 ELSE {share} END"])
            )
    return steps.total(terms)
