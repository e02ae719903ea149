"""What the distributed functions share: types, queries on partitions, and refusals."""

import pytest

import duckmine
from duckmine.spark import frames, partitions


def test_columns_have_duckdbs_types(spark):
    frame = spark.sql("""SELECT 1 AS `a.b`, 1.50 AS price, current_timestamp() AS zoned, localtimestamp() AS plain,
        array('x') AS items, NULL AS nothing, make_interval(1) AS span""")
    assert {column.name: column.type for column in frames.table_of(frame).columns} == {
        "a.b": "INTEGER",
        "price": "DECIMAL(3,2)",
        "zoned": "TIMESTAMP WITH TIME ZONE",
        "plain": "TIMESTAMP",
        "items": "VARCHAR[]",
        "nothing": '"NULL"',
        "span": "INTERVAL",
    }


def test_a_query_runs_on_each_partition(spark):
    frame = spark.range(0, 90_000, 1, 3).toDF("a.`b").where("`a.``b` >= 30000")
    sql = f'SELECT count(*) AS rows, min("a.`b") AS first FROM {partitions.ROWS}'
    counted = frames.mapped(frame, ["a.`b"], lambda batches: partitions.query(sql, batches), "rows long, first long")
    assert sorted(map(tuple, counted.collect())) == [(30_000, 30_000), (30_000, 60_000)]


def test_other_methods_say_what_to_do(spark):
    with pytest.raises(duckmine.Error, match=r"mlp is not distributed.*sample.*can then score"):
        duckmine.mlp(spark.range(5), "id")


@pytest.mark.parametrize("as_lists", [False, True])
def test_a_source_is_read_under_the_sessions_settings(spark, as_lists):
    """An executor looks this one up as it meets each pattern. Only the legacy parser lets text follow a date."""
    item = "month(try_to_timestamp('2024-03-01 at noon', IF(id < 9, 'yyyy-MM-dd', 'y')))"
    spark.conf.set("spark.sql.legacy.timeParserPolicy", "LEGACY")
    try:
        sales = spark.range(4).selectExpr("id", f"array({item}) AS item" if as_lists else f"{item} AS item")
        assert sales.first()["item"] in (3, [3])
        found = duckmine.itemsets(sales, basket=None if as_lists else "id", item="item")
        assert [(each["items"], each["count"]) for each in found.collect()] == [([3], 4)]
        assert spark.sparkContext.getLocalProperty("spark.sql.legacy.timeParserPolicy") is None
    finally:
        spark.conf.unset("spark.sql.legacy.timeParserPolicy")
