import os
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
