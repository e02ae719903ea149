"""A file to read, and what its user has said of it."""

import logging
import os
import re
from dataclasses import dataclass

from duckmine.database.sources import is_file
from duckmine.errors import Error

CHOICES = {"decimal": (".", ","), "dates": ("day", "month"), "layout": ("table", "baskets")}


@dataclass(frozen=True)
class File:
    """A source that `read` describes. Each call that is given it reads the file anew."""

    path: str
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    dates: str | None = None
    skip: int | None = None
    sheet: str | None = None
    layout: str | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise self.refusal(name, f"it must be {' or '.join(map(repr, choices))}")
        for name in ("encoding", "sheet"):
            if not isinstance(getattr(self, name), str | None):
                raise self.refusal(name, "it must be a name, as text")
        if self.skip is not None and (type(self.skip) is not int or self.skip < 0):
            raise self.refusal("skip", "it must be a whole number of at least 0")
        mark = self.delimiter
        if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n'):
            raise self.refusal("delimiter", "it must be one character, such as ';'")

    def option(self, name: str) -> str:
        return name

    def setting(self, name: str, *values: object) -> str:
        """What the user must do to give an option one of these values."""
        return f"pass duckmine.read(path, {name}={' or '.join(map(repr, values))})"

    def refusal(self, name: str, reason: str) -> Error:
        return Error(f"{self.option(name)} is {getattr(self, name)!r}, but {reason}.")

    def note(self, sentence: str) -> None:
        logging.getLogger("duckmine").warning("%s: %s", self.path, sentence)


def is_named_for_baskets(path: str) -> bool:
    return bool(re.search(r"\.(dat|basket)(\.gz|\.zst)?$", path, re.I))


def is_path(source: str) -> bool:
    """Whether a source is a file. `main.basket` is as likely a table, so such a file must exist."""
    return is_file(source) or (is_named_for_baskets(source) and os.path.isfile(source))


def read(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    skip: int | None = None,
    sheet: str | None = None,
    layout: str | None = None,
) -> File:
    """A file as a source, with what the file itself does not settle. A plain path is read in the same way.

    encoding: Such as 'cp1251'. UTF-8, UTF-16 and Windows-1252 are recognised.
    delimiter: What separates the cells. Commas, semicolons, tabs and bars are recognised.
    decimal: The decimal mark, '.' or ','.
    dates: Which comes first in a date such as 01/02/2024, 'day' or 'month'.
    skip: The number of rows above the header.
    sheet: The name of a workbook's sheet.
    layout: 'baskets' for one basket a line and no header, or 'table'.
    """
    if not isinstance(path, str | os.PathLike):
        raise Error(f"path is of type {type(path).__name__}, but it must be the name of a file.")
    return File(os.fspath(path), encoding, delimiter, decimal, dates, skip, sheet, layout)
