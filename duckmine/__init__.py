"""Data mining inside DuckDB. `duckmine.help()` lists the functions."""

from duckmine.calling.registration import connect, register
from duckmine.errors import Error
from duckmine.files.file import read
from duckmine.functions import baskets as _baskets
from duckmine.functions import clusters as _clusters
from duckmine.functions import evaluation as _evaluation
from duckmine.functions import forecasting as _forecasting
from duckmine.functions import generalized as _generalized
from duckmine.functions import neighbors as _neighbors
from duckmine.functions import networks as _networks
from duckmine.functions import recommending as _recommending
from duckmine.functions import rule_classifiers as _rule_classifiers
from duckmine.functions import sequences as _sequences
from duckmine.functions import trees as _trees
from duckmine.functions import using as _using
from duckmine.functions.help import Help as _Help
from duckmine.model import Model, as_model, load
from duckmine.python import as_relation, as_row_values, as_value, python_function
from duckmine.report import plot

cooccurrence = python_function(_baskets.Cooccurrence, as_relation)
itemsets = python_function(_baskets.Itemsets, as_relation)
rules = python_function(_baskets.Rules, as_relation)
rules_sql = python_function(_baskets.RulesSql, as_value)
generalized_rules = python_function(_generalized.GeneralizedRules, as_relation)
sequence_rules = python_function(_sequences.SequenceRules, as_relation)
recommender = python_function(_recommending.Recommender, as_relation)
recommend = python_function(_recommending.Recommend, as_value)
hit_rate = python_function(_recommending.HitRate, as_relation)

tree = python_function(_trees.Tree, as_model)
forest = python_function(_trees.Forest, as_model)
boost = python_function(_trees.Boost, as_model)
mlp = python_function(_networks.Mlp, as_model)

knn = python_function(_neighbors.Knn, as_model)
kmeans = python_function(_clusters.Kmeans, as_model)
hierarchical = python_function(_clusters.Hierarchical, as_model)
som = python_function(_clusters.Som, as_model)
choose_k = python_function(_clusters.ChooseK, as_relation)
distance = python_function(_clusters.Distance, as_row_values)
neighbors = python_function(_neighbors.Neighbors, as_row_values)
rule_classifier = python_function(_rule_classifiers.RuleClassifier, as_model)

predict = python_function(_using.Predict, as_row_values)
probability = python_function(_using.Probability, as_row_values)
explain = python_function(_using.Explain, as_row_values)
reasons = python_function(_using.Reasons, as_row_values)
score = python_function(_using.Score, as_relation)
to_sql = python_function(_using.ToSql, as_value)
describe = python_function(_using.Describe, as_relation)

importance = python_function(_evaluation.Importance, as_relation)
evaluate = python_function(_evaluation.Evaluate, as_relation)
confusion = python_function(_evaluation.Confusion, as_relation)
cross_validate = python_function(_evaluation.CrossValidate, as_relation)
tune = python_function(_evaluation.Tune, as_model)
forecast = python_function(_forecasting.Forecast, as_relation)

help = python_function(_Help, as_relation)

__all__ = [
    "Error",
    "Model",
    "boost",
    "choose_k",
    "confusion",
    "connect",
    "cooccurrence",
    "cross_validate",
    "describe",
    "distance",
    "evaluate",
    "explain",
    "forecast",
    "forest",
    "generalized_rules",
    "help",
    "hierarchical",
    "hit_rate",
    "importance",
    "itemsets",
    "kmeans",
    "knn",
    "load",
    "mlp",
    "neighbors",
    "plot",
    "predict",
    "probability",
    "read",
    "reasons",
    "recommend",
    "recommender",
    "register",
    "rule_classifier",
    "rules",
    "rules_sql",
    "score",
    "sequence_rules",
    "som",
    "to_sql",
    "tree",
    "tune",
]
