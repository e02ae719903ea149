"""The ways to make a call. Each is a context that gives `ready(call)`, which does what is not timed and gives a job."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from harness import TESTS

import duckmine
from duckmine.functions import FUNCTIONS
from duckmine.functions.declaration import ValueFunction

# Outside SQL, `recommend` takes one cart.
_CART = ["SKU-10000", "SKU-10005"]
_PROGRESS = re.compile(r"^duckmine: .*\(\d+ s\)\n", re.M)
_FIRST_CALL = """
import sys, duckdb, duckmine
try:
    duckmine.connect(sys.argv[1], read_only=True).execute(sys.argv[2]).fetchall()
except duckdb.InvalidInputException as error:
    print(error, file=sys.stderr)
    sys.exit(2)
"""


def _into_table(call):
    return f"CREATE OR REPLACE TEMP TABLE result AS {call.sql}"


def _connect(database):
    con = duckmine.connect(database, read_only=True)
    con.execute("SET enable_progress_bar = false").complete()
    return con


def _arguments(call, source):
    """With `source(table)` for each generated table, unless the function only writes a query that names it."""
    if issubclass(FUNCTIONS[call.name], ValueFunction):
        return call.arguments
    return call.arguments | {p: _CART if p == "items" else source(table) for p, table in call.tables.items()}


def _new_python(*arguments):
    ended = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if ended.returncode:
        message = _PROGRESS.sub("", ended.stderr)
        raise (duckmine.Error if ended.returncode == 2 else RuntimeError)(message or ended.returncode)


@contextmanager
def sql(database):
    with _connect(database) as con:
        yield lambda call: lambda: con.execute(_into_table(call)).fetchall()


@contextmanager
def python(database):
    with _connect(database) as con:
        frame = cache(lambda table: con.table(table).df())
        yield lambda call: partial(getattr(duckmine, call.name), **_arguments(call, frame), con=con)


@contextmanager
def server(database):
    """Rows are read into libpq, and no further."""
    sys.path.append(str(TESTS))
    import psycopg
    from serving import serving

    def read(query):
        try:
            client.execute(query, prepare=False)
        except psycopg.Error as error:
            raise (duckmine.Error if error.sqlstate else RuntimeError)(error) from error

    with serving(database) as served, served.connect() as client:
        yield lambda call: partial(read, call.sql)


@contextmanager
def shell(database):
    folder = Path(database).parent

    @cache
    def csv(table):
        with _connect(database) as con:
            con.table(table).write_csv(path := str(folder / f"{table}.csv"))
        return path

    def text(value):
        return json.dumps(value) if isinstance(value, dict) else ",".join(value) if isinstance(value, list) else value

    def ready(call):
        flags = (f"--{p.replace('_', '-')}={text(value)}" for p, value in _arguments(call, csv).items())
        storage = ("--db", database, "--output", folder / "result.parquet")
        return partial(_new_python, "-m", "duckmine", call.name, *flags, *storage)

    yield ready


@contextmanager
def cold(database):
    yield lambda call: partial(_new_python, "-c", _FIRST_CALL, database, _into_table(call))


FRONTS = {"SQL": sql, "Python": python, "server": server, "shell": shell, "cold": cold}
NEW_PROCESS = ("shell", "cold")
