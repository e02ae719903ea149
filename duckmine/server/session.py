"""One client's cursor, settings and transaction, and the running of statements on them."""

import re
from collections.abc import Sequence
from typing import Any

from duckmine.calling.registration import free_leftovers
from duckmine.database.text import identifier, literal
from duckmine.server import catalog, engine, limits
from duckmine.server.database import Database
from duckmine.server.failures import Failure
from duckmine.server.portal import Portal
from duckmine.server.prepared import PreparedStatements
from duckmine.server.settings import Settings
from duckmine.server.statements import ENDS_TRANSACTION, Statement
from duckmine.server.transaction import Transaction

# Arrow loses something of these, or has no form for them.
_SENT_AS_TEXT = re.compile(r"(TIME WITH TIME ZONE|BIT|UHUGEINT|BIGNUM|VARIANT|GEOMETRY)(\[\d*\])*")


class Session:
    def __init__(self, database: Database, user: str) -> None:
        self.database = database
        self.cursor = database.con.cursor()
        self.settings = Settings(user, database.time_zone, self._apply)
        self.transaction = Transaction(self.cursor)
        self.portals: dict[str, Portal] = {}
        self.prepared = PreparedStatements()
        self._streaming: Portal | None = None
        self.formatter = database.formatter.cursor()

    def shown_settings(self) -> dict[str, str]:
        values, read_only = self.settings.values, self.transaction.read_only
        if read_only is None:
            read_only = values["default_transaction_read_only"] == "on"
        return values | {
            "transaction_isolation": self.transaction.isolation or values["default_transaction_isolation"],
            "transaction_read_only": "on" if read_only else "off",
        }

    def check_not_failed(self, statement: Statement) -> None:
        if self.transaction.failed and statement.verb not in ENDS_TRANSACTION:
            raise Failure("25P02", "The transaction has failed, and statements are ignored until ROLLBACK.")

    def describe(self, statement: Statement, values: Sequence[Any] = ()) -> engine.Signature:
        self.check_not_failed(statement)
        self.free_cursor()
        return engine.describe(self.cursor, self._for_duckdb(statement), values)

    def start(self, portal: Portal, statement: Statement) -> None:
        """Run the statement as far as its columns, or to its end if it writes."""
        self.free_cursor()
        text, settings = self._for_duckdb(statement), self.shown_settings()
        if statement.writes and settings["transaction_read_only"] == "on":
            raise Failure("25006", f"{statement.action.upper()} cannot run in a read-only transaction.")
        self.transaction.before(statement.writes, settings["transaction_isolation"])
        stream = engine.Stream(self.cursor, text, portal.values)
        if not statement.writes and any(_SENT_AS_TEXT.fullmatch(str(kind)) for _, kind in stream.columns or ()):
            stream.close()
            stream = engine.Stream(self.cursor, _with_text_casts(text, stream.columns or []), portal.values)
        portal.read_from(stream)
        self._streaming = portal
        if portal.columns is None:
            counts = [batch.column(0)[0].as_py() for batch in portal.take(0)]
            portal.changed_rows = int(counts[0] or 0) if counts else 0

    def add_portal(self, name: str, portal: Portal) -> None:
        if name and name in self.portals:
            raise Failure("42P03", f"The portal {name!r} exists; close it first.")
        if len(self.portals) >= limits.OPEN_OBJECTS:
            raise Failure("54000", f"A client may have {limits.OPEN_OBJECTS:,} portals; close some.")
        self.close_portal(name)
        self.portals[name] = portal

    def portal(self, name: str) -> Portal:
        if name not in self.portals:
            raise Failure("34000", f"There is no portal or cursor {name!r}.")
        return self.portals[name]

    def close_portal(self, name: str) -> None:
        if (portal := self.portals.pop(name, None)) and portal is self._streaming:
            if portal.statement and portal.statement.writes:
                self.free_cursor()  # Stopping a write with RETURNING would undo it.
            portal.stop()
            self._streaming = None

    def free_cursor(self) -> None:
        if portal := self._streaming:
            self._streaming = None
            portal.set_aside(limits.SET_ASIDE_BYTES - sum(each.unsent_bytes for each in self.portals.values()))

    def end_transaction(self, commit: bool) -> None:
        for name, portal in list(self.portals.items()):
            if not portal.held:
                self.close_portal(name)
        restored = self.settings.take_restorations(commit and not self.transaction.failed)
        if self.transaction.is_begun:
            self.free_cursor()
        self.transaction.end(commit)
        self.settings.restore(restored)

    def fail(self) -> None:
        """After an error, in the way that PostgreSQL leaves a transaction."""
        self.close_portal("")
        if self.transaction.explicit:
            self.transaction.failed = True
        else:
            self.end_transaction(commit=False)
            free_leftovers(self.cursor, "duckmine")

    def renew_cursor(self) -> None:
        """Drops the temporary tables, which belong to the cursor."""
        for name in list(self.portals):
            self.close_portal(name)
        self.end_transaction(commit=True)
        old, self.cursor = self.cursor, self.database.con.cursor()
        self.transaction = Transaction(self.cursor)
        old.close()
        for name in ("timezone", "search_path"):
            self._apply(name, self.settings.values[name])

    def close(self) -> None:
        if self._streaming:
            self._streaming.stop()
        free_leftovers(self.cursor, "duckmine")
        self.cursor.close()
        self.formatter.close()

    def _for_duckdb(self, statement: Statement) -> str:
        if statement.verb == "show":
            name = "_".join(statement.words[1:]).removesuffix("_level").replace("time_zone", "timezone")
            if (value := self.shown_settings().get(name)) is not None:
                return f"SELECT {literal(value)} AS {identifier(name)}"
        self.database.screen(statement)
        if not catalog.is_asked_about(statement):
            return statement.text
        text = catalog.translated(statement.text, tuple(self.shown_settings().items()))
        self.database.screen_text(text)  # Translation decodes escapes, which could spell a forbidden name.
        return text

    def _apply(self, name: str, value: str) -> None:
        if name == "timezone":
            self.free_cursor()
            # PostgreSQL counts the offset in GMT-02:00 westward, as JDBC expects, and DuckDB eastward.
            offset = re.fullmatch(r"(?:GMT|UTC)([-+])([0-9:]+)", value, re.I)
            zone = f"GMT{'-' if offset[1] == '+' else '+'}{offset[2]}" if offset else value
            for cursor in (self.cursor, self.formatter):
                cursor.execute(f"SET SESSION TimeZone = {literal(zone)}").complete()
        elif name == "search_path":
            self.free_cursor()
            # PostgreSQL passes over a schema that does not exist, such as public here.
            schemas = self.cursor.execute(
                "SELECT lower(schema_name) FROM duckdb_schemas() WHERE database_name = current_database()"
            ).fetchall()
            wanted = (part.strip().strip('"').lower() for part in value.split(","))
            path = ",".join(identifier(schema) for schema in wanted if (schema,) in schemas) or "main"
            self.cursor.execute(f"SET SESSION search_path = {literal(path)}").complete()


def _with_text_casts(query: str, columns: engine.Columns) -> str:
    select = []
    for place, (name, kind) in enumerate(columns, 1):
        as_text = f"CAST(#{place} AS VARCHAR{'[]' * str(kind).count('[')})"
        select.append(f"{as_text if _SENT_AS_TEXT.fullmatch(str(kind)) else f'#{place}'} AS {identifier(name)}")
    return f"SELECT {', '.join(select)} FROM ({query})"
