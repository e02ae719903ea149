"""Baskets on two executors against DuckDB, row for row."""

import numpy as np
import pyarrow as pa
import pytest

import duckmine
from duckmine.spark import basket_search, frames

ROWS = {"basket": "a.b", "item": "it`s"}


@pytest.fixture(scope="module")
def sales():
    """Skewed items, with repeats, returns, NULLs of each kind, a basket of only NULLs, and two large baskets."""
    chance = np.random.default_rng(0)
    baskets = np.concatenate([chance.integers(0, 1500, 9000), np.repeat([2000, 2001], 12), [2002]])
    items = np.concatenate([(40 * chance.random(9000) ** 3).astype(int), np.tile(np.arange(5, 17), 2), [0]])
    blank = chance.random((2, len(items))) < 0.02
    blank[1, -1] = True
    columns = {"a.b": pa.array(baskets, mask=blank[0]), "it`s": pa.array(items, mask=blank[1])}
    return pa.table(columns | {"units": chance.choice([-1, 0, 1, 2, 3], len(items))})


@pytest.fixture(autouse=True)
def several_partitions(spark):
    """Spark would put so few rows in one."""
    spark.conf.set("spark.sql.adaptive.coalescePartitions.enabled", "false")
    yield
    spark.conf.unset("spark.sql.adaptive.coalescePartitions.enabled")


@pytest.fixture
def by_levels(monkeypatch):
    """Has an entry for each search that fell back to a pass for each length."""
    calls, original = [], basket_search.Searcher._by_levels
    monkeypatch.setattr(basket_search.Searcher, "_by_levels", lambda *given: calls.append(1) or original(*given))
    return calls


def assert_same(spark, function, rows, *, empty=False, partitions=None, **options):
    frame = frames.from_arrow(spark, rows) if partitions is None else partitions
    found, expected = function(frame, **options), function(rows, **options)
    assert [(c.name, c.type) for c in frames.table_of(found).columns] == [
        (name, str(each)) for name, each in zip(expected.columns, expected.types, strict=True)
    ]
    ours, theirs = ([repr(row) for row in each.to_pylist()] for each in (found.toArrow(), expected.to_arrow_table()))
    assert bool(theirs) != empty
    assert ours == theirs if function is duckmine.rules else sorted(ours) == sorted(theirs)


def as_type(con, sales, item):
    return con.from_arrow(sales).project(f'''"a.b", {item.format('"it`s"')} AS "it`s"''').to_arrow_table()


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (duckmine.cooccurrence, {}),
        (duckmine.cooccurrence, {"min_count": 30, "quantity": "units", "max_basket_size": 5}),
        (duckmine.itemsets, {"ignore_items": [1, 99]}),
        (duckmine.itemsets, {"min_count": 20, "kind": "maximal", "max_length": 3}),
        (duckmine.itemsets, {"min_count": 2, "kind": "free"}),
        (duckmine.rules, {"min_confidence": 0.2, "max_consequent": 2, "measures": ["fisher"], "min_lift": 1}),
        (duckmine.rules, {"antecedent_in": [1, 2, 3, 4], "consequent_in": [0, 1], "prune_redundant": True}),
    ],
)
def test_options(spark, sales, function, options, by_levels):
    assert_same(spark, function, sales, **ROWS, **options)
    assert not by_levels


def test_significance_counts_the_rare_items_too(spark):
    rows = pa.table({"cart": [["a", "b"]] * 30 + [[f"x{n}"] for n in range(70)]})
    assert_same(spark, duckmine.rules, rows, item="cart", min_count=10, significance=0.05)


@pytest.mark.parametrize(
    "item",
    [
        "['O''Brien', 'É', 'e', ''][{0} % 4 + 1] || repeat('x', {0} // 4)",
        "CAST({} / 4 AS DECIMAL(6, 2))",
        "CASE {0} WHEN 0 THEN 0e0 * (\"a.b\" % 3 - 1) WHEN 1 THEN 'nan'::DOUBLE ELSE {0} END",
        "TIMESTAMP '2024-03-31' + to_hours({})",
    ],
    ids=["text", "decimal", "double", "timestamp"],
)
def test_types_of_items(spark, con, sales, item):
    rows = as_type(con, sales, item)
    if "nan" not in item:
        return assert_same(spark, duckmine.rules, rows, **ROWS, min_confidence=0.3)
    found, expected = (duckmine.itemsets(each, **ROWS) for each in (frames.from_arrow(spark, rows), rows))
    assert sorted(found.toArrow()["count"].to_pylist()) == sorted(expected.to_arrow_table()["count"].to_pylist())


def test_lists_at_a_threshold_that_rounds_badly(spark):
    rows = pa.table({"cart": [["a", "b", "a", None]] * 7 + [[], None, [None]] + [["c"]] * 15})
    assert_same(spark, duckmine.itemsets, rows, item="cart", min_support=0.28)


def test_nothing_to_find(spark, sales):
    assert_same(spark, duckmine.rules, sales.slice(0, 0), **ROWS, empty=True)
    assert_same(spark, duckmine.itemsets, sales, **ROWS, min_support=1, empty=True)


def test_many_blocks_in_a_partition(spark, monkeypatch):
    monkeypatch.setattr(basket_search, "BLOCK_ROWS", 100_000)
    carts = "array(CAST(id % 7 AS INT), CAST(id % 11 AS INT) + 5, CAST(id / 50000 AS INT)) AS cart"
    frame = spark.range(0, 450_000, 1, 2).selectExpr(carts)
    assert_same(spark, duckmine.itemsets, frame.toArrow(), partitions=frame, item="cart", min_support=0.002)


def test_a_partition_whose_own_threshold_explodes(spark, by_levels):
    """Its ten baskets share 2^40 itemsets, none of which is frequent in the whole."""
    carts = "CASE WHEN id < 5000 THEN array(id % 40, id % 7 + 40, id % 3 + 50) ELSE sequence(0L, 39L) END AS cart"
    frame = spark.range(0, 10_000, 1, 2).where("id % 10000 < 5010").selectExpr(carts)
    assert_same(spark, duckmine.itemsets, frame.toArrow(), partitions=frame, item="cart", min_count=30)
    assert by_levels


@pytest.mark.parametrize("most_candidates", [1, basket_search.MOST_CANDIDATES], ids=["by levels", "in two passes"])
@pytest.mark.parametrize("function", [duckmine.cooccurrence, duckmine.itemsets])
def test_max_results_is_met_exactly(spark, sales, function, most_candidates, monkeypatch, by_levels):
    monkeypatch.setattr(basket_search, "MOST_CANDIDATES", most_candidates)
    size = len(function(sales, **ROWS, min_count=40))
    assert_same(spark, function, sales, **ROWS, min_count=40, max_results=size)
    assert bool(by_levels) == (most_candidates == 1)
    refusals = []
    for source in (sales, frames.from_arrow(spark, sales)):
        with pytest.raises(duckmine.Error, match="max_results") as refusal:
            function(source, **ROWS, min_count=40, max_results=size - 1)
        refusals.append(str(refusal.value))
    assert refusals[0] == refusals[1]


def test_one_huge_basket_is_refused_without_growing_levels(spark, by_levels):
    with pytest.raises(duckmine.Error, match="more than 10,000,000 itemsets"):
        duckmine.itemsets(spark.sql("SELECT sequence(1, 60) AS cart"), item="cart", min_count=1)
    assert not by_levels
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 5}, "does not distribute top_k"),
        ({"group_by": "units"}, "does not distribute group_by"),
        ({"engine": "sql"}, "does not distribute engine"),
        ({"min_support": [0.1, 0.2]}, "does not distribute a list"),
        ({"min_support": 10}, "use min_count"),
        ({"item": "its"}, "did you mean 'it`s'"),
        ({"item": "nested"}, "cast them to text"),
        ({"consequent_in": [77]}, "no basket holds any"),
        ({"quantity": "word"}, r"^quantity is 'word', but its value 'many' is not a number"),
    ],
)
def test_refusals(spark, options, message):
    frame = spark.sql("SELECT 1 AS `a.b`, 2 AS `it``s`, 1 AS units, 'many' AS word, struct(1) AS nested")
    with pytest.raises(duckmine.Error, match=message):
        duckmine.rules(frame, **ROWS | options)
