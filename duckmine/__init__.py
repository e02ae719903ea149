"""Data mining inside DuckDB. `duckmine.help()` lists the functions."""

from duckmine.database.registration import connect, register
from duckmine.errors import Error
from duckmine.functions import baskets as _baskets
from duckmine.functions.help import Help as _Help
from duckmine.python import as_relation, as_value, python_function

cooccurrence = python_function(_baskets.Cooccurrence, as_relation)
itemsets = python_function(_baskets.Itemsets, as_relation)
rules = python_function(_baskets.Rules, as_relation)
rules_sql = python_function(_baskets.RulesSql, as_value)
recommend = python_function(_baskets.Recommend, as_value)
help = python_function(_Help, as_relation)

__all__ = [
    "Error",
    "connect",
    "cooccurrence",
    "help",
    "itemsets",
    "recommend",
    "register",
    "rules",
    "rules_sql",
]
