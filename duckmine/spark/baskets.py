"""`cooccurrence`, `itemsets` and `rules` on a DataFrame."""

import operator
from collections.abc import Iterator

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, Window, functions
from pyspark.sql.pandas.types import to_arrow_type

from duckmine.baskets.encoding import type_of_items
from duckmine.database.sources import Column, Table
from duckmine.database.text import with_clauses
from duckmine.errors import Error
from duckmine.functions.declaration import Binding
from duckmine.spark import frames, partitions
from duckmine.spark.basket_blocks import Census, Piece
from duckmine.spark.basket_results import Finisher, Mining
from duckmine.spark.basket_search import Searcher, TooManyError

_LISTS_AT_A_TIME = 100_000


def mine(call: Mining, source: DataFrame) -> DataFrame:
    if isinstance(supports := getattr(call, "min_support", None), list) and len(supports) > 1:
        raise Error(f"min_support is {supports}, but {call.function_name} does not distribute a list; give a number.")
    table = frames.table_of(source)
    basket, item = call.basket_and_item(table)
    item_type = type_of_items(item)
    if item_type.endswith("]") or item_type.startswith(("STRUCT", "MAP", '"NULL"')):
        raise Error(f"item is {item.name!r}, whose items are of type {item_type}; on Spark, cast them to text.")
    with frames.passes(source, call.function_name) as cleanup:
        pieces = frames.kept(_pieces(call, source, table, basket, item), cleanup)
        census = _census(pieces, source, item)
        with frames.local() as con:
            finisher = Finisher(call, item_type, census, con)
            searcher = Searcher(pieces, census, finisher.items, finisher.min_count, finisher.max_length)
            try:
                with frames.collecting("The itemsets", "raise the threshold"):
                    found = searcher.search(finisher.limit, singles_are_free=call.function_name == "cooccurrence")
            except TooManyError:
                raise finisher.too_many() from None
            return frames.from_arrow(source.sparkSession, finisher.result(*found))


def _pieces(call: Mining, source: DataFrame, table: Table, basket: Column | None, item: Column) -> RDD:
    """The baskets, in a form that later passes read without the JVM touching a row."""
    encoding = call.encoding(Binding({"source": table}, ""), call.quantity, call.max_basket_size)
    items = f"SELECT {encoding.items('b.codes')} AS items FROM __dm_baskets b{encoding.tables}"
    if type_of_items(item) in ("FLOAT", "DOUBLE"):
        # Arrow would tell -0.0 from 0.0.
        items = f"SELECT list_transform(i.items, lambda __dm_item: __dm_item + 0) AS items FROM ({items}) i"
    sql, has_lists = with_clauses(*encoding.clauses, select=items), basket is None

    def pack(batches: Iterator[pa.RecordBatch]) -> Iterator[Piece]:
        for rows in partitions.gathered(batches, len, _LISTS_AT_A_TIME) if has_lists else [batches]:
            for baskets in filter(len, partitions.query(sql, rows)):
                yield Piece.of(baskets["items"])

    used = [basket, item, table.column("quantity", call.quantity) if call.quantity else None]
    if basket:
        # With no number, Spark sizes the partitions by what the shuffle wrote.
        key = frames.column(source, basket.name)
        source = source.where(key.isNotNull()).repartition(key)
        if frames.is_collated(source, basket.name):
            # One spelling for each basket, since DuckDB groups them without the collation.
            source = source.withColumn(basket.name, functions.first(key).over(Window.partitionBy(key)))
    return frames.batches(source, [column.name for column in dict.fromkeys(used) if column]).mapPartitions(pack)


def _census(pieces: RDD, source: DataFrame, item: Column) -> Census:
    spark_type = source.schema[item.name].dataType
    arrow_type = to_arrow_type(spark_type.elementType if item.is_list else spark_type, timezone="UTC")
    nothing = Census(0, 0, 0, pa.schema({"item": arrow_type, "rows": pa.int64()}).empty_table())
    with frames.collecting(f"The distinct values of item {item.name!r}", "name a column with fewer"):
        census: Census = pieces.map(Piece.census).treeAggregate(nothing, operator.add, operator.add)
    return census
