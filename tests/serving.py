"""Real servers, duckmine's on a free loopback port and PostgreSQL's, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

import duckmine

EXAMPLES = Path(__file__).parent.parent / "examples"
INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
PASSWORD = "pässword for tests"


def make_shop(path):
    with duckmine.connect(path) as con:
        con.execute((EXAMPLES / "tables.sql").read_text().replace("'examples/", f"'{EXAMPLES}/")).complete()
        con.execute("""
            CREATE TABLE churn AS FROM duckmine.tree('customers', target := 'churned', ignore := ['id']);
            CREATE TABLE stores (id INTEGER PRIMARY KEY, name VARCHAR NOT NULL UNIQUE, rent DECIMAL(8, 2) DEFAULT 1.5);
            CREATE TABLE staff (id BIGINT, store INTEGER REFERENCES stores (id), skills VARCHAR[], hired TIMESTAMP,
                PRIMARY KEY (store, id), CHECK (id > 0));
            CREATE INDEX by_hiring ON staff (hired);
            COMMENT ON TABLE stores IS 'Where we sell';
            CREATE SCHEMA reports;
            CREATE VIEW reports.regions AS SELECT region, count(*) AS customers FROM customers GROUP BY ALL
        """).complete()
    return path


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    password: str

    def connect(self, **options):
        known = {"host": "127.0.0.1", "port": self.port, "user": "duckmine", "password": self.password}
        return psycopg.connect(**{**known, "dbname": "shop", "autocommit": True, "connect_timeout": 20, **options})


@contextmanager
def serving(database, *flags, password=PASSWORD):
    command = [sys.executable, "-m", "duckmine", "serve", str(database), "--port", "0", *map(str, flags)]
    environment = os.environ | {"DUCKMINE_PASSWORD": password}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            address = dict(pair.split("=") for pair in process.stdout.readline().split())
            yield Server(process, int(address["port"]), password or process.stdout.readline().split()[-1])
        finally:
            process.terminate()
            try:
                process.wait(15)
            finally:
                process.kill()


@contextmanager
def real_postgres(port=None):
    """A connection to a server of our own, through a socket in a private folder or else a loopback port."""
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(INITDB).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale")
        listen = f"-h 127.0.0.1 -p {port}" if port else "-h ''"
        run("pg_ctl", "start", "-w", "-o", f"-k {folder} {listen} -c jit=off")
        try:
            address = {"host": "127.0.0.1", "port": port} if port else {"host": folder}
            with psycopg.connect(**address, user="test", dbname="postgres", autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
