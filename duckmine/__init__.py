"""Data mining inside DuckDB. `duckmine.help()` lists the functions."""

from duckmine.database.registration import connect, register
from duckmine.errors import Error
from duckmine.functions import baskets as _baskets
from duckmine.functions import recommending as _recommending
from duckmine.functions import sequences as _sequences
from duckmine.functions.help import Help as _Help
from duckmine.python import as_relation, as_value, python_function

cooccurrence = python_function(_baskets.Cooccurrence, as_relation)
itemsets = python_function(_baskets.Itemsets, as_relation)
rules = python_function(_baskets.Rules, as_relation)
rules_sql = python_function(_baskets.RulesSql, as_value)
sequence_rules = python_function(_sequences.SequenceRules, as_relation)
recommender = python_function(_recommending.Recommender, as_relation)
recommend = python_function(_recommending.Recommend, as_value)
hit_rate = python_function(_recommending.HitRate, as_relation)
help = python_function(_Help, as_relation)

__all__ = [
    "Error",
    "connect",
    "cooccurrence",
    "help",
    "hit_rate",
    "itemsets",
    "recommend",
    "recommender",
    "register",
    "rules",
    "rules_sql",
    "sequence_rules",
]
