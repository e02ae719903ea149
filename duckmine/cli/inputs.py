"""Reading the files named on the command line."""

import shutil
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from duckmine.database.sources import is_csv, scan
from duckmine.errors import Error
from duckmine.functions.declaration import Function, ValueFunction


@contextmanager
def files_read(
    function: type[Function], arguments: dict[str, Any], options: Namespace, con: DuckDBPyConnection
) -> Iterator[dict[str, Any]]:
    """The arguments, with each CSV file read once into a temporary table."""
    tables = {}
    for name, kind in function.sources().items():
        # A function that writes a query must name the file itself.
        if is_csv(str(arguments.get(name))) and not issubclass(function, ValueFunction):
            tables[name] = f"__dm_{name}_file"
            _read_csv(con, arguments[name], tables[name], kind.as_written, options)
    try:
        yield arguments | tables
    except Error as error:
        if tables and "no such column; use one of" in str(error):
            raise Error(f"{error} If that is not the file's header, set --skip or --delimiter.") from error
        raise


def _read_csv(con: DuckDBPyConnection, path: str, table: str, as_written: bool, options: Namespace) -> None:
    dialect = {key: value for key, value in (("delim", options.delimiter), ("skip", options.skip)) if value is not None}
    with ExitStack() as cleanup:
        readable = path
        try:
            if options.encoding:
                readable = str(Path(cleanup.enter_context(TemporaryDirectory())) / "utf8.csv")
                with (
                    open(path, encoding=options.encoding) as original,
                    open(readable, "w", encoding="utf-8") as copy,
                ):
                    shutil.copyfileobj(original, copy)
            con.execute(f"CREATE TEMP TABLE {table} AS FROM {scan(readable, as_written=as_written, **dialect)}")
            con.complete()
        except (LookupError, UnicodeError) as error:
            raise Error(f"--encoding is {options.encoding!r}, which cannot read {path}: {error}.") from error
        except duckdb.InvalidInputException as error:
            if "encod" in str(error).partition("Possible")[0]:
                raise Error(f"{path} is not UTF-8; name its encoding, as in --encoding cp1252 or utf-16.") from error
            raise
