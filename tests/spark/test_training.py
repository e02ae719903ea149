"""Training on two executors gives the model that DuckDB gives, to the last bit."""

import pytest
from model_tables import INPUT_OPTIONS, mixed

import duckmine
from duckmine.spark import frames, trees

OPTIONS = INPUT_OPTIONS | {"features": [name for name in INPUT_OPTIONS["features"] if name != "opens"], "seed": 3}


@pytest.fixture(scope="module")
def con():
    with duckmine.connect() as connection:
        mixed(connection, "once", 104_000)
        connection.execute("""
            CREATE TABLE people AS
            SELECT * EXCLUDE (opens) REPLACE (if(id % 97 = 0, NULL, tier) AS tier), if(id = 77, 5e0, 0e0) AS rare
            FROM (FROM once UNION ALL SELECT o.* FROM once o, range(300) WHERE o.id < 20)
        """).complete()
        yield connection


@pytest.fixture(scope="module")
def people(spark, con):
    frame = frames.from_arrow(spark, con.table("people").to_arrow_table()).repartition(3).cache()
    yield frame
    frame.unpersist()


def both(function, con, people, **options):
    return function(people, **options), function("people", **options, con=con)


@pytest.mark.parametrize(
    "options",
    [{"target": "tier", "costs": {"top": 2}}, {"target": "left", "algorithm": "c45", "min_leaf": 20}],
    ids=["cart, pruned by folds", "c45, with shared rows"],
)
def test_trees(con, people, monkeypatch, options):
    monkeypatch.setattr(trees, "SUBTREE_BYTES", 8_000_000)  # So that several levels come from merged histograms.
    spread, local = both(duckmine.tree, con, people, **OPTIONS | options)
    assert (spread.digest, spread.notes, spread.rows) == (local.digest, local.notes, local.rows)
    assert len(local.describe()) > 50


def test_a_regression_tree(con, people):
    features = ["order", "it's", "shop", "rare"]
    spread, local = both(duckmine.tree, con, people, target="spend", features=features, max_depth=7)
    assert spread.describe().fetchall() == local.describe().fetchall()
    assert spread.evaluate(con.table("once").project("*, 0e0 AS rare")).fetchall()[0][2] == pytest.approx(
        local.evaluate("SELECT *, 0e0 AS rare FROM once").fetchall()[0][2]
    )


def test_kmeans(con, people):
    spread, local = both(duckmine.kmeans, con, people, **OPTIONS, k=4, scale="range", max_iterations=5)
    assert (spread.digest, spread.notes) == (local.digest, local.notes)


def test_kmeans_repairs_an_empty_cluster(con, people):
    options = {"features": ["order", "rare"], "init": [[0, 0], [0, 0], [99, 99]], "max_iterations": 2}
    spread, local = both(duckmine.kmeans, con, people, **options)
    assert spread.digest == local.digest


def test_a_small_table_and_refusals(spark, con, people):
    few, options = people.where("id < 900"), {"target": "tier", "features": ["order", "it's"]}
    spread = duckmine.tree(few, **options)
    assert spread.digest == duckmine.tree("FROM people WHERE id < 900", **options, con=con).digest
    assert spread.score(few).count() == few.count()
    with pytest.raises(duckmine.Error, match="source has no rows"):
        duckmine.kmeans(people.where("id < 0"), 2)
    with pytest.raises(duckmine.Error, match="tree does not distribute rule_set"):
        duckmine.tree(people, "tier", algorithm="c45", rule_set=True)
