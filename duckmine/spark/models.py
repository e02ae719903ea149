"""Models as DataFrames of one row, and as Spark's tables."""

import re
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from duckmine.calling.failures import refusals
from duckmine.calling.storing import is_model_table
from duckmine.database.text import identifier
from duckmine.errors import Error
from duckmine.model import Model, checked_model
from duckmine.models.scoring import check_model_columns
from duckmine.spark import frames

# The key, in a column's metadata, of its type in DuckDB. Spark has no ENUM, TIME, UUID or unsigned type.
_TYPE = "duckdb_type"


def to_frame(model: Model, spark: SparkSession) -> DataFrame:
    with frames.local() as con:
        row = model.relation(con)
        types = zip(row.columns, map(str, row.types), strict=True)
        rows = row.to_arrow_table()
    # In Spark's Parquet files a time with a zone passes for one without, which would shift the model's inputs.
    frame = frames.from_arrow(spark, rows.cast(frames.portable(rows.schema, zoned=pa.string())))
    return frame.select(*(frames.column(frame, name).alias(name, metadata={_TYPE: text}) for name, text in types))


def from_frame(frame: DataFrame) -> Model:
    check_model_columns({column.name: column.type for column in frames.table_of(frame).columns})
    rows: pa.Table = frame.limit(2).toArrow()
    if rows.num_rows > 1:
        raise Error("model has several rows, but a model is one row; select just one.")
    con = frames.local()
    with refusals():
        # Parsed as a type, since a file's metadata must not be run as SQL.
        types = {field.name: con.sqltype(field.metadata[_TYPE]) for field in frame.schema if _TYPE in field.metadata}
        names = ((identifier(name), types.get(name)) for name in frame.columns)
        restored = ", ".join(f"CAST({name} AS {to}) AS {name}" if to is not None else name for name, to in names)
        return checked_model(con.from_arrow(rows).project(restored))


def save(model: Model, name: str, spark: SparkSession, *, replace: bool) -> None:
    with frames.refusals():
        exists = spark.catalog.tableExists(name)
        if exists and not (replace or is_model_table(spark.table(name).columns)):
            raise Error(f"The table {name!r} exists; choose another name, or pass replace=True.")
        # Overwriting would drop the earlier table before the new one is written.
        draft = re.sub(r"(`?)$", rf"_{uuid4().hex[:8]}\1", name, count=1) if exists else name
        to_frame(model, spark).coalesce(1).write.saveAsTable(draft)
        if exists:
            spark.sql("DROP TABLE IDENTIFIER(?)", args=[name])
            spark.sql("ALTER TABLE IDENTIFIER(?) RENAME TO IDENTIFIER(?)", args=[draft, name])
