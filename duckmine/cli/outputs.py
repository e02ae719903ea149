"""Where a command's result goes: the terminal, a file or a table."""

import glob
import os
import re
import shutil
import sys
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from duckmine.calling.storing import check_table_is_free, store_table
from duckmine.database.sources import is_file
from duckmine.database.text import identifier
from duckmine.errors import Error
from duckmine.files.writing import replacing

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = r"^\s*[-=+@]|^[\t\r]"
_REMEDY = "add --replace"
_PLAIN_NUMBER = r"[-+]?[0-9.,]*[0-9]([eE][-+]?[0-9]+)?"


def check_destination(options: Namespace, con: DuckDBPyConnection, gives_model: bool) -> None:
    """Refuse, before the work, a destination that would fail or destroy something after it."""
    if options.rows < 1:
        raise Error(f"--rows is {options.rows}, but it must be at least 1.")
    if options.save is not None:
        if options.db is None:
            raise Error("--save needs --db, the database file to store the table in.")
        check_table_is_free(options.save, con, replace=options.replace, for_model=gives_model, remedy=_REMEDY)
    if gives_model and options.output is not None and not options.output.lower().endswith(".parquet"):
        raise Error(
            f"--output is {options.output!r}, but a model needs its types; name a .parquet file, or use --save."
        )
    if options.output not in (None, "-"):
        path = Path(options.output)
        if path.suffix.lower() not in (".csv", ".parquet"):
            raise Error(f"--output is {options.output!r}, but it must end in .csv or .parquet; for a table use --save.")
        if not path.parent.is_dir():
            raise Error(f"--output is {options.output!r}, but the folder {str(path.parent)!r} does not exist.")
        check_is_no_input(options)


def check_is_no_input(options: Namespace) -> None:
    if not os.path.exists(options.output):
        return
    texts = [text for name, text in vars(options).items() if name.startswith("$") or name in ("query", "db")]
    words = [word for text in texts if text for word in (text, *re.split("['\"]", text))]
    paths = words + [path for word in words if is_file(word) for path in glob.glob(word, recursive=True)]
    if any(os.path.samefile(options.output, path) for path in paths if os.path.isfile(path)):
        raise Error(f"--output is {options.output!r}, which is also an input; choose another file.")


def store(result: DuckDBPyRelation, options: Namespace, con: DuckDBPyConnection) -> bool:
    """Write the result where the options say; false if they say nowhere."""
    if options.save is not None:
        store_table(result, options.save, con, replace=options.replace, remedy=_REMEDY)
    if options.output == "-":
        with TemporaryDirectory() as folder:
            _without_formulas(result).write_csv(whole := os.path.join(folder, "result"))
            with open(whole, "rb") as written:
                shutil.copyfileobj(written, sys.stdout.buffer)
    elif options.output is not None:
        with replacing(options.output) as draft:
            if options.output.lower().endswith(".parquet"):
                result.write_parquet(str(draft))
            else:
                _without_formulas(result).write_csv(str(draft))
    return options.save is not None or options.output is not None


def _without_formulas(result: DuckDBPyRelation) -> DuckDBPyRelation:
    columns = []
    for name, column_type in zip(result.columns, result.types, strict=True):
        cell = identifier(name)
        if column_type.id in ("varchar", "enum", "blob", "union", "variant"):
            cell = f"CAST({cell} AS VARCHAR)"
            risky = f"regexp_matches({cell}, '{_FORMULA}') AND NOT regexp_full_match({cell}, '{_PLAIN_NUMBER}')"
            cell = f"CASE WHEN {risky} THEN '''' || {cell} ELSE {cell} END"
        columns.append(f"{cell} AS {identifier(chr(39) + name if re.match(_FORMULA, name) else name)}")
    return result.project(", ".join(columns))


def show(result: DuckDBPyRelation, options: Namespace) -> None:
    numeric = [bool(re.search("int|float|double|decimal", t.id)) and t.id != "interval" for t in result.types]
    # DuckDB spells whatever is no plain number: Python has no type for some values, such as an infinite date.
    cells = (
        identifier(name) if is_number else f"CAST({identifier(name)} AS VARCHAR)"
        for name, is_number in zip(result.columns, numeric, strict=True)
    )
    rows, total = result.limit(options.rows).project(", ".join(cells)).fetchall(), len(result)
    if total == 1 and len(result.columns) == 1 and options.command != "sql":
        print(_cell(rows[0][0]))
        return
    if options.command == "help":
        for name, description, parameters, returns, example in result.fetchall():
            details = f"\n\n{parameters}\n\nReturns {returns}.\n{example}" if total == 1 else ""
            print(f"{name}: {description}{details}")
        return

    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for name, is_number in zip(result.columns, numeric, strict=True):
        table.add_column(Text(_cell(name)), justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
    more = f"; the first {len(rows):,} are shown (see --rows and --output)" if len(rows) < total else ""
    print(f"{total:,} row{'' if total == 1 else 's'}{more}")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}".removesuffix(".00") if 100 <= abs(value) < 1e15 else f"{value:.4g}"
    # Control characters in data must not reach the terminal as commands.
    text = "NULL" if value is None else str(value)
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
