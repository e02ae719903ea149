"""Training on a DataFrame. It gives the model that the same rows would give on one machine."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyRelation
from pyspark.sql import DataFrame

from duckmine.compute.workers import Workers
from duckmine.functions.training import Trainer
from duckmine.models import training
from duckmine.models.contract import Brief
from duckmine.models.fitted import Fitted
from duckmine.models.trees.one_tree import DEALT_ROWS
from duckmine.spark import frames, kmeans, trees
from duckmine.spark.cases import SpreadCases

_LEARNERS = {"kmeans": kmeans.learn, "tree": trees.learn}


def train(call: Trainer, source: DataFrame) -> DuckDBPyRelation:
    table, con = frames.table_of(source), frames.local()
    plan = call.plan(table)
    given = json.loads(json.dumps(plan.as_options()))
    [(threads,)] = con.sql("SELECT current_setting('threads')").fetchall()
    with frames.passes(source, call.function_name) as cleanup:
        cases = SpreadCases(plan, table, source, cleanup)
        model = _fit(given, cases, Workers(threads), given["notes"])
    row = training.table_row(model, given["options"], len(cases), given["notes"])
    con.register("__dm_fitted", pa.Table.from_struct_array(row))
    return con.sql(plan.model_table("FROM __dm_fitted")).materialize()


def _fit(plan: dict[str, Any], cases: SpreadCases, workers: Workers, notes: list[str]) -> Fitted:
    census = cases.census
    training.check_rows(census.rows, census.without_target, len(census.labels), "source", notes)
    if len(cases) <= DEALT_ROWS:  # No more than a sample.
        return training.fit(plan, training.Examples.of(cases.first(len(cases)), plan["task"], notes), workers, notes)
    labels = training.ordered_labels(plan, [*census.labels]) if census.labels else []
    schema = training.learn_schema(plan, cases, labels, workers, notes)
    costs = training.cost_matrix(schema, plan["options"], labels)
    predictor = _LEARNERS[plan["method"]](cases, Brief(plan["options"], schema, workers, notes))
    totals = [census.total] if plan["task"] == "regression" else [census.labels[label] for label in labels]
    return Fitted(plan["method"], predictor, np.array(totals) / len(cases), costs)
