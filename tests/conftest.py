import os
from pathlib import Path

import pytest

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
