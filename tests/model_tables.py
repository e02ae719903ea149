"""Tables for testing models, and the list of methods that the contract tests run on."""

import numpy as np
import pyarrow as pa

# name: (function, arguments). A method that is added here is tested by test_model_contract.py and test_to_sql.py.
CLASSIFIERS = {
    "cart": ("tree", {}),
    "c45": ("tree", {"algorithm": "c45"}),
    "c45_rules": ("tree", {"algorithm": "c45", "rule_set": True}),
    "forest": ("forest", {"trees": 15}),
    "boost": ("boost", {"trees": 30, "early_stopping": False, "max_leaves": 6}),
    "mlp": ("mlp", {"hidden": [12, 5], "epochs": 60, "learning_rate": 0.01}),
    "knn": ("knn", {"weights": {"order": 4, "it's": 4}, "vote": "distance", "id": "id"}),
    **{name: ("rule_classifier", {"algorithm": name}) for name in ("cba", "cmar", "boosted")},
    "negation": ("rule_classifier", {"algorithm": "negation", "max_disjunction": 2, "polarity": "both", "coverage": 2}),
}
ESTIMATORS = {name: CLASSIFIERS[name] for name in ("cart", "forest", "boost", "mlp", "knn")}

CASES = {
    **{f"{name}-{target}": (*call, target) for name, call in CLASSIFIERS.items() for target in ("left", "tier")},
    **{f"{name}-spend": (*call, "spend") for name, call in ESTIMATORS.items()},
}
# Tested by test_clusters.py and test_to_sql.py.
CLUSTERINGS = {
    "kmeans": ("kmeans", {"k": 4, "weights": {"it's": 3}}, None),
    "hierarchical": ("hierarchical", {"k": 3, "linkage": "complete", "scale": "rank"}, None),
    "som": ("som", {"width": 3, "height": 2, "scale": "log"}, None),
}
EXPORTED = [case for case in CASES | CLUSTERINGS if not case.startswith("knn")]
FEATURES = ["order", "a.b", "it's", "shop", "owner", "born", "seen", "opens", "vector", "comment"]
INPUT_OPTIONS = {"features": FEATURES, "categorical": ["shop"], "keywords": {"comment": ["late", "très bien"]}}


def mixed(con, name, rows=500, seed=0, towns=("O'Brien", 'a"b', "Zürich", "x\\y")):
    """Every kind of column, with awkward names and values, and NULLs in each. All three targets can be learned."""
    chance = np.random.default_rng(seed)
    columns = {
        "x": chance.normal(size=rows).astype(np.float32),
        "y": chance.integers(0, 50, rows),
        "town": chance.choice(towns, rows),
        "shop": chance.choice([3, 10, 200], rows),
        "owner": chance.random(rows) < 0.5,
        "day": chance.integers(-4000, 4000, rows),
        "second": chance.integers(0, 86_400, rows),
        "v": chance.normal(size=rows),
        "comment": chance.choice(["Late, late!", "plate", "TRÈS  bien", "très bien.", "ok", ""], rows),
    }
    blanked = {name: pa.array(values, mask=chance.random(rows) < 0.05) for name, values in columns.items()}
    con.register("raw", pa.table({"id": np.arange(rows), **blanked, "noise": chance.normal(size=rows)}))
    con.execute(f"""
        CREATE OR REPLACE TABLE {name} AS
        WITH t AS (
            SELECT id, x AS "order", y AS "a.b", town AS "it's", shop, owner,
                DATE '1970-01-01' + day::INTEGER AS born, DATE '2024-01-01' + to_seconds(second * 400 + 0.9997) AS seen,
                TIME '00:00' + to_seconds(second) AS opens, CASE WHEN id % 31 > 0 THEN [v, v * y] END AS vector,
                comment,
                3 * coalesce(x, 1) + 4 * (town IS NOT DISTINCT FROM 'O''Brien')::INT + coalesce(v, 0)
                    + (shop IS NOT DISTINCT FROM 10)::INT + coalesce(owner, true)::INT + 0.3 * noise
                    + (comment IS NOT DISTINCT FROM 'Late, late!')::INT AS spend
            FROM raw
        )
        SELECT *, spend > 3.5 AS "left",
            CASE WHEN spend < 1 THEN 'low' WHEN spend < 4 THEN 'it''s mid' ELSE 'top' END AS tier
        FROM t
    """).fetchall()
    con.unregister("raw")
    return name


def train(con, case, source="people"):
    import duckmine

    function, arguments, target = (CASES | CLUSTERINGS)[case]
    arguments = arguments | ({"target": target} if target else {})
    return getattr(duckmine, function)(source, **INPUT_OPTIONS | arguments, con=con)
