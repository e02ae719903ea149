"""The served database, locked so that clients reach its tables and duckmine's functions, and nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from duckdb import DuckDBPyConnection

from duckmine.calling.registration import connect
from duckmine.database import sources
from duckmine.database.text import literal
from duckmine.server import catalog, screening, statements


class Database:
    def __init__(self, con: DuckDBPyConnection, formatter: DuckDBPyConnection) -> None:
        self.con = con
        self.formatter = formatter
        """An empty database that turns values into bytes while a client's own cursor is busy streaming them."""
        [(self.name, self.time_zone)] = con.execute("SELECT current_database(), current_setting('TimeZone')").fetchall()
        self._forbidden = screening.forbidden_functions(con)

    def screen(self, statement: statements.Statement) -> None:
        screening.screen(statement, self._forbidden)

    def screen_text(self, text: str) -> None:
        for statement in statements.split(text):
            self.screen(statement)


@contextmanager
def opened(path: str, writable: bool) -> Iterator[Database]:
    config = {"python_enable_replacements": False, "autoinstall_known_extensions": False}
    # After an internal error DuckDB refuses all further queries. That protects a file which is being written, but
    # elsewhere it would only let one client's query stop everyone's.
    hardy = config | {"disable_database_invalidation": True}
    with (
        TemporaryDirectory(prefix="duckmine-") as folder,
        connect(path, read_only=not writable, config=config if writable else hardy) as con,
        duckdb.connect(config=dict(hardy)) as formatter,
    ):
        catalog.install(con)
        # Only a file can be attached read-only, and then DuckDB itself keeps the functions from being replaced.
        file = literal(str(Path(folder) / "functions.duckdb"))
        con.execute(f"""
            ATTACH {file} AS __duckmine_copy (READ_WRITE, STORAGE_VERSION 'latest');
            COPY FROM DATABASE duckmine TO __duckmine_copy;
            DETACH __duckmine_copy;
            DETACH duckmine;
            ATTACH {file} AS duckmine (READ_ONLY);
            SET autoload_known_extensions = false;
            SET allowed_configs = ['TimeZone'];
            SET enable_external_access = false;
            SET lock_configuration = true
        """).complete()
        database = Database(con, formatter)
        sources.QUERY_SCREENS.append(database.screen_text)
        try:
            yield database
        finally:
            sources.QUERY_SCREENS.remove(database.screen_text)
