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
from duckmine.models.scoring import text_columns


@contextmanager
def files_read(
    function: type[Function], arguments: dict[str, Any], options: Namespace, con: DuckDBPyConnection
) -> Iterator[dict[str, Any]]:
    """The arguments, with each CSV file read once into a temporary table."""
    tables, texts = {}, []
    if isinstance(arguments.get("model"), str):
        model = con.sql(f"FROM {scan(arguments['model'])}")
        texts = text_columns(dict(zip(model.columns, map(str, model.types), strict=True)))
    for name, kind in function.sources().items():
        # A function that writes a query must name the file itself.
        if is_csv(str(arguments.get(name))) and not issubclass(function, ValueFunction):
            tables[name] = f"__dm_{name}_file"
            _read_csv(con, arguments[name], tables[name], kind.as_written, texts, options)
    try:
        yield arguments | tables
    except Error as error:
        if tables and "no such column; use one of" in str(error):
            raise Error(f"{error} If that is not the file's header, set --skip or --delimiter.") from error
        raise


def _read_csv(
    con: DuckDBPyConnection, path: str, table: str, as_written: bool, texts: list[str], options: Namespace
) -> None:
    """`texts` name columns that a model knows as text, although this file may have only numbers in them."""
    flags = {"delim": options.delimiter, "skip": options.skip, "decimal_separator": options.decimal}
    dialect = {key: value for key, value in flags.items() if value is not None}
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
            header = con.sql(f"FROM {scan(readable, as_written=True, **dialect)}").columns if texts else []
            if types := {name: "VARCHAR" for name in header if name.lower() in map(str.lower, texts)}:
                dialect["types"] = types
            con.execute(f"CREATE TEMP TABLE {table} AS FROM {scan(readable, as_written=as_written, **dialect)}")
            con.complete()
        except (LookupError, UnicodeError) as error:
            raise Error(f"--encoding is {options.encoding!r}, which cannot read {path}: {error}.") from error
        except duckdb.InvalidInputException as error:
            if "encod" in str(error).partition("Possible")[0]:
                raise Error(f"{path} is not UTF-8; name its encoding, as in --encoding cp1252 or utf-16.") from error
            raise
