"""The declarations of all public functions."""

from duckmine.functions import baskets, help, recommending, sequences
from duckmine.functions.declaration import DECLARED as FUNCTIONS

__all__ = ["FUNCTIONS", "baskets", "help", "recommending", "sequences"]
