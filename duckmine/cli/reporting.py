"""The command `report`."""

from argparse import Namespace
from typing import Any

from duckmine.calling.failures import refusals
from duckmine.cli.inputs import open_database, with_files
from duckmine.cli.outputs import check_is_no_input
from duckmine.cli.progress import run_with_progress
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
    check_is_no_input(options)
    source = with_files(Evaluate, {"source": options.source}, options)["source"]
    with refusals(), open_database(options.db, read_only=True) as con:
        page = run_with_progress(lambda: plot(options.name, source, options.label, con=con), con)
    page.save(options.output)
    print(f"Wrote {options.output}, with {len(page.figures)} figure(s).")


COMMANDS = {"report": _report}
