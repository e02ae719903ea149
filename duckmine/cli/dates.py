"""Dates in a CSV file, however they are spelled. DuckDB's reader would pick day or month first in silence."""

from duckdb import DuckDBPyConnection

from duckmine.database.text import identifier, literal
from duckmine.errors import Error

_LOOKS_LIKE_ONE = r"\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}([ T]\d.*)?|[A-Za-z]{3,9} \d\d?,? \d{4}"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_ORDERS = {
    "day": [f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%y", "%Y")],
    "month": [f"%m{mark}%d{mark}{year}" for mark in "/.-" for year in ("%y", "%Y")],
    "plain": ["%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"],
}


def convert_dates(con: DuckDBPyConnection, table: str, columns: list[str], first: str | None) -> None:
    """Give each of these text columns that holds only dates a type of date. `first` is 'day', 'month' or None."""
    for name in columns:
        column = identifier(name)
        filled = f"FROM {table} WHERE {column} IS NOT NULL"
        first_value = con.sql(f"SELECT regexp_full_match({column}, '{_LOOKS_LIKE_ONE}') {filled} LIMIT 1").fetchall()
        if first_value != [(True,)]:
            continue
        zoned = con.sql(
            rf"{filled} AND regexp_matches({column}, ':\d\d(\.\d+)? ?(Z|[-+]\d\d:?\d*)$') LIMIT 1"
        ).fetchall()
        iso = f"TRY_CAST(if({column}[5] = '-', {column}, NULL) AS {'TIMESTAMPTZ' if zoned else 'TIMESTAMP'})"
        readings = [iso] + [
            f"try_strptime({column}, {literal([day + time for day in days for time in _TIMES])})"
            for order, days in _ORDERS.items()
            if order == "plain" or first in (None, order)
        ]
        readings = [sql for sql in readings if not con.sql(f"{filled} AND {sql} IS NULL LIMIT 1").fetchall()]
        if not readings:
            continue
        for (value,) in con.sql(f"SELECT {column} {filled} AND {readings[0]} <> {readings[-1]} LIMIT 1").fetchall():
            raise Error(f"{name!r} holds {value!r}, whose day or month may come first; set --dates to day or month.")
        timed = zoned or con.sql(f"{filled} AND {readings[0]} <> CAST({readings[0]} AS DATE) LIMIT 1").fetchall()
        column_type = "TIMESTAMPTZ" if zoned else "TIMESTAMP" if timed else "DATE"
        con.execute(f"ALTER TABLE {table} ALTER {column} TYPE {column_type} USING {readings[0]}").complete()
