"""The declarations of all public functions. They are listed in the order of these imports."""

# ruff: noqa: I001
from duckmine.functions import baskets
from duckmine.functions import generalized
from duckmine.functions import sequences
from duckmine.functions import recommending
from duckmine.functions import trees
from duckmine.functions import rule_classifiers
from duckmine.functions import using
from duckmine.functions import evaluation
from duckmine.functions import help
from duckmine.functions.declaration import DECLARED as FUNCTIONS

__all__ = [
    "FUNCTIONS",
    "baskets",
    "evaluation",
    "generalized",
    "help",
    "recommending",
    "rule_classifiers",
    "sequences",
    "trees",
    "using",
]
