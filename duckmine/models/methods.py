"""The methods. Each one's module has `learn(training) -> Predictor` and `restore(schema, state) -> Predictor`."""

from importlib import import_module
from types import ModuleType

_MODULES = {
    "tree": "duckmine.models.trees.one_tree",
    "forest": "duckmine.models.trees.forest",
    "boost": "duckmine.models.trees.boosting",
    "mlp": "duckmine.models.networks.mlp",
    "kmeans": "duckmine.models.clusters.kmeans",
    "hierarchical": "duckmine.models.clusters.hierarchy",
    "som": "duckmine.models.clusters.kohonen",
    "knn": "duckmine.models.neighbors.knn",
    "rule_classifier": "duckmine.models.rule_classifiers.learning",
}


def method(name: str) -> ModuleType:
    """Only names in the table above are imported, whatever a stored model says."""
    return import_module(_MODULES[name])


def is_known(name: str) -> bool:
    return name in _MODULES
