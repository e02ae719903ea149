import os
import sys
from pathlib import Path

import pytest
from serving import make_shop, serving

import duckmine

ROOT = Path(__file__).parent.parent


@pytest.fixture
def con():
    with duckmine.connect() as connection:
        yield connection


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not part of the repository."""
    if "DUCKMINE_DATA" not in os.environ:
        pytest.skip("set DUCKMINE_DATA to the folder that holds baskets/ and uci/")
    return Path(os.environ["DUCKMINE_DATA"])


@pytest.fixture(params=["sql", "native"])
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def shop_file(tmp_path_factory):
    return make_shop(tmp_path_factory.mktemp("served") / "shop.duckdb")


@pytest.fixture(scope="session")
def server(shop_file):
    with serving(shop_file) as running:
        yield running


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Two executors, each a process of its own, in a time zone that is not the machine's."""
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "Asia/Kolkata",
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        # Short jobs end before the optimising compiler would pay off.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate() as session:
        yield session
