"""A query for the cells of a file in any format, as text under their columns' names."""

import codecs
import csv
import glob
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from duckdb import DuckDBPyConnection, InvalidInputException

from duckmine.database.sources import file_format, tidied
from duckmine.database.text import identifier, literal
from duckmine.errors import Error
from duckmine.files.file import File, is_named_for_baskets
from duckmine.files.layout import Head
from duckmine.files.text import NewPath, as_utf8, opened, with_even_lines

ITEMS = "items"
"""The one column of a file with a basket on each line."""

_BUFFER_BYTES = 8_000_000  # DuckDB's default needs 64 MB a thread.
_SMALL_BYTES = 50_000
_NESTED = ("list", "struct")
_TOTAL = re.compile(
    r'(?:(?:"")?[,;\t|])*"?((?:grand |sub)?totals?|sum|summe|gesamt)(?: \([^)]*\))?:?"?\s*[,;\t|]', re.I
)


@dataclass(frozen=True)
class Cells:
    query: str
    names: Sequence[str]
    nested: Collection[str] = ()
    """The columns that are lists or structs, and not text."""
    delimiter: str | None = None
    """None for a format that spells its numbers in one way."""
    are_baskets: bool = False


def table_or_baskets(
    file: File, expected: Collection[str], may_be_baskets: bool, con: DuckDBPyConnection, new_path: NewPath
) -> Cells:
    """Reads delimited text or a workbook. `expected` are the folded names of columns that the call asks for."""
    is_workbook = file_format(file.path) == "workbook"
    if is_workbook:
        from duckmine.files.workbooks import write_csv

        write_csv(file, path := new_path())
        file = replace(file, delimiter=",")
    else:
        path = as_utf8(file, new_path)
    head = Head(file, path)
    if file.layout == "baskets" or (may_be_baskets and file.layout is None and _holds_baskets(head)):
        delimiter = head.item_delimiter()
        return _baskets(with_even_lines(path, delimiter, new_path).path, head.skipped, delimiter, con)

    skip, header = head.header(expected)
    if may_be_baskets and file.layout is None and (doubt := head.doubt_of_table(header)):
        raise Error(f"{file.path} has {doubt}; say what it holds: {file.setting('layout', 'baskets', 'table')}.")
    head.refuse_units(skip)
    emptied, top = head.ill_quoted_lines(skip), head.lines_of(skip)
    lines = with_even_lines(path, head.delimiter, new_path, emptied, header=top[-1])
    if head.delimiter in top[-1] and lines.headers > top.count(top[-1]):
        raise Error(f"{file.path} repeats its header, {top[-1][:60]!r}, further down; remove the repeats.")
    _refuse_totals(file, lines.tail, head.delimiter)
    names = _distinct(header)
    rows = _read_csv(lines.path, names, emptied or skip, con, delim=head.delimiter, quote='"', escape='"')
    query = _tidy(rows, dict(zip(names, names, strict=True)), {})
    if len(names) == 1:
        query = f"FROM ({query}) WHERE {identifier(names[0])} IS NOT NULL"
    return Cells(query, names, delimiter=None if is_workbook else head.delimiter)


def json_records(file: File, is_text: Callable[[str], bool], con: DuckDBPyConnection, new_path: NewPath) -> Cells:
    with opened(file.path) as stream:
        if stream.read(3) == codecs.BOM_UTF8:  # DuckDB would take an array of records after it for one record.
            file = replace(file, encoding="utf-8-sig")
    path = literal(glob.escape(as_utf8(file, new_path)))
    found = con.sql(
        f"FROM read_json({path}, sample_size = -1, hive_partitioning = false, "
        "map_inference_threshold = -1, field_appearance_threshold = 0)"
    )
    if found.columns == ["json"] and found.types[0] == "JSON":
        raise Error(f"{file.path} holds no records; give it one JSON object on each line.")
    if found.columns == ["json"] and found.types[0].id == "list":
        rows = f"read_json({path}, records = false, columns = {{json: 'VARCHAR[]'}})"
        return Cells(_tidy(rows, {ITEMS: "json"}, {ITEMS: "VARCHAR[]"}), [ITEMS], [ITEMS], are_baskets=True)
    # DuckDB's own types would round a long code and guess at dates. Only lists and structs keep theirs.
    types = {
        key: "VARCHAR[]" if kind.id == "list" and is_text(key) else str(kind) if kind.id in _NESTED else "VARCHAR"
        for key, kind in zip(found.columns, found.types, strict=True)
    }
    spellings: dict[str, str] = {}
    for key in types:
        # DuckDB gives a suffix to a key that differs from another only in its letter case.
        if (twin := spellings.setdefault(key.strip().lower(), key)) != key or _is_renamed(key, types, path, con):
            raise Error(f"{file.path} spells the key {twin.removesuffix('_1')!r} in two ways; keep to one.")
    keys = dict(zip(_distinct(list(types)), types, strict=True))
    nested = {name: types[key] for name, key in keys.items() if types[key] != "VARCHAR"}
    rows = f"read_json({path}, columns = {literal(types)}, records = true, hive_partitioning = false)"
    filled = " OR ".join(f"{identifier(name)} IS NOT NULL" for name in keys)
    return Cells(f"FROM ({_tidy(rows, keys, nested)}) WHERE {filled}", list(keys), nested)


def _is_renamed(key: str, keys: Collection[str], path: str, con: DuckDBPyConnection) -> bool:
    if not key.endswith("_1") or key[:-2].lower() not in map(str.lower, keys):
        return False
    return not con.sql(f"FROM read_json_objects({path}) WHERE {literal(key)} IN json_keys(json) LIMIT 1").fetchall()


def _holds_baskets(head: Head) -> bool:
    if is_named_for_baskets(head.file.path):
        return True
    if shown := head.shows_baskets():
        head.file.note(f"Read each line as a basket; if it is a table, {head.file.setting('layout', 'table')}.")
    return shown


def _baskets(path: str, skip: int, delimiter: str, con: DuckDBPyConnection) -> Cells:
    lines = _read_csv(path, ["line"], skip, con, delim="\x1f", quote="", escape="")
    cells = f"string_split(line, {literal(delimiter)})"
    quoted = literal(rf' *"(?:[^"]|"")*" *|[^\x{{{ord(delimiter):x}}}]+')
    unquoted = """if(trim(cell) LIKE '"%"', replace(trim(cell)[2:-2], '""', '"'), cell)"""
    cells = (
        f"CASE WHEN contains(line, '\"') THEN list_transform(regexp_extract_all(line, {quoted}), "
        f"lambda cell: {unquoted}) ELSE {cells} END"
    )
    items = f"list_filter({_tidied_list(cells)}, lambda item: item <> '')"
    return Cells(f"SELECT {items} AS {ITEMS} FROM {lines} WHERE line <> ''", [ITEMS], [ITEMS], are_baskets=True)


def _read_csv(path: str, names: Sequence[str], skip: int, con: DuckDBPyConnection, **dialect: str) -> str:
    """Nothing is left for DuckDB to guess, so a row that does not fit is an error."""
    options = {"columns": dict.fromkeys(names, "VARCHAR"), "skip": skip, "buffer_size": _BUFFER_BYTES, **dialect}
    options |= {"comment": "", "header": False, "hive_partitioning": False, "strict_mode": True}
    start = f"read_csv({literal(glob.escape(path))}, {', '.join(f'{k} = {literal(v)}' for k, v in options.items())}"
    # Without its sniffer, DuckDB takes any file for 42 rows, and holds it in memory as the small side of a join.
    # The sniffer names no line when it fails, so then the reader is left to say which is wrong.
    if os.path.getsize(path) > _SMALL_BYTES:
        with suppress(InvalidInputException), con.cursor() as outside_transaction:
            outside_transaction.sql(f"FROM {(sniffed := f'{start}, sample_size = 1)')}")
            return sniffed
    return f"{start}, auto_detect = false)"


def _tidy(rows: str, columns: dict[str, str], nested: dict[str, str]) -> str:
    """By name, `columns` gives the column of `rows`, and `nested` its type if not text. An empty cell is NULL."""
    ways: dict[str, Callable[[str], str]] = {"VARCHAR": tidied, "VARCHAR[]": _tidied_list}
    trimmed = (
        f"{ways.get(nested.get(name, 'VARCHAR'), str)(identifier(column))} AS {identifier(name)}"
        for name, column in columns.items()
    )
    filled = (
        identifier(name) if name in nested else f"nullif({identifier(name)}, '') AS {identifier(name)}"
        for name in columns
    )
    return f"SELECT {', '.join(filled)} FROM (SELECT {', '.join(trimmed)} FROM {rows})"


def _tidied_list(cells: str) -> str:
    return f"list_transform({cells}, lambda cell: {tidied('cell')})"


def _distinct(header: Sequence[str]) -> list[str]:
    """Names for the columns as DuckDB gives them, also where the header has none or repeats one."""
    names: dict[str, str] = {}
    for place, written in enumerate(header):
        name = stem = unicodedata.normalize("NFC", written.strip()) or f"column{place}"
        repeats = 0
        while name.lower() in names:
            name = f"{stem}_{(repeats := repeats + 1)}"
        names[name.lower()] = name
    return list(names.values())


def _refuse_totals(file: File, tail: bytes, delimiter: str) -> None:
    lines = list(filter(None, tail.decode(errors="replace").splitlines()))
    while lines and _may_be_footer(lines[-1], delimiter):
        lines.pop()
    labels = [total[1].lower() if (total := _TOTAL.match(line)) else None for line in lines]
    if len(lines) > 2 and labels[-1] and labels[-1] not in labels[:-1]:
        raise Error(f"{file.path} ends in a row of totals, {lines[-1][:60]!r}; remove it, or move it up if it is data.")


def _may_be_footer(line: str, delimiter: str) -> bool:
    filled = [cell for cell in next(csv.reader([line], delimiter=delimiter)) if cell.strip()]
    return len(filled) < 2 and not _TOTAL.match(line)
