"""On the driver: DataFrames as the declarations see them, and work on their partitions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

import pyarrow as pa
from duckdb import DuckDBPyConnection
from pyspark.errors import AnalysisException, PySparkTypeError
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, StructType

from duckmine.database.registration import connect
from duckmine.database.sources import Column, Table, is_csv, is_file, is_query
from duckmine.database.text import backquoted
from duckmine.errors import Error
from duckmine.spark.partitions import ROWS

Work = Callable[[Iterator[pa.RecordBatch]], Iterable[pa.RecordBatch]]


@cache
def _database() -> DuckDBPyConnection:
    return connect()


def local() -> DuckDBPyConnection:
    """A new connection to a DuckDB on the driver."""
    return _database().cursor()


def read(spark: SparkSession, source: str) -> DataFrame:
    """The table, Parquet files or query that `source` names."""
    if is_csv(source):
        raise Error(f"{source!r} is a CSV file; read it with spark.read.csv, and pass the DataFrame.")
    try:
        if is_file(source):
            return spark.read.parquet(source)
        return spark.sql(source) if is_query(source) else spark.table(source)
    except AnalysisException as error:
        raise Error(f"Spark cannot read {source!r}: {str(error).splitlines()[0]}") from error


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


def column(frame: DataFrame, name: str) -> SparkColumn:
    return frame[backquoted(name)]


def mapped(frame: DataFrame, names: Sequence[str], work: Work, schema: StructType | str) -> DataFrame:
    """What `work` makes of each partition's columns `names`. It runs on the executors, so it must pickle."""
    # mapInArrow would take a dot in a name for a field of a struct.
    chosen = frame.select(*(column(frame, name).alias(f"c{place}") for place, name in enumerate(names)))
    return chosen.mapInArrow(lambda batches: iter(work(batch.rename_columns(names) for batch in batches)), schema)
