"""The declarations of all public functions. They are listed in the order of these imports."""

# ruff: noqa: F401, I001
from duckmine.functions import baskets, generalized, sequences, recommending
from duckmine.functions import trees, rule_classifiers, networks, clusters, neighbors
from duckmine.functions import using, evaluation, forecasting, help
from duckmine.functions.declaration import DECLARED as FUNCTIONS

__all__ = ["FUNCTIONS"]
