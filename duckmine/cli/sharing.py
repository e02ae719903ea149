"""The commands that open a database to other programs: `serve` and `publish`."""

from argparse import Namespace
from typing import Any

from duckmine.calling.failures import refusals
from duckmine.cli.inputs import open_database
from duckmine.errors import Error
from duckmine.publishing import publish


def add_commands(commands: Any) -> None:
    serve = commands.add_parser("serve", help="Serve a database to PostgreSQL clients.", allow_abbrev=False)
    serve.epilog = "The password is DUCKMINE_PASSWORD; without it, one is made and shown."
    serve.add_argument("database", help="A DuckDB file.")
    serve.add_argument("--host", default="127.0.0.1", help="Other than loopback, needs TLS. Default: %(default)s.")
    serve.add_argument("--port", type=int, default=5433, help="0 takes any free port. Default: %(default)s.")
    serve.add_argument("--user", default="duckmine", help="The name to log in with. Default: %(default)s.")
    serve.add_argument("--write", action="store_true", help="Let clients create and change tables.")
    serve.add_argument("--certificate", metavar="FILE", help="A PEM certificate chain; clients must then use TLS.")
    serve.add_argument("--key", metavar="FILE", help="Its private key, unless that is in the same file.")
    serve.add_argument("--max-connections", type=int, default=100, metavar="N", help="Default: %(default)s.")

    store = commands.add_parser("publish", help="Store a model as a plain macro and view.", allow_abbrev=False)
    store.add_argument("model", help="The table that holds the model.")
    store.add_argument("--db", metavar="FILE", required=True, help="The DuckDB file that has the model and the source.")
    store.add_argument("--source", metavar="TABLE", required=True, help="The table or view that the view scores.")
    store.add_argument("--name", help="Of the macro and the view. Default: the model's, followed by _scores.")
    store.add_argument("--label", help="Whose probability to give, as in score.")
    store.add_argument("--replace", action="store_true", help="Replace a view or macro that publish did not make.")


def _serve(options: Namespace) -> None:
    try:
        from duckmine.server.serving import serve
    except ModuleNotFoundError as missing:
        raise Error(f"serve needs {missing.name}; install duckmine with its extra: pip install '.[server]'.") from None
    with refusals():
        serve(options)


def _publish(options: Namespace) -> None:
    with refusals(), open_database(options.db, read_only=False) as con:
        name = publish(con, options.model, options.source, options.name, options.label, options.replace)
    print(f"Published the view {name}, which scores {options.source}, and the macro {name}('table').")


COMMANDS = {"serve": _serve, "publish": _publish}
