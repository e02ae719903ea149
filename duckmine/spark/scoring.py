"""Applying a model to a DataFrame. Only the model's inputs leave the JVM, and no row is shuffled."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyRelation
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame, functions

from duckmine.calling import calls
from duckmine.database import custody
from duckmine.database.sources import Column, Table
from duckmine.database.text import identifier, struct_fields
from duckmine.errors import Error
from duckmine.functions.declaration import Binding, Function
from duckmine.functions.evaluation import Confusion
from duckmine.functions.using import Score, ToSql
from duckmine.model import Model
from duckmine.models.queries import SCORE_COLUMNS
from duckmine.spark import frames, partitions

_MODEL = "__dm_stored_model"
_ANSWERS = "__dm_answers"


class _Scorer:
    """A call as the executors run it, checked on the driver before any of them does."""

    def __init__(self, call: Function, model: Model, rows: DataFrame, added: Sequence[str], with_target: bool) -> None:
        table = frames.table_of(rows)
        with frames.local() as con:
            stored = model.relation(con)
            trained = struct_fields(str(stored["inputs"].types[0]))
            if with_target and model.target:
                trained |= struct_fields(str(stored["outputs"].types[0]))
            read = {column: read_as for name, read_as in trained.items() if (column := table.find(name))}
            # If the rows have none of the model's columns, any one will do to get that refusal.
            read = read or {table.columns[0]: ""}
            self.names, self.inputs = [column.name for column in read], [_in_zone(rows, *each) for each in read.items()]

            source = "row" if "row" in call.parameters else "source"
            names: dict[str, Any] = {"model": _MODEL, source: partitions.ROWS}
            local = type(call)(**call.arguments() | names)
            self.sql = f"SELECT {', '.join(map(identifier, added))} FROM ({calls.call_text(local, 'duckmine')})"
            self.model = calls.DetachedRows(stored)
        schema = frames.arrow_schema(rows.select(*self.inputs))
        nulls = pa.record_batch([pa.nulls(1, field.type) for field in schema], names=self.names)
        self.schema = frames.portable(partitions.schema_of(self.sql, nulls, **{_MODEL: self.model}))

    def work(self) -> frames.Work:
        sql, model, schema = self.sql, self.model, self.schema
        return lambda batches: (batch.cast(schema) for batch in partitions.query(sql, batches, **{_MODEL: model}))


def _in_zone(rows: DataFrame, column: Column, trained: str) -> SparkColumn:
    """Between times with a zone and without, Spark converts, since only it knows the session's zone."""
    value, zoned = frames.column(rows, column.name), "TIMESTAMP WITH TIME ZONE"
    if column.type == zoned and trained in ("TIMESTAMP", "DATE", "TIME"):
        value = value.cast("timestamp_ntz")
    elif trained == zoned and column.type in ("TIMESTAMP", "DATE", "VARCHAR"):
        value = value.cast("timestamp_ltz")
    return value.alias(column.name)


def answer(call: Function, model: Model, source: DataFrame | None = None, row: DataFrame | None = None) -> DataFrame:
    """The rows, with the columns of `score`, or else with one that is named for the function."""
    rows = row if source is None else source
    assert rows is not None
    added = SCORE_COLUMNS if isinstance(call, Score) else (call.function_name,)
    for name in rows.columns:
        if name.lower() in added:
            raise Error(f"source already has a column {name!r}, which the result adds; rename or drop it.")
    scorer = _Scorer(call, model, rows, added, with_target=False)
    work = scorer.work()

    def answers(inputs: Iterator[pa.Array]) -> Iterator[pa.Array]:
        return (batch.to_struct_array() for batch in work(map(pa.RecordBatch.from_struct_array, inputs)))

    udf = functions.arrow_udf(answers, frames.spark_schema(scorer.schema))
    answered = rows.select("*", udf(functions.struct(*scorer.inputs)).alias(_ANSWERS))
    return answered.select("*", f"{_ANSWERS}.*").drop(_ANSWERS)


def confusion(call: Confusion, model: Model, source: DataFrame) -> DataFrame:
    scorer = _Scorer(call, model, source, ("actual", "predicted", "count"), with_target=True)
    rows = source.select(*scorer.inputs)
    cells = frames.mapped(rows, scorer.names, scorer.work(), frames.spark_schema(scorer.schema))
    return cells.groupBy("actual", "predicted").agg(functions.sum("count").alias("count")).sort("actual", "predicted")


def to_sql(call: ToSql, model: Model, source: DataFrame) -> DuckDBPyRelation:
    """For a source that only Spark knows."""
    con = frames.local()
    stored = model.relation(con)
    con.register(_MODEL, stored)
    columns = [Column(name, str(each)) for name, each in zip(stored.columns, stored.types, strict=True)]
    tables = {"model": Table("model", _MODEL, columns), "source": frames.table_of(source)}
    return con.sql(call.query(Binding(tables, custody.owner_sql("spark")))).materialize()
