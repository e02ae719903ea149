"""The ways in which a cell may spell a number, a flag, a date or a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from duckmine.database.text import literal

MISSING = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", r"\N", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?")
"""What stands for no value among numbers, flags or dates. Among text it is text."""


@dataclass(frozen=True)
class Spelling:
    kind: str
    pattern: str
    """For Python and DuckDB alike."""
    sql: str
    """The value of the cell `$`, if that fits the pattern."""
    option: str = ""
    """The value of `decimal` or `dates` that chooses this spelling over its rival."""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.ASCII)

    def value(self, cell: str) -> str:
        return self.sql.replace("$", cell)

    def fits(self, cell: str) -> str:
        matches = f"regexp_full_match({cell}, {literal(self.pattern)})"
        return f"({matches} AND {self.value(cell)} IS NOT NULL)" if self.kind in ("dates", "times") else matches


# Digits with a leading zero, more of them than a BIGINT holds, the likes of 12E3 and +4930123456 are codes.
_DIGITS = r"(?:0|[1-9]\d{0,17})"
_MINUS = "\u2212"
_SIGNED = r"\+(?:0|[1-9]\d{0,5})"
_SPACES = " '\u00a0\u202f\u2019"


def _fraction(mark: str, thousands: str) -> Spelling:
    point = re.escape(mark)
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:{point}\d+)?|" if thousands else ""
    plain = rf"{_DIGITS}[eE][-+]\d+|(?:(?:0|[1-9]\d*){point}\d*|{point}\d+)(?:[eE][-+]?\d+)?"
    pattern = rf"[-{_MINUS}]?{_DIGITS}|{_SIGNED}|[-+{_MINUS}]?(?:{grouped}{plain}|(?i:nan|inf|infinity))"
    respelled = f"translate($, {literal(_MINUS + mark + thousands)}, '-.')"
    quick = "$" if mark == "." else "CASE WHEN NOT contains($, '.') THEN replace($, ',', '.') END"
    return Spelling("numbers", pattern, f"coalesce(TRY_CAST({quick} AS DOUBLE), TRY_CAST({respelled} AS DOUBLE))", mark)


WHOLE = Spelling("numbers", f"-?{_DIGITS}|{_SIGNED}", "TRY_CAST($ AS BIGINT)")
PADDED = Spelling("numbers", r"[-+]?\d{1,18}", "TRY_CAST($ AS BIGINT)")
"""For a column that is known to hold no codes."""
FLAG = Spelling("flags", "(?i:true|false|yes|no|t|f)", "TRY_CAST($ AS BOOLEAN)")
GROUPED_CODE = r"[1-9]\d?\d?(?:[ .]\d{3}){2,}"
"""A whole number in the millions, or a code such as 555 123 456 or 192.168.100.200."""
_POINT = _fraction(".", "," + _SPACES)
_COMMA = _fraction(",", "." + _SPACES)
_COMMA_BESIDE_POINTS = _fraction(",", _SPACES)

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_TIME_OF_DAY = rf"(?:,? {_CLOCK}(?: ?[AaPp][Mm])?)?"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %I:%M%p", " %I:%M:%S%p")
_ISO = rf"\d{{4}}-\d\d?-\d\d?(?:[ T]{_CLOCK})?"
_OFFSET = r" ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)"


def _dates(pattern: str, days: Sequence[str], cell: str, option: str = "") -> Spelling:
    formats = [day + time for time in _TIMES for day in days]
    return Spelling("dates", f"(?:{pattern}){_TIME_OF_DAY}", f"try_strptime({cell}, {literal(formats)})", option)


# With points, a year of two digits needs two for the day and the month: 1.2.10 is a version.
_YEAR_LAST = r"\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
NO_CENTURY = r"^\w+[-/. ]\w+[-/. ]([45]\d|6[0-8])\b"
"""DuckDB puts these years after 2039, but they are as likely years of birth."""
YEAR_FIRST = r"^\d\d[-/.]\d\d[-/.]([0-2]\d|3[01])\b"
"""24-01-31 may be in 2024 as well as in 2031."""
_SLASHED = r"regexp_replace(replace($, ',', ''), '^(\d+)[-.](\d+)[-.]', '\1/\2/')"
_MOMENTS = (
    Spelling("dates", _ISO, "TRY_CAST($ AS TIMESTAMP)"),
    # A time with no offset, among some that have one, is in UTC.
    Spelling(
        "dates",
        f"{_ISO}(?:{_OFFSET})?",
        rf"CASE WHEN regexp_matches($, ':[\d.]+{_OFFSET}') THEN TRY_CAST($ AS TIMESTAMPTZ) "
        "ELSE timezone('UTC', TRY_CAST($ AS TIMESTAMP)) END",
    ),
    _dates(_YEAR_LAST, ["%d/%m/%y", "%d/%m/%Y"], _SLASHED, "day"),
    _dates(_YEAR_LAST, ["%m/%d/%y", "%m/%d/%Y"], _SLASHED, "month"),
    _dates(r"\d{4}[/.]\d\d?[/.]\d\d?", ["%Y/%m/%d"], _SLASHED),
    _dates(
        r"\d\d?[- ][A-Za-z]{3,9}[- ]\d\d(?:\d\d)?|[A-Za-z]{3,9} \d\d?,? \d{4}",
        ["%d %b %y", "%d %b %Y", "%d %B %y", "%d %B %Y", "%b %d %Y", "%B %d %Y"],
        "translate($, '-,', ' ')",
    ),
    _dates(r"\d\d(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\d{4}", ["%d%b%Y"], "$"),
    Spelling("times", _CLOCK, "TRY_CAST($ AS TIME)"),
)


def spellings(decimal: str | None, dates: str | None, has_own_numbers: bool) -> list[Spelling]:
    """Those that the options allow, the narrowest first. A workbook's own numbers always have a decimal point."""
    fractions = [each for each in (_POINT, _COMMA) if decimal in (None, each.option)]
    if has_own_numbers:
        fractions = [_POINT] if decimal == "." else [_POINT, _COMMA_BESIDE_POINTS]
    return [FLAG, WHOLE, *fractions, *(each for each in _MOMENTS if dates is None or each.option in ("", dates))]
