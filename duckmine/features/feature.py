"""One number derived from one column, and how to speak of it in the column's own terms."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from duckmine.errors import listing

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905


@dataclass(frozen=True)
class Feature:
    """Its value is NaN where the column is NULL or not finite, or holds a category not seen in training.

    | kind | value |
    |---|---|
    | number | the column |
    | element | element number `detail`, from 0, of a list of `length` numbers |
    | keyword | how often the word `detail` occurs |
    | date, moment | whole seconds since 1970, in UTC; a date has no time of day |
    | time, hour | whole seconds or hours since midnight |
    | text, code, flag, month, weekday | the place of the value among `categories` |
    """

    column: str
    kind: str
    categories: Sequence[Any] = ()
    detail: Any = None
    length: int = 0

    @property
    def is_category(self) -> bool:
        return len(self.categories) > 0

    @property
    def name(self) -> str:
        match self.kind:
            case "element":
                return f"{self.column}[{self.detail + 1}]"
            case "keyword":
                return f"count of {self.detail!r} in {self.column}"
            case "month" | "weekday" | "hour":
                return f"{self.kind}({self.column})"
        return self.column

    def show(self, value: float, digits: int = 15) -> str:
        """A value of this feature in the column's own units."""
        if math.isnan(value):
            return "unknown"
        if self.is_category:
            category = self.categories[int(value)]
            return repr(category) if self.kind == "text" else plain(category)
        if self.kind in ("date", "moment", "time") and -6.2e10 < value < 2.5e11:
            moment = datetime(1970, 1, 1) + timedelta(seconds=math.floor(value))
            return str({"date": moment.date(), "moment": moment, "time": moment.time()}[self.kind])
        return plain(value, digits)

    def phrase_range(self, above: float, up_to: float) -> str:
        """The condition `above < value <= up_to`; either bound may be infinite."""
        if math.isinf(above) and math.isinf(up_to):
            return f"{self.name} is known"
        if math.isinf(up_to):
            return f"{self.name} > {self.show(above)}"
        return f"{'' if math.isinf(above) else self.show(above) + ' < '}{self.name} <= {self.show(up_to)}"

    def phrase_among(self, codes: Iterable[int], negated: bool = False) -> str:
        """The condition that the value is one of some categories, or none of them."""
        codes = sorted(codes)
        if len(codes) > 1:
            return f"{self.name} {'not in' if negated else 'in'} ({listing(map(self.show, codes), 20)})"
        if self.kind == "flag":
            return self.name if codes[0] != negated else f"not {self.name}"
        return f"{self.name} {'<>' if negated else '='} {self.show(codes[0])}"


def plain(value: Any, digits: int = 15) -> str:
    """A value as a person would write it: no exponent or `.0` on an everyday number."""
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e16 else f"{value:.{digits}g}"
    return str(value)
