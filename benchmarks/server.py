"""The server's speed targets, on loopback.

python benchmarks/server.py [latency [CALLS] | streaming [ROWS] | crowd [CLIENTS [SECONDS]]]
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import harness
import psycopg

import duckmine

sys.path.append(str(harness.TESTS))
from serving import INITDB, free_port, make_shop, real_postgres, serving

PREDICT = "SELECT duckmine.predict('churn', p) FROM prospects p WHERE id = 2002"
# The same text makes the same rows in both databases.
TABLE = """
    CREATE TABLE wide AS
    SELECT n AS id, n / CAST(7 AS FLOAT8) AS score, 'customer ' || n AS name, n % 2 = 0 AS churned,
        DATE '2020-01-01' + CAST(n % 2000 AS INT) AS joined, CAST(n % 9999 * 0.01 AS DECIMAL(8, 2)) AS bill
    FROM generate_series(1, {}) t(n)
"""


@contextmanager
def shop(*statements):
    with TemporaryDirectory() as folder:
        file = make_shop(Path(folder) / "shop.duckdb")
        with duckmine.connect(file) as con:
            for statement in statements:
                con.execute(statement).complete()
        with serving(file) as server:
            yield file, server


def latency(calls="200"):
    with shop() as (file, server), server.connect() as client, duckmine.connect(file, read_only=True) as con:
        jobs = {
            "in process": lambda: con.execute(PREDICT).fetchall(),
            "simple query": lambda: client.execute(PREDICT, prepare=False).fetchall(),
            "prepared": lambda: client.execute(PREDICT, prepare=True).fetchall(),
        }
        assert all(job() == [(True,)] for job in jobs.values())
        times = harness.race(jobs, int(calls))
    harness.heading("One prediction (target: at most 2 ms more)", ["way", "ms", "ms more"])
    for way, seconds in times.items():
        harness.row(way, seconds * 1000, (seconds - times["in process"]) * 1000)


def streaming(rows="1000000"):
    if INITDB is None:
        print("Skipped streaming: PostgreSQL's server programs are not installed.")
        return
    count = int(rows)

    def read(connection, query="SELECT * FROM wide", expected=count):
        """Into libpq only: making Python objects would cost the same for both, and hide the difference."""
        assert connection.execute(query).rowcount == expected

    with shop(TABLE.format(count)) as (_, server), server.connect() as client, real_postgres(free_port()) as postgres:
        postgres.execute(TABLE.format(count))
        times = harness.race({"duckmine": lambda: read(client), "PostgreSQL": lambda: read(postgres)})
        harness.heading(f"{count:,} rows of 6 columns (target: at least 0.5)", ["server", "seconds", "relative speed"])
        for name, seconds in times.items():
            harness.row(name, seconds, times["PostgreSQL"] / seconds)
        harness.heading("The server's memory (target: flat)", ["rows", "extra MB"])
        for copies in (1, 4):
            query = " UNION ALL ".join(["SELECT * FROM wide"] * copies)
            job = lambda query=query, copies=copies: read(client, query, count * copies)  # noqa: E731
            harness.row(count * copies, harness.extra_peak_megabytes(job, server.process.pid))


def crowd(clients="50", seconds="60"):
    def score(deadline):
        answers = errors = 0
        with server.connect(connect_timeout=60, options="-c statement_timeout=20s") as client:
            while time.monotonic() < deadline and answers + errors < 100_000:
                try:
                    right = client.execute(PREDICT).fetchall() == [(True,)]
                except psycopg.Error:
                    right = False
                answers, errors = answers + right, errors + (not right)
        return answers, errors

    with shop() as (_, server), ThreadPoolExecutor(int(clients)) as pool:
        answers, errors = zip(*pool.map(score, [time.monotonic() + float(seconds)] * int(clients)), strict=True)
    harness.heading("Clients scoring at once (target: no error)", ["clients", "seconds", "answers", "fewest", "errors"])
    harness.row(clients, seconds, sum(answers), min(answers), sum(errors))


if __name__ == "__main__":
    harness.main({"latency": latency, "streaming": streaming, "crowd": crowd})
