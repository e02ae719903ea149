"""Frames that Spark reads otherwise than DuckDB, or that cannot be read in passes."""

from types import SimpleNamespace

import pytest

import duckmine
from duckmine.spark import frames


def test_a_stream_is_refused_for_mining_and_training(spark):
    stream = spark.readStream.format("rate").load()
    with pytest.raises(duckmine.Error, match="source is a stream, but rules"):
        duckmine.rules(stream, basket="timestamp", item="value")
    with pytest.raises(duckmine.Error, match="source is a stream, but kmeans"):
        duckmine.kmeans(stream, 2)


def test_a_frame_without_rdds_is_refused():
    with pytest.raises(duckmine.Error, match="Spark Connect"):
        frames.passes(SimpleNamespace(isStreaming=False), "rules").__enter__()


@pytest.mark.parametrize("sensitive", ["false", "true"])
def test_names_that_differ_only_by_case(spark, sensitive):
    spark.conf.set("spark.sql.caseSensitive", sensitive)
    try:
        with pytest.raises(duckmine.Error, match="'a' and 'A', whose names clash"):
            duckmine.itemsets(spark.sql("SELECT 1 AS a, 2 AS A"), basket="a", item="A")
    finally:
        spark.conf.unset("spark.sql.caseSensitive")


def test_baskets_follow_their_collation_and_items_their_spelling(spark):
    rows = spark.sql("""SELECT b COLLATE UTF8_LCASE AS `a.b`, i COLLATE UTF8_LCASE AS i
        FROM VALUES ('r1', 'x'), ('R1', 'X'), ('r2', 'x') AS t(b, i)""")
    found = duckmine.itemsets(rows, basket="a.b", item="i", min_count=1).collect()
    assert {tuple(row["items"]): row["count"] for row in found} == {("x",): 2, ("X",): 1, ("X", "x"): 1}


def test_training_keeps_the_spellings_that_a_collation_equates(spark):
    rows = spark.range(200).selectExpr(
        "collate(if(id % 2 = 0, 'a', 'A'), 'UTF8_LCASE') AS x", "collate(if(id % 2 = 0, 'y', 'Y'), 'UTF8_LCASE') AS y"
    )
    assert duckmine.tree(rows, "y", ["x"]).digest == duckmine.tree(rows.toArrow(), "y", ["x"]).digest


def test_a_result_too_large_for_the_driver(spark):
    """The limit is fixed when the session starts, so another Java error that names it stands in."""
    with pytest.raises(duckmine.Error, match=r"^The tree would .* prune"), frames.collecting("The tree", "prune"):
        spark._jvm.java.io.FileReader("spark.driver.maxResultSize")
