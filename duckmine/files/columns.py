"""Giving each column of text the type that every one of its cells has. A sample only says which types to try."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from duckdb import DuckDBPyConnection

from duckmine.database.text import identifier, literal
from duckmine.errors import Error
from duckmine.files.cells import Cells
from duckmine.files.file import File
from duckmine.files.spellings import (
    FLAG,
    GROUPED_CODE,
    MISSING,
    NO_CENTURY,
    PADDED,
    WHOLE,
    YEAR_FIRST,
    Spelling,
    spellings,
)

_SAMPLE_ROWS = 500
_NEARLY_ALL = 0.9
_CODE = re.compile(r"[A-Za-z]*\d[\dA-Za-z]*|\+\d+")


class Use(Enum):
    """What the call does with a column."""

    TEXT = auto()
    """Takes it as written."""
    CATEGORY = auto()
    """Takes its values as labels, which may be whole numbers."""
    CARRIED = auto()
    """At most hands it on, so it stays text if a type is in doubt or would spell it differently."""
    INPUT = auto()
    """Learns from it, in whatever type it has."""
    VALUE = auto()
    """Needs its numbers or dates."""
    MOMENT = auto()
    """Needs its dates."""


_VALUES = (Use.VALUE, Use.MOMENT)


@dataclass
class _Column:
    name: str
    use: Use
    tried: list[Spelling]
    untried: list[Spelling] = field(default_factory=list)
    sampled: str | None = None
    """Its first value in the sample. Without one, `tried` says nothing of the column."""
    may_be_codes: bool = False
    """True if the sample had nothing but the likes of 555 123 456."""
    found: dict[str, Any] = field(default_factory=dict)
    """The answers to `questions`."""

    @property
    def cell(self) -> str:
        return identifier(self.name)

    @property
    def rivals(self) -> list[Spelling]:
        return [each for each in self.tried if each.option]

    def questions(self, has_own_types: bool) -> dict[str, str]:
        """Aggregates over the whole file. Each gives the first cell, in the alphabet, of some sort."""
        present = f"{self.cell} NOT IN {literal(MISSING)}"
        sorts = {}
        if self.may_be_codes:
            sorts["no code"] = f"{present} AND NOT regexp_full_match({self.cell}, {literal(GROUPED_CODE)})"
        for number, spelling in enumerate(self.tried):
            sorts[f"misfit {number}"] = f"CASE WHEN {spelling.fits(self.cell)} THEN false ELSE {present} END"
            value = spelling.value(self.cell)
            if self.use is Use.CARRIED:
                # A date may gain a time of zeros, and a workbook's 2 may become 2.0, and still say the same.
                same = "^@" if spelling.kind == "dates" or (has_own_types and spelling.kind == "numbers") else "="
                sorts[f"respelled {number}"] = f"(CAST({value} AS VARCHAR) {same} {self.cell}) IS NOT TRUE"
            if spelling.kind == "dates":
                timed = f"CASE WHEN contains({self.cell}, ':') THEN {value} <> CAST({value} AS DATE) END"
                sorts[f"timed {number}"] = timed
            if "%y" in spelling.sql:
                sorts["no century"] = f"regexp_matches({self.cell}, {literal(NO_CENTURY)})"
        for kind in ("numbers", "dates"):
            if len(values := [each.value(self.cell) for each in self.rivals if each.kind == kind]) == 2:
                sorts[f"doubtful {kind}"] = " <> ".join(values)
        questions = {name: f"min(CASE WHEN {sort} THEN {self.cell} END)" for name, sort in sorts.items()}
        for day_first in (each.value(self.cell) for each in self.tried if each.option == "day"):
            # Where the supposed years vary more than the days, the two have probably changed places.
            could_be = f"bool_and(regexp_matches({self.cell}, {literal(YEAR_FIRST)})) FILTER ({present})"
            is_likely = f"var_pop(year({day_first})) > var_pop(day({day_first}))"
            questions["year first"] = f"CASE WHEN {could_be} AND {is_likely} THEN min({self.cell}) END"
        if self.sampled is None:
            questions["any"] = f"any_value(CASE WHEN {present} THEN {self.cell} END)"
        return questions

    def fitting(self) -> list[Spelling]:
        fits = [each for each in self.tried if self.first("misfit", each) is None]
        return fits if self.found["any"] is not None else []

    def first(self, sort: str, spelling: Spelling) -> str | None:
        return self.found.get(f"{sort} {self.tried.index(spelling)}")

    def looks_like_codes(self) -> bool:
        return self.may_be_codes and self.found["no code"] is None

    def doubtful(self) -> str | None:
        """A cell that two spellings read differently, both of which fit the whole column."""
        fits = self.fitting()
        return self.found.get(f"doubtful {fits[0].kind}") if len(fits) > 1 and fits[0].option else None


def typed(file: File, cells: Cells, uses: Mapping[str, Use], con: DuckDBPyConnection) -> dict[str, str]:
    """SQL for the value of each column that is not text."""
    names = [name for name in cells.names if uses[name] is not Use.TEXT and name not in cells.nested]
    if not names:
        return {}
    allowed = spellings(file.decimal, file.dates, has_own_numbers=cells.delimiter is None)
    sample = con.sql(f"SELECT {', '.join(map(identifier, names))} FROM ({cells.query}) LIMIT {_SAMPLE_ROWS}").fetchall()
    columns = [
        _candidate(name, uses[name], [row[place] for row in sample], allowed) for place, name in enumerate(names)
    ]
    columns = [column for column in columns if column.tried]
    _survey(columns, cells, con)
    again = [column for column in columns if column.untried and column.found["any"] and not column.fitting()]
    for column in again:
        column.tried = column.untried
    _survey(again, cells, con)

    settled = [column.fitting() for column in columns if not column.looks_like_codes()]
    marks = {fits[0].option for fits in settled if len(fits) == 1 and fits[0].kind == "numbers"} - {""}
    values = {}
    for column in columns:
        if spelling := _choose(file, column, marks, cells.delimiter):
            if column.use is Use.MOMENT and spelling.kind != "dates":
                raise Error(
                    f"In {file.path}, {column.name!r} holds {column.found['any']!r}, but the model needs dates; "
                    "format the column as dates, and save the file again."
                )
            if column.first("respelled", spelling):
                continue
            value = spelling.value(column.cell)
            is_day = spelling.kind == "dates" and not column.first("timed", spelling)
            values[column.name] = f"CAST({value} AS DATE)" if is_day and "TIMESTAMPTZ" not in value else value
        elif not column.fitting() and column.found["any"]:
            _report_misfit(file, column, cells, con)
    return values


def _candidate(name: str, use: Use, sample: Sequence[str | None], allowed: list[Spelling]) -> _Column:
    present = [cell for cell in sample if cell is not None and cell not in MISSING]
    if use is Use.CATEGORY:
        allowed = [FLAG, WHOLE]
    elif use in _VALUES:
        allowed = [PADDED if each is WHOLE else each for each in allowed]
    misfits = dict.fromkeys(allowed, 0)
    most = (1 - _NEARLY_ALL) * len(present)
    for spelling in misfits:
        for cell in present:
            misfits[spelling] += not spelling.regex.fullmatch(cell)
            if misfits[spelling] > most:
                break
    likely = [spelling for spelling, count in misfits.items() if count <= most]
    if not likely and use in _VALUES:  # Left as text, it would be cast, and DuckDB takes 01/02/24 for the year 1.
        likely = allowed
    # A spelling with no rival, such as whole numbers, nearly always holds to the end, and spares trying the others.
    if present and likely and not misfits[likely[0]] and not likely[0].option:
        return _Column(name, use, likely[:1], likely[1:], sampled=present[0])
    tried = [each for each in likely if not misfits[each]] or likely
    may_be_codes = all(re.fullmatch(GROUPED_CODE, cell) for cell in present)
    return _Column(name, use, tried, sampled=next(iter(present), None), may_be_codes=may_be_codes)


def _survey(columns: Sequence[_Column], cells: Cells, con: DuckDBPyConnection) -> None:
    """Answers all the columns' questions in one pass."""
    if columns:
        questions = [column.questions(has_own_types=cells.delimiter is None) for column in columns]
        aggregates = ", ".join(sql for each in questions for sql in each.values())
        answers = iter(con.sql(f"SELECT {aggregates} FROM ({cells.query})").fetchall()[0])
        for column, asked in zip(columns, questions, strict=True):
            column.found = {"any": column.sampled} | {name: next(answers) for name in asked}


def _choose(file: File, column: _Column, marks: set[str], delimiter: str | None) -> Spelling | None:
    """`marks` are the decimal marks of the columns that leave no doubt."""
    fits = column.fitting()
    if fits and fits[0].kind == "dates" and (cell := column.found.get("no century")):
        doubt = "whose century is in doubt; save the years with four digits"
    elif fits and file.dates is None and (cell := column.found.get("year first")):
        if_last = file.setting("dates", *(each.option for each in fits))
        doubt = f"whose year may come first; save the years with four digits, or, if it comes last, {if_last}"
    elif fits and column.use is Use.INPUT and column.looks_like_codes() and file.decimal is None:
        cell, if_number = column.found["any"], file.setting("decimal", *(each.option for each in fits))
        doubt = f"which may be a code or a number; list the column in ignore or categorical, or for numbers {if_number}"
    elif (cell := column.doubtful()) is None:
        return fits[0] if fits else None
    elif fits[0].kind == "dates":
        doubt = f"whose day or month may come first; {file.setting('dates', 'day', 'month')}"
    else:
        if delimiter is None:  # A point in the workbook's own numbers says nothing of a comma in its text.
            marks = {file.decimal} if file.decimal else marks - {"."}
        elif delimiter == "," and "," not in cell and not marks:
            marks = {"."}
        if len(marks) == 1:
            return next(each for each in fits if each.option in marks)
        doubt = f"whose mark may set off decimals or thousands; {file.setting('decimal', '.', ',')} for the decimal one"
    if column.use is Use.CARRIED:
        return None
    raise Error(f"In {file.path}, {column.name!r} holds {cell!r}, {doubt}.")


def _report_misfit(file: File, column: _Column, cells: Cells, con: DuckDBPyConnection) -> None:
    """For a column that starts as numbers or dates, but has a cell that is none."""
    if column.use in (Use.CATEGORY, Use.CARRIED):
        return
    counts = ", ".join(f"count_if({each.fits(column.cell)})" for each in column.tried)
    fitting = con.sql(f"SELECT {counts} FROM ({cells.query})").fetchall()[0]
    best = fitting.index(max(fitting))
    cell, kind = column.found[f"misfit {best}"], column.tried[best].kind
    if not fitting[best] or (column.use is Use.INPUT and column.sampled is None):
        return
    fact = f"{column.name!r} holds {cell[:60]!r} among {kind}"
    if column.use is Use.INPUT and kind == "numbers" and _CODE.fullmatch(cell):
        file.note(f"{fact}, so it is read as text.")
        return
    remedy = "correct or empty that cell" + ", or list the column in categorical or ignore" * (column.use is Use.INPUT)
    if (option := {"numbers": "decimal", "dates": "dates"}.get(kind)) and getattr(file, option):
        remedy = f"check {file.option(option)}, or {remedy}"
    raise Error(f"In {file.path}, {fact}; {remedy}.")
