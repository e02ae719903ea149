"""What a `source` argument stands for: a name, a file or a query, and its columns."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from duckmine.database.text import identifier, literal, name_parts, qualified
from duckmine.errors import Error, remedy

FRAME_PREFIX = "__dm_frame_"
# Each may refuse a source that is a query. The server adds one, since such text can be put together inside SQL.
QUERY_SCREENS: list[Callable[[str], None]] = []

_QUERY = re.compile(
    r"""\s*( \( | -- | /\* | (select|from|with|values|table|pivot|unpivot|describe|summarize)[\s("'*] )""",
    re.I | re.X,
)
_CSV = re.compile(r".*\.(csv|tsv|txt)(\.gz|\.zst)?", re.I | re.S)
_PARQUET = re.compile(r".*\.parquet", re.I | re.S)


def is_csv(source: str) -> bool:
    return is_file(source) and bool(_CSV.fullmatch(source))


def is_file(source: str) -> bool:
    named_like_one = _CSV.fullmatch(source) or _PARQUET.fullmatch(source)
    return bool(named_like_one) and (not _QUERY.match(source) or os.path.isfile(source))


def scan(source: str, *, as_written: bool = False, **csv_options: object) -> str:
    """A table expression that reads `source`. The user's text only ever appears quoted in it.

    `as_written` keeps the cells of a CSV file as text, so that the codes 007 and 7 stay apart.
    """
    if is_csv(source):
        # Types guessed from a sample would round a 2.5 that lies far down a column of whole numbers,
        # and a guessed spelling of dates could swap days and months.
        typing = {"all_varchar": True} if as_written else {"sample_size": -1, "dateformat": "%Y-%m-%d"}
        # Left to guess, DuckDB may take # for a comment mark, ' for a quote, or see no quotes in its sample.
        options = {"header": True, "comment": "", "quote": '"', "escape": '"', **typing, **csv_options}
        return f"read_csv({literal(source)}, {', '.join(f'{k} = {literal(v)}' for k, v in options.items())})"
    if is_file(source):
        return f"read_parquet({literal(source)})"
    if not _QUERY.match(source):
        # query_table drops the schema main, and would then find a namesake earlier on the search path.
        in_main = "main" in map(str.lower, name_parts(source)[:-1])
        return qualified(source) if in_main else f"query_table({literal(source)})"
    for screen in QUERY_SCREENS:
        screen(source)
    return f"query({literal(source)})"


def check_nameable(parameter: str, source: str) -> None:
    if source.startswith(FRAME_PREFIX):
        raise Error(f"{parameter} is a data frame, which other programs cannot name; pass a table name or a query.")


def exported_scan(source: str, dialect: str = "duckdb") -> str:
    """As `scan`, for a query that will run without duckmine, perhaps on another database."""
    check_nameable("source", source)
    if is_file(source):
        if dialect != "duckdb":
            raise Error(f"source is the file {source!r}, which {dialect} cannot read; pass a table name or a query.")
        return scan(source)
    if _QUERY.match(source):
        return scan(source) if dialect == "duckdb" else f"(\n{source.rstrip().rstrip(';')}\n)"
    return qualified(source)


@dataclass(frozen=True)
class Column:
    name: str
    type: str

    @property
    def quoted(self) -> str:
        return identifier(self.name)

    @property
    def is_list(self) -> bool:
        return self.type.endswith("]")


@dataclass(frozen=True)
class Table:
    """A source as the calling query sees it."""

    parameter: str
    scan: str
    columns: Sequence[Column]

    def find(self, name: str) -> Column | None:
        exact = (column for column in self.columns if column.name == name)
        loose = (column for column in self.columns if column.name.strip().lower() == name.strip().lower())
        return next(exact, None) or next(loose, None)

    def column(self, parameter: str, name: str) -> Column:
        """The column that the argument `parameter` names."""
        if found := self.find(name):
            return found
        names = [column.name for column in self.columns]
        raise Error(f"{parameter} is {name!r}, but {self.parameter} has no such column; {remedy(name, names)}")
