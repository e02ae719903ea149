"""What the first lines of a text file show: its delimiter, its header, or that each line is a basket."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice, zip_longest

from duckmine.errors import Error
from duckmine.files.file import File
from duckmine.files.spellings import MISSING
from duckmine.files.text import opened

_DELIMITERS = "\t;,|"
_LINES = 200
_MOST_TITLE_ROWS = 30
_DIGIT = re.compile(r"\d")
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[-\d.,/: ]*")


def folded(name: str) -> str:
    """What is left of a column's name without its letter case and its way of spacing words."""
    return re.sub(r"[\s_]+", " ", name).strip().lower()


class Head:
    """The first rows of a file in UTF-8, after those that the user said to skip."""

    def __init__(self, file: File, path: str) -> None:
        self.file, self.skipped = file, file.skip or 0
        with io.TextIOWrapper(opened(path), "utf-8-sig") as text:
            self.lines = list(islice(text, self.skipped + _LINES))
            self.is_whole = not text.read(1)
        self.delimiter = file.delimiter or max(_DELIMITERS, key=self._evenness)
        if not file.delimiter and not self._evenness(self.delimiter)[0]:
            self.delimiter = ","
        self.rows = self._split(self.delimiter)
        if not any(map(any, self.rows)):
            below = f" below its first {self.skipped:,} rows" if self.skipped else ""
            raise Error(f"{file.path} is empty{below}; name a file with data.")

    def _split(self, delimiter: str) -> list[list[str]]:
        rows: list[list[str]] = []
        try:
            for row in csv.reader(self.lines, delimiter=delimiter, skipinitialspace=delimiter != " "):
                rows.append([cell.strip() for cell in row])
        except csv.Error:  # A very long cell. The rows above it will do, and DuckDB judges the rest.
            return rows[self.skipped :]
        return rows[self.skipped : None if self.is_whole or len(rows) < 3 else -1]

    def _evenness(self, delimiter: str) -> tuple[int, int]:
        """How many rows the delimiter cuts into the same number of cells, and that number."""
        widths = Counter(len(row) for row in self._split(delimiter) if any(row))
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 1))

    def ill_quoted_lines(self, rows: int) -> int:
        """The number of lines in the first `rows`, if their quotes would lead DuckDB to skip more; else 0."""
        try:
            self.lines_of(rows, strict=True)
        except csv.Error:
            return len(self.lines_of(rows))
        return 0

    def lines_of(self, rows: int, strict: bool = False) -> list[str]:
        """The lines of the file's first `rows`, without their ends."""
        reader = csv.reader(self.lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)
        list(islice(reader, rows))
        return [line.rstrip("\n") for line in self.lines[: reader.line_num]]

    def shows_baskets(self) -> bool:
        """Whether the lines can be no table: numbers between spaces, or rows of many lengths."""
        lines = [line.strip() for line in self.lines[self.skipped :]]
        if all(re.fullmatch(r"[\d ]*", line) for line in lines):
            return True
        widths = Counter(len(row) for row in self.rows if any(row))
        return len(widths) > 2 and max(widths.values()) < 0.7 * widths.total()

    def doubt_of_table(self, header: list[str]) -> str | None:
        """Why `header` may only be the first basket. A spreadsheet pads all baskets to one length."""
        if len(header) == 1:
            return "only one column"
        if not all(header[1:]):
            return "columns with no name"
        counts = Counter(cell for row in self.rows for cell in set(row) if cell)
        repeated = [name for name in header if counts[name] > 1]
        return f"{repeated[0]!r} both in its header and as a value" if len(repeated) > 1 else None

    def item_delimiter(self) -> str:
        text = re.sub(r'"[^"]*"', "", "".join(self.lines[self.skipped :]))
        commonest = max(_DELIMITERS, key=text.count)
        return self.file.delimiter or (commonest if commonest in text else " ")

    def header(self, expected: Collection[str]) -> tuple[int, list[str]]:
        """The number of rows up to the end of the header, and its names. `expected` are folded names."""
        filled = [number for number, row in enumerate(self.rows) if any(row)]
        place = filled[0] if self.file.skip is not None else self._header_place(filled, expected)
        names = self.rows[place]
        if above := [number for number in filled if number < place]:
            first = self.lines[above[0]].strip()[:60]
            self.file.note(f"Took row {place + 1} for the header, and left out what is above it, from {first!r} on.")
        # A separator at the end of each line makes no column.
        width = max(_reach(row[: len(names)]) for row in self.rows[place:])
        return self.skipped + place + 1, names[:width]

    def refuse_units(self, skip: int) -> None:
        """The row under the header is no data if it has no digit, has a word above digits, and repeats nowhere."""
        rows = [row for row in self.rows[skip - self.skipped :] if any(row)]
        if len(rows) < 3 or _DIGIT.search("".join(rows[0])):
            return
        words = [(top, set(below)) for top, *below in zip_longest(*rows, fillvalue="") if top and top not in MISSING]
        if any(_all_have_digits(below) for _, below in words) and not any(top in below for top, below in words):
            fault = f"seems to have a row of units under its header, {self.delimiter.join(rows[0])[:60]!r}"
            raise Error(f"{self.file.path} {fault}; remove it, or move it down if it is data.")

    def _header_place(self, filled: list[int], expected: Collection[str]) -> int:
        def known(number: int) -> int:
            return len({folded(cell) for cell in self.rows[number]}.intersection(expected))

        body = [self.rows[number] for number in filled[len(filled) // 2 :]]
        width = Counter(map(_reach, body)).most_common(1)[0][0]
        top = filled[:_MOST_TITLE_ROWS]
        full = [number for number in top if not _is_title(self.rows[number], width)] or top[:1]
        # The names that the call asks for tell a header from a title of its width, but one may be a value by chance.
        after_gap = [number for number in full[1:] if number - 1 not in filled]
        place = max(sorted({top[0], full[0], *after_gap, *(number for number in top if known(number) > 1)}), key=known)
        if known(place) > 1 or (known(place) and (place in full or _reach(self.rows[place]) > 1)):
            return place
        place, names = full[0], list(filter(None, self.rows[full[0]]))
        values = [name for name in names if _NUMBER_OR_DATE.fullmatch(name)]
        is_numbered = names == [str(number) for number in range(len(names))]
        if values and not is_numbered and (values == names or place != top[0]):
            raise Error(
                f"{self.file.path} seems to have no header: row {place + 1} holds {values[0]!r}. Add a row of names, "
                f"check {self.file.option('delimiter')}, or, if that is the header, {self.file.setting('skip', place)}."
            )
        return place


def _all_have_digits(cells: set[str]) -> bool:
    present = cells - {"", *MISSING}
    return bool(present) and all(map(_DIGIT.search, present))


def _reach(row: list[str]) -> int:
    """The row's length without the empty cells at its end."""
    return next((len(row) - number for number, cell in enumerate(reversed(row)) if cell), 0)


def _is_title(row: list[str], width: int) -> bool:
    # A data frame's index is saved as a column with no name.
    names = sum(map(bool, row)) + (not row[0] and width > 1 and all(row[1:width]))
    return len(row) < width or 2 * names <= width
