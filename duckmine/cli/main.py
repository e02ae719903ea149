"""Runs one shell command."""

import sys
from argparse import Namespace
from collections.abc import Sequence

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from duckmine.calling import calls
from duckmine.calling.failures import refusals
from duckmine.cli import inputs, outputs, reporting, sharing
from duckmine.cli.arguments import function_arguments, parse
from duckmine.cli.progress import run_with_progress
from duckmine.errors import Error
from duckmine.functions import FUNCTIONS
from duckmine.functions.declaration import RowFunction
from duckmine.model import Model


def main(arguments: Sequence[str] | None = None) -> int:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        if command := (sharing.COMMANDS | reporting.COMMANDS).get(options.command):
            command(options)
            return 0
        with refusals(), _open(options) as con:
            function = FUNCTIONS.get(options.command)
            outputs.check_destination(options, con, gives_model=bool(function and function.gives_model))
            if (result := run_with_progress(lambda: _execute(options, con), con)) is not None:
                outputs.show(result, options)
    except BrokenPipeError:
        sys.stdout = None  # A reader such as `head` has had enough; flushing at exit would complain again.
    except (Error, OSError) as error:
        print(f"duckmine: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("duckmine: interrupted", file=sys.stderr)
        return 130
    return 0


def _open(options: Namespace) -> DuckDBPyConnection:
    writes = options.save is not None or (
        options.command == "sql"
        and any(each.type != duckdb.StatementType.SELECT for each in duckdb.extract_statements(options.query))
    )
    return inputs.open_database(options.db, read_only=not writes, may_be_new=writes)


def _execute(options: Namespace, con: DuckDBPyConnection) -> DuckDBPyRelation | None:
    """Does the command's work and stores its result. Returns the result if it is to be shown instead."""
    if options.command == "sql":
        statements = con.extract_statements(options.query)
        if not statements:
            raise Error('The query is empty; pass SQL such as "FROM duckmine.help()".')
        for statement in statements[:-1]:
            con.execute(statement).complete()
        result = con.sql(statements[-1].query).materialize()
        if result.columns in (["Count"], ["Success"]) and statements[-1].type != duckdb.StatementType.SELECT:
            return None
    else:
        function = FUNCTIONS[options.command]
        arguments = function_arguments(function, options)
        result = calls.run(function, inputs.with_files(function, arguments, options), con)
        if order := getattr(function, "display_order", ""):
            result = result.order(order).materialize()
        if issubclass(function, RowFunction) and [each.id for each in result.types] == ["list"]:
            result = result.project("unnest(#1, max_depth := 2)")
        if function.gives_model:
            model = Model(result)
            stored = outputs.store(result, options, con)
            print(
                *filter(None, [model.title(), model.notes]),
                sep="\n",
                file=sys.stdout if stored else sys.stderr,
                flush=True,
            )
            return None if stored else model.describe()
    return None if outputs.store(result, options, con) else result
