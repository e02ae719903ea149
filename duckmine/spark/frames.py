"""On the driver: DataFrames as the declarations see them, and work on their partitions."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import pyarrow as pa
from duckdb import DuckDBPyConnection
from py4j.protocol import Py4JJavaError
from pyspark import RDD, StorageLevel
from pyspark.errors import AnalysisException, PySparkTypeError, PythonException
from pyspark.serializers import NoOpSerializer
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.classic.dataframe import DataFrame as ClassicFrame
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema, to_arrow_type
from pyspark.sql.types import DataType, StringType, StructType

from duckmine.calling.registration import connect
from duckmine.database.sources import Column, Table, file_format, is_file, is_query
from duckmine.database.text import backquoted
from duckmine.errors import Error
from duckmine.spark.partitions import ROWS, in_settled_worker

Block = TypeVar("Block")
Work = Callable[[Iterator[pa.RecordBatch]], Iterable[pa.RecordBatch]]

_BATCH_ROWS = 16_384
_ZONED = pa.timestamp("us", "UTC")


@cache
def _database() -> DuckDBPyConnection:
    return connect()


def local() -> DuckDBPyConnection:
    """A new connection to a DuckDB on the driver."""
    return _database().cursor()


def read(spark: SparkSession, source: str) -> DataFrame:
    """The table, Parquet files or query that `source` names."""
    if file_format(source) not in (None, "parquet"):
        raise Error(f"{source!r} is no Parquet file; read it with spark.read, and pass the DataFrame.")
    with refusals():
        if is_file(source):
            return spark.read.parquet(source)
        return spark.sql(source) if is_query(source) else spark.table(source)


@contextmanager
def refusals() -> Iterator[None]:
    """Turns what Spark refuses, and what duckmine refused on an executor, into an Error without the stack traces."""
    try:
        yield
    except AnalysisException as error:
        raise Error(str(error).splitlines()[0]) from error
    except (Py4JJavaError, PythonException) as error:
        if refusal := re.search(r"^\s*duckmine\.errors\.Error: (.*)", str(error), re.M):
            raise Error(refusal[1]) from None
        raise


@contextmanager
def collecting(what: str, remedy: str) -> Iterator[None]:
    """Words Spark's refusal to bring so much to the driver."""
    try:
        yield
    except Py4JJavaError as error:
        if "spark.driver.maxResultSize" not in str(error):
            raise
        raise Error(f"{what} would pass spark.driver.maxResultSize; raise that, or {remedy}.") from None


@contextmanager
def passes(frame: DataFrame, function_name: str) -> Iterator[ExitStack]:
    """For jobs on the frame's RDDs. Gives the stack that frees what they keep."""
    if frame.isStreaming:
        raise Error(f"source is a stream, but {function_name} needs all the rows; use spark.read, or foreachBatch.")
    if not isinstance(frame, ClassicFrame):
        raise Error(f"{function_name} needs RDDs, which Spark Connect lacks; run it in a classic session.")
    context = frame.sparkSession.sparkContext
    with ExitStack() as cleanup:
        # Spark sends the session's settings only with a DataFrame's own actions. Without them, dates may be misread.
        for name, value in frame.sparkSession.conf.getAll.items():
            if name.startswith("spark.sql."):
                cleanup.callback(context.setLocalProperty, name, context.getLocalProperty(name))
                context.setLocalProperty(name, value)
        yield cleanup


def table_of(frame: DataFrame, parameter: str = "source") -> Table:
    """The frame's columns, with the types that DuckDB sees in a partition."""
    with local() as con:
        return Table(parameter, ROWS, [Column(field.name, _duckdb_type(field.dataType, con)) for field in frame.schema])


def _duckdb_type(spark_type: DataType, con: DuckDBPyConnection) -> str:
    try:
        arrow_type = to_arrow_type(spark_type, timezone="UTC")
    except PySparkTypeError:
        return str(spark_type.typeName()).upper()
    return str(con.from_arrow(pa.schema({"value": arrow_type}).empty_table()).types[0])


def arrow_schema(frame: DataFrame) -> pa.Schema:
    return to_arrow_schema(frame.schema, timezone="UTC")


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def from_arrow(spark: SparkSession, rows: pa.Table) -> DataFrame:
    schema = portable(rows.schema)
    # Spark fails on a table without batches.
    return spark.createDataFrame(rows.cast(schema) if len(rows) else schema.empty_table(), spark_schema(schema))


def portable(schema: pa.Schema, zoned: pa.DataType = _ZONED) -> pa.Schema:
    """With the nearest of Spark's types in place of each that it lacks, and `zoned` for times with a zone."""
    return pa.schema({field.name: _portable(field.type, zoned) for field in schema})


def _portable(of: pa.DataType, zoned: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(of):
        return pa.struct(portable(pa.schema(of), zoned))
    if pa.types.is_list(of):
        return pa.list_(pa.field("element", _portable(of.value_type, zoned)))
    if pa.types.is_dictionary(of) or pa.types.is_time(of):
        return pa.string()
    if pa.types.is_unsigned_integer(of):
        return {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.decimal128(20, 0)}[of.bit_width]
    if pa.types.is_timestamp(of):
        return zoned if of.tz else pa.timestamp("us")
    return of


def column(frame: DataFrame, name: str) -> SparkColumn:
    # DuckDB would read the first of them for each, even where Spark tells them apart.
    if len(alike := [each for each in frame.columns if each.lower() == name.lower()]) > 1:
        raise Error(f"source has the columns {' and '.join(map(repr, alike))}, whose names clash; rename or drop one.")
    return frame[backquoted(name)]


def is_collated(frame: DataFrame, name: str) -> bool:
    """Whether Spark may take different texts of the column as equal, which Arrow's copy of it does not tell."""
    spark_type = frame.schema[name].dataType
    return isinstance(spark_type, StringType) and not spark_type.isUTF8BinaryCollation()


def mapped(frame: DataFrame, names: Sequence[str], work: Work, schema: StructType | str) -> DataFrame:
    """What `work` makes of each partition's columns `names`. It runs on the executors, so it must pickle."""
    return _chosen(frame, names).mapInArrow(
        lambda batches: iter(work(batch.rename_columns(names) for batch in batches)), schema
    )


def batches(frame: DataFrame, names: Sequence[str]) -> RDD[pa.RecordBatch]:
    """The columns `names`, through a private method of Spark's.

    The public way, `mapInArrow(...).rdd`, takes them to Python, back, and there again as Latin-1 text.
    """
    chosen = _chosen(frame, names)
    schema = arrow_schema(chosen)
    messages = chosen._jdf.toArrowBatchRdd(_BATCH_ROWS, "UTC", True, False).toJavaRDD()
    return RDD(messages, frame.sparkSession.sparkContext, NoOpSerializer()).map(
        lambda message: pa.ipc.read_record_batch(pa.py_buffer(message), schema).rename_columns(names)
    )


def _chosen(frame: DataFrame, names: Sequence[str]) -> DataFrame:
    """Under plain names, since mapInArrow would take a dot in one for a field of a struct."""
    return frame.select(*(column(frame, name).alias(f"c{place}") for place, name in enumerate(names)))


def kept(blocks: RDD[Block], cleanup: ExitStack) -> RDD[Block]:
    """Cached for many passes, until `cleanup` ends."""
    cleanup.callback(blocks.unpersist)
    return blocks.persist(StorageLevel.MEMORY_AND_DISK).mapPartitions(in_settled_worker)


def in_few_tasks(blocks: RDD[Block], useful: int) -> RDD[Block]:
    """Each task costs a fixed tenth of a second, so passes take no more than are `useful`, or keep the cores busy."""
    tasks = max(blocks.context.defaultParallelism, useful)
    return blocks.coalesce(tasks) if blocks.getNumPartitions() > tasks else blocks
