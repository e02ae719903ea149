"""Turning the files among a call's arguments into queries, which stream their rows into the call."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from duckmine.database.interruptible import interruptibly
from duckmine.database.sources import file_format
from duckmine.database.text import identifier, literal
from duckmine.errors import Error
from duckmine.files.cells import ITEMS, Cells, json_records, table_or_baskets
from duckmine.files.columns import Use, typed
from duckmine.files.file import File
from duckmine.files.layout import folded
from duckmine.files.purpose import Purpose, purpose_of
from duckmine.functions.declaration import Function


@contextmanager
def as_queries(call: Function, files: Mapping[str, File], con: DuckDBPyConnection) -> Iterator[dict[str, Any]]:
    """The arguments that take the place of `files`, which are by parameter. They hold until the block ends."""
    with ExitStack() as cleanup:
        reader, arguments = _Reader(con, cleanup), {}
        try:
            for parameter, file in files.items():
                purpose = purpose_of(call, parameter, con)
                arguments[parameter], are_baskets = interruptibly(partial(reader.query, file, purpose), con)
                if are_baskets and purpose.may_be_baskets:
                    arguments["item"] = ITEMS
            yield arguments
        except duckdb.Error as error:
            raise reader.explained(error) from None


class _Reader:
    def __init__(self, con: DuckDBPyConnection, cleanup: ExitStack) -> None:
        self.con, self.cleanup = con, cleanup
        self.originals: dict[str, File] = {}
        """The user's file for each path that DuckDB reads."""
        self.tables: list[File] = []
        """Those with a header."""
        self.may_be_baskets = False

    def query(self, file: File, purpose: Purpose) -> tuple[str, bool]:
        """A query for the file's rows, and whether each is a basket."""
        self.may_be_baskets |= purpose.may_be_baskets
        cells = _joined({path: self._cells(replace(file, path=path), purpose) for path in self._paths(file)})
        if not cells.are_baskets and cells.delimiter:
            self.tables.append(file)
        values = typed(file, cells, {name: purpose.use(name) for name in cells.names}, self.con)
        selected = (
            f"{values.get(name, identifier(name))} AS {identifier(new_name)}"
            for name, new_name in zip(cells.names, _as_model_has_them(cells.names, purpose), strict=True)
        )
        return f"SELECT {', '.join(selected)} FROM ({cells.query})", cells.are_baskets

    def _paths(self, file: File) -> list[str]:
        # Asking DuckDB first keeps Python from opening a file that the connection may not read.
        pattern = glob.escape(file.path) if os.path.isfile(file.path) else file.path
        paths = sorted(path for (path,) in self.con.sql(f"FROM glob({literal(pattern)})").fetchall())
        if not paths:
            raise Error(f"There is no file {file.path!r}; check its name and folder.")
        return paths

    def _cells(self, file: File, purpose: Purpose) -> Cells:
        def new_path() -> str:
            from tempfile import TemporaryDirectory

            path = os.path.join(self.cleanup.enter_context(TemporaryDirectory(prefix="duckmine")), "copy")
            self.originals[path] = file
            return path

        self.originals[file.path] = file
        try:
            if file_format(file.path) == "json":
                return json_records(file, lambda name: purpose.use(name) is Use.TEXT, self.con, new_path)
            return table_or_baskets(file, purpose.uses, purpose.may_be_baskets, self.con, new_path)
        except OSError as error:
            raise Error(f"{file.path} cannot be read: {error.strerror or error}.") from error

    def explained(self, error: duckdb.Error) -> Exception:
        """DuckDB's error in the user's terms, if it is about a file. Its own remedies cannot be used from here."""
        text = str(error)
        if self.tables and (missing := re.search(r"[^:\n]*has no such column; use one of.*", text)):
            remedy = f"{self.tables[0].option('skip')} or {self.tables[0].option('delimiter')}"
            return Error(f"{missing[0].strip()} If that is not the file's header, set {remedy}.")
        path = max((path for path in self.originals if path in text), key=len, default=None)
        if path is None:
            return error
        file = self.originals[path]
        if line := re.search(r"CSV Error on Line: (\d+)\n(?:Original Line: ?\s*(.*))?", text):
            start = f"Row {int(line[1]):,} of {file.path}, {(line[2] or '').strip()[:60]!r},"
            if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text):
                fault = f"has {'more' if int(widths[2]) > int(widths[1]) else 'fewer'} cells than the {widths[1]} names"
                baskets = f"for a basket on each line, {file.setting('layout', 'baskets')}"
                other = baskets if self.may_be_baskets else f"set {file.option('skip')} or {file.option('delimiter')}"
                return Error(f"{start} {fault} of the header; correct it, or {other}.")
            if "unterminated quote" in text:
                return Error(f"{start} has a quote that does not close its cell; close it, or double it.")
        if "JSON" in text:
            fault = text.partition("Error: ")[2].splitlines()[0].partition("Try ")[0].replace(path, file.path)
            return Error(f"{fault.strip(' .')}; give the file one JSON object on each line.")
        return error


def _joined(parts: Mapping[str, Cells]) -> Cells:
    """The cells of several files, by path, one after another. Their columns may be in any order."""
    (first_path, first), *others = parts.items()
    if not others:
        return first
    queries = [first.query]
    wanted = [name.lower() for name in first.names]
    for path, other in others:
        own = {name.lower(): name for name in other.names}
        for name in sorted(own.keys() ^ wanted):
            raise Error(f"Only one of {first_path} and {path} has the column {name!r}; give them the same columns.")
        queries.append(f"SELECT {', '.join(identifier(own[name]) for name in wanted)} FROM ({other.query})")
    # Commas between the cells speak for decimal points only if every file has them.
    delimiters = {part.delimiter for part in parts.values()}
    return replace(first, query=_union(queries), delimiter=min(delimiters, key=lambda mark: (bool(mark), mark == ",")))


def _union(queries: list[str]) -> str:
    """By halves, since a chain of a thousand would pass DuckDB's limit on depth."""
    if len(queries) == 1:
        return queries[0]
    return f"({_union(queries[: len(queries) // 2])}) UNION ALL ({_union(queries[len(queries) // 2 :])})"


def _as_model_has_them(names: Sequence[str], purpose: Purpose) -> list[str]:
    """The names, respelled where DuckDB would not match them with the model's. It ignores case only in ASCII."""
    taken, respelled = {name.encode().lower() for name in names}, []
    for name in names:
        known = purpose.model_names.get(folded(name), name)
        respelled.append(name if known.encode().lower() in taken else known)
        taken.add(known.encode().lower())
    return respelled
