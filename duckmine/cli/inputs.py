"""The database and the files named on the command line, with the flags that say how to read them."""

import os
from argparse import Namespace
from dataclasses import fields
from typing import Any

from duckdb import DuckDBPyConnection

from duckmine.calling.registration import connect
from duckmine.errors import Error
from duckmine.files.file import File, is_path
from duckmine.functions.declaration import Function


class _FlaggedFile(File):
    def option(self, name: str) -> str:
        return f"--{name}"

    def setting(self, name: str, *values: object) -> str:
        return "add " + " or ".join(
            f"--{name} {value if str(value).isidentifier() else repr(value)}" for value in values
        )


def open_database(path: str | None, *, read_only: bool, may_be_new: bool = False) -> DuckDBPyConnection:
    if path is None:
        return connect()
    if not may_be_new and not os.path.isfile(path):
        raise Error(f"--db is {path!r}, but there is no such file.")
    return connect(path, read_only=read_only)


def with_files(function: type[Function], arguments: dict[str, Any], options: Namespace) -> dict[str, Any]:
    flags = {each.name: getattr(options, each.name) for each in fields(File) if each.name != "path"}
    if flags["delimiter"] in (r"\t", "tab"):
        flags["delimiter"] = "\t"
    has_flags = any(value is not None for value in flags.values())
    files = {}
    for name in function.sources():
        path = arguments.get(name)
        if isinstance(path, str) and (is_path(path) or (has_flags and options.db is None and os.path.isfile(path))):
            # A taxonomy beside a file of baskets is still a table.
            files[name] = _FlaggedFile(path, **flags | ({} if name == "source" else {"layout": None}))
    return arguments | files
