"""What a `source` argument stands for: a name, a file or a query, and its columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from duckmine.database.text import identifier, literal
from duckmine.errors import Error, remedy

_QUERY = re.compile(
    r"""\s*( \( | -- | /\* | (select|from|with|values|table|pivot|unpivot|describe|summarize)[\s("'*] )""",
    re.I | re.X,
)
_CSV = re.compile(r".*\.(csv|tsv|txt)(\.gz|\.zst)?", re.I | re.S)
_PARQUET = re.compile(r".*\.parquet", re.I | re.S)


def is_csv(source: str) -> bool:
    return bool(_CSV.fullmatch(source)) and not _QUERY.match(source)


def is_file(source: str) -> bool:
    return bool(_CSV.fullmatch(source) or _PARQUET.fullmatch(source)) and not _QUERY.match(source)


def scan(source: str, *, as_written: bool = False, **csv_options: object) -> str:
    """A table expression that reads `source`. The user's text only ever appears as a string in it.

    `as_written` keeps the cells of a CSV file as text, so that the codes 007 and 7 stay apart.
    """
    if _QUERY.match(source):
        return f"query({literal(source)})"
    if is_csv(source):
        # Types guessed from a sample would round a 2.5 that lies far down a column of whole numbers.
        typing = {"all_varchar": True} if as_written else {"sample_size": -1}
        options = {"header": True, **typing, **csv_options}
        return f"read_csv({literal(source)}, {', '.join(f'{k} = {literal(v)}' for k, v in options.items())})"
    if is_file(source):
        return f"read_parquet({literal(source)})"
    return f"query_table({literal(source)})"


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
