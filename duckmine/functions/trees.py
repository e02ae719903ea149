"""The functions that train trees."""

from typing import Annotated, Any

from duckmine.errors import Error
from duckmine.functions.parameters import Choice, Flag, Number, Source, Whole
from duckmine.functions.training import Costs, Supervised

MOST_TREES = 100_000

MaxFeatures = Annotated[int | None, Whole("How many features, drawn at random, compete for each split.", 1)]


class _Trees(Supervised):
    max_depth: Annotated[int | None, Whole("Most tests on a path; NULL for no limit.", 1, 10_000)] = None
    min_leaf: Annotated[int | None, Whole("Fewest training rows in a leaf; by default it suits the table.", 1)] = None
    costs: Costs = None

    def check_task(self, task: str) -> None:
        if task == "regression" and self.costs:
            raise Error("costs is given, but the task is regression; leave it out, or set task to 'classification'.")


class Tree(_Trees):
    """A decision tree that a person can read."""

    function_name = "tree"
    example = "CREATE TABLE churn AS FROM duckmine.tree('customers', target := 'churned')"

    algorithm: Annotated[
        str, Choice("CART asks two-way questions; C4.5 gives each category a branch.", "cart", "c45")
    ] = "cart"
    criterion: Annotated[
        str | None,
        Choice(
            "How tests are compared: by default Gini for CART, gain ratio for C4.5.", "gini", "entropy", "gain_ratio"
        ),
    ] = None
    prune: Annotated[bool, Flag("Cut back the branches that fit noise.")] = True
    validation: Annotated[Any, Source("Rows to prune CART on, in place of cross-validation.")] = None
    group_values: Annotated[
        bool | None, Flag("Split categories into two groups; by default true for CART and false for C4.5.")
    ] = None
    rule_set: Annotated[bool, Flag("Simplify a C4.5 tree into an ordered list of rules.")] = False

    def check(self) -> None:
        if self.algorithm == "cart" and (self.rule_set or self.criterion == "gain_ratio"):
            wanted = "rule_set is true" if self.rule_set else "criterion is 'gain_ratio'"
            raise Error(f"{wanted}, which belongs to C4.5; set algorithm to 'c45'.")
        if self.validation is not None and (self.algorithm == "c45" or not self.prune):
            raise Error("validation is given, but only CART is pruned on it; leave it out, or use 'cart' with prune.")

    def check_task(self, task: str) -> None:
        super().check_task(task)
        if task == "regression" and (self.algorithm == "c45" or self.criterion):
            wanted = "algorithm is 'c45'" if self.algorithm == "c45" else f"criterion is {self.criterion!r}"
            raise Error(f"{wanted}, which is for classes, but the task is regression; leave it out.")


class Forest(_Trees):
    """A random forest: accurate with no tuning, and it measures its own error on the rows that each tree missed."""

    function_name = "forest"
    example = "FROM duckmine.forest('customers', target := 'churned', trees := 50)"

    trees: Annotated[int, Whole("How many trees vote.", 1, MOST_TREES)] = 200
    max_features: MaxFeatures = None


class Boost(_Trees):
    """Gradient-boosted trees: usually the most accurate on large tables."""

    function_name = "boost"
    example = "FROM duckmine.boost('customers', target := 'monthly_bill', learning_rate := 0.05)"

    trees: Annotated[
        int | None, Whole("Most rounds: by default 1,000, or 100 without early stopping.", 1, MOST_TREES)
    ] = None
    learning_rate: Annotated[float, Number("How much of each tree's correction is taken.", 0, 1, above=True)] = 0.1
    max_leaves: Annotated[int, Whole("Most leaves in a tree.", 2, 100_000)] = 31
    early_stopping: Annotated[bool, Flag("Stop when more trees no longer help on held-out rows.")] = True
    max_features: MaxFeatures = None
