"""The declarations of all public functions."""

from duckmine.functions import baskets, help
from duckmine.functions.declaration import DECLARED as FUNCTIONS

__all__ = ["FUNCTIONS", "baskets", "help"]
