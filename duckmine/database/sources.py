"""What a `source` argument stands for: a name, a file or a query, and its columns."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from duckmine.database.text import identifier, literal, name_parts, qualified, render, spark_identifier
from duckmine.errors import Error, remedy

FRAME_PREFIX = "__dm_frame_"
# Each may refuse a source that is a query. The server adds one, since such text can be put together inside SQL.
QUERY_SCREENS: list[Callable[[str], None]] = []

_QUERY = re.compile(
    r"""\s*( \( | -- | /\* | (select|from|with|values|table|pivot|unpivot|describe|summarize)[\s("'*] )""",
    re.I | re.X,
)
_SPARK_PART = r"(?:(?:`[^`]*`)+|\w+)"
_FORMATS = {
    "csv": r"(csv|tsv|txt)(\.gz|\.zst)?",
    "parquet": "parquet",
    "json": r"(jsonl|ndjson|json)(\.gz|\.zst)?",
    "workbook": "xlsx|xlsm|xls|ods",
}
_FILE = re.compile(rf".*\.(?:{'|'.join(f'(?P<{name}>{ending})' for name, ending in _FORMATS.items())})", re.I | re.S)
_ELSEWHERE = "give the file to duckmine in Python or the shell"
_WAYS_IN_SQL = {
    "json": "pass a query such as FROM read_json(...)",
    "workbook": "save the sheet as CSV",
}


def file_format(source: str) -> str | None:
    """The format that a source's name ends in, if it is that of a file."""
    named_like_one = _FILE.fullmatch(source)
    return named_like_one.lastgroup if named_like_one and (not _QUERY.match(source) or os.path.isfile(source)) else None


def is_csv(source: str) -> bool:
    return file_format(source) == "csv"


def is_file(source: str) -> bool:
    return file_format(source) is not None


def is_query(source: str) -> bool:
    return bool(_QUERY.match(source)) and not is_file(source)


def tidied(cell: str) -> str:
    """SQL for a file's text without what nobody sees: spaces around it, and how accents and line breaks are coded."""
    # Looking first halves the cost, since `replace` copies every cell.
    one_break = f"CASE WHEN contains({cell}, chr(13)) THEN replace({cell}, chr(13) || chr(10), chr(10)) ELSE {cell} END"
    return f"nfc_normalize(trim({one_break}))"


def _text(cell: str) -> str:
    return f"nullif({tidied(f'CAST({cell} AS VARCHAR)')}, '')"


def _csv_scan(path: str, as_written: bool) -> str:
    # Left to guess, DuckDB may take # for a comment mark, ' for a quote, or see no quotes in its sample.
    file = f"""{literal(path)}, header = true, comment = '', quote = '"', escape = '"'"""
    if as_written:
        return f"(SELECT {_text('COLUMNS(*)')} FROM read_csv({file}, all_varchar = true))"
    doubt = f"{path} has dates such as 01/02/24, whose order is in doubt; spell them as 2024-02-01, or {_ELSEWHERE}."
    misread = (
        "In %s, '%s' holds the code '%s', which SQL would take for a number; "
        f"pass a query such as FROM read_csv(..., types = {{name: 'VARCHAR'}}), or {_ELSEWHERE}."
    )
    texts = {"path": literal(path), "doubt": literal(doubt), "misread": literal(misread)}
    return render("csv_scan", file=file, text=_text("COLUMNS(__dm_csv.*)"), **texts)


def scan(source: str, *, as_written: bool = False) -> str:
    """A table expression that reads `source`. The user's text only ever appears quoted in it.

    `as_written` keeps the cells of a CSV file as text, so that the codes 007 and 7 stay apart. Only DuckDB opens a
    file here, so its limits on access hold.
    """
    kind = file_format(source)
    if kind == "csv":
        return _csv_scan(source, as_written)
    if kind == "parquet":
        return f"read_parquet({literal(source)})"
    if kind:
        raise Error(f"In SQL, a file must be CSV or Parquet, unlike {source!r}; {_WAYS_IN_SQL[kind]}, or {_ELSEWHERE}.")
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
    if dialect == "spark":
        parts = name_parts(source)
        if re.fullmatch(rf"{_SPARK_PART}(\.{_SPARK_PART})*", source):
            parts = [re.sub("`(`?)", r"\1", part.removeprefix("`")) for part in re.findall(_SPARK_PART, source)]
        return ".".join(map(spark_identifier, parts))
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
    repeatable: bool = False
    """A second scan is cheap and gives the same rows. A name may be that of a view or a stream, so it is not."""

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
