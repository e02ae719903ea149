"""Runs the examples of docs/spark.md."""

import test_docs
from conftest import ROOT
from test_docs import example_con  # noqa: F401


def test_the_page(spark, example_con):  # noqa: F811
    test_docs.test_page(ROOT / "docs/spark.md", example_con)
    assert spark.table("churn").first().method == "tree"
