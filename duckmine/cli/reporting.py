"""The command `report`."""

import os
from argparse import Namespace
from typing import Any

from duckmine.calling.calls import refusals
from duckmine.calling.registration import connect
from duckmine.cli.inputs import with_files
from duckmine.cli.progress import run_with_progress
from duckmine.errors import Error
from duckmine.functions.evaluation import Evaluate
from duckmine.report import check_page_path, plot


def add_commands(commands: Any) -> None:
    report = commands.add_parser("report", help="Draw a model or a result as one HTML page.", allow_abbrev=False)
    report.add_argument("name", help="A table, a Parquet file or a query that holds a model or a function's result.")
    report.add_argument("--db", metavar="FILE", help="A DuckDB file whose tables may be named.")
    report.add_argument("--output", metavar="FILE", required=True, help="The .html file to write.")
    report.add_argument("--source", metavar="TABLE", help="Rows to judge a model on: a table, a file or a query.")
    report.add_argument("--label", help="The class whose ROC and gains curves to draw.")


def _report(options: Namespace) -> None:
    check_page_path("--output", options.output)
    if options.db is not None and not os.path.isfile(options.db):
        raise Error(f"--db is {options.db!r}, but there is no such file.")
    if options.db is not None and os.path.exists(options.output) and os.path.samefile(options.db, options.output):
        raise Error(f"--output is {options.output!r}, which is also an input; choose another file.")
    source = with_files(Evaluate, {"source": options.source}, options)["source"]
    with refusals(), connect() if options.db is None else connect(options.db, read_only=True) as con:
        page = run_with_progress(lambda: plot(options.name, source, options.label, con=con), con)
    page.save(options.output)
    print(f"Wrote {options.output}, with {len(page.figures)} figure(s).")


COMMANDS = {"report": _report}
