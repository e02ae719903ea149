"""DuckDB's errors, as a caller of duckmine should read them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from duckmine.errors import Error


@contextmanager
def refusals() -> Iterator[None]:
    """Turns DuckDB's errors into duckmine's, without the quoted SQL that the user did not write."""
    try:
        yield
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        raise Error(sentence(error)) from error


def sentence(error: Exception) -> str:
    preamble = r"\A[\w ]+ Error: (Python exception occurred while executing the UDF: Error: )?"
    return re.sub(preamble + r"|\s*\nLINE \d+:.*", "", str(error), flags=re.S)
