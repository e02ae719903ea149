"""One call of each function, at its default settings, and the tables and models that the calls read."""

from typing import NamedTuple

from breadth_tables import SHAPES, TABLES

import duckmine
from duckmine.database.text import identifier, literal
from duckmine.functions import FUNCTIONS
from duckmine.functions.declaration import RowFunction, ValueFunction

# Models to score with learn from no more rows than this, so that only the scored table grows.
MODEL_ROWS = 10_000

_BASKETS = {"source": "sales", "basket": "receipt", "item": "product"}
_LABELLED = {"source": "customers", "target": "churned"}
_UNLABELLED = {"source": "customers", "ignore": ["churned"]}

# A label is a function's name, and after a colon what tells it from another case of that function.
# `model` and `rules` name the case whose result they take.
CASES = {
    **dict.fromkeys(("cooccurrence", "itemsets", "rules", "rules_sql", "generalized_rules", "recommender"), _BASKETS),
    "sequence_rules": {"source": "sales", "customer": "customer", "item": "product", "time": "day"},
    "recommend": {"rules": "recommender", "items": "carts"},
    "hit_rate": {"rules": "recommender", **_BASKETS},
    **dict.fromkeys(("tree", "forest", "boost", "rule_classifier", "knn", "mlp"), _LABELLED),
    **dict.fromkeys(("kmeans", "hierarchical"), _UNLABELLED | {"k": 6}),
    **dict.fromkeys(("som", "choose_k"), _UNLABELLED),
    "cross_validate": _LABELLED | {"method": "tree"},
    "tune": _LABELLED | {"method": "tree", "grid": {"max_depth": [3, 6]}},
    **{
        f"predict:{model}": {"model": model, "row": "customers"}
        for model in ("tree", "boost", "rule_classifier", "mlp")
    },
    **{name: {"model": "tree", "row": "customers"} for name in ("probability", "reasons", "explain")},
    "distance": {"model": "kmeans", "row": "customers"},
    "neighbors": {"model": "knn", "row": "customers"},
    **{
        name: {"model": "tree", "source": "customers"}
        for name in ("score", "to_sql", "importance", "evaluate", "confusion")
    },
    "describe": {"model": "tree"},
    "forecast": {"source": "sales", "time": "day", "value": "amount", "horizon": 14, "series": "store", "step": "day"},
    "help": {},
}


class Call(NamedTuple):
    label: str
    shape: str
    rows: int

    @property
    def name(self):
        return self.label.partition(":")[0]

    @property
    def tables(self):
        """By parameter, the generated table that it reads."""
        given = CASES[self.label]
        return {p: f"{given[p]}_{self.shape}_{self.rows}" for p in ("source", "row", "items") if p in given}

    @property
    def models(self):
        """By parameter, the call whose stored result it reads."""
        given = CASES[self.label]
        return {p: Call(given[p], self.shape, min(self.rows, MODEL_ROWS)) for p in ("model", "rules") if p in given}

    @property
    def stored_as(self):
        return "_".join(map(str, self))

    @property
    def arguments(self):
        return CASES[self.label] | self.tables | {p: model.stored_as for p, model in self.models.items()}

    @property
    def sql(self):
        per_row = {"row": "t", "items": "t.items"}
        given = (f"{identifier(p)} := {per_row.get(p) or literal(value)}" for p, value in self.arguments.items())
        text = f"duckmine.{self.name}({', '.join(given)})"
        if issubclass(FUNCTIONS[self.name], RowFunction):
            [table] = self.tables.values()
            return f"SELECT {text} AS answer FROM {table} t"
        return f"SELECT {text} AS answer" if issubclass(FUNCTIONS[self.name], ValueFunction) else f"FROM {text}"


def labels(names=()):
    """The cases of these functions, or all."""
    if missing := FUNCTIONS.keys() - {label.partition(":")[0] for label in CASES}:
        raise SystemExit(f"breadth_cases.py has no case for {', '.join(sorted(missing))}; add one to CASES.")
    if unknown := set(names) - {*CASES, *FUNCTIONS}:
        raise SystemExit(f"There is no case {', '.join(sorted(unknown))}; choose from {', '.join(CASES)}.")
    return [label for label in CASES if not names or {label, label.partition(":")[0]} & set(names)]


def prepare(database, calls):
    """Store all that the calls read."""
    models = {model for call in calls for model in call.models.values()}
    with duckmine.connect(database) as con:
        con.execute("SET enable_progress_bar = false").complete()
        for table in {table for call in (*calls, *models) for table in call.tables.values()}:
            kind, shape, rows = table.split("_")
            con.execute(f"CREATE TABLE {table} AS {TABLES[kind](SHAPES[shape], int(rows))}").complete()
        for model in models:
            con.execute(f"CREATE TABLE {model.stored_as} AS {model.sql}").complete()
