"""The kinds of parameter: how each is checked, and how it is read from the shell."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, NoReturn

from duckmine.errors import Error, remedy


class Kind:
    """Any value. Subclasses narrow it."""

    expected = "a value"

    def __init__(self, help: str) -> None:
        self.help = help

    def check(self, name: str, value: Any) -> Any:
        """The value in its plain Python form, or an Error."""
        return value

    def from_text(self, text: str) -> Any:
        """What a shell argument stands for. Text that stands for nothing is left for `check` to refuse."""
        return text

    def refuse(self, name: str, value: Any) -> NoReturn:
        shown = "NULL" if value is None else repr(value) if isinstance(value, str) else str(value)
        raise Error(f"{name} is {shown[:80]}, but it must be {self.expected}.")


class Text(Kind):
    expected = "a name, as text"

    def check(self, name: str, value: Any) -> Any:
        return value if isinstance(value, str) and value.strip() else self.refuse(name, value)


class Source(Text):
    """A table, view, file or query. The Python functions give frames a name before the check."""

    expected = "the name of a table or file, the text of a query or, in Python, a data frame"

    def __init__(self, help: str, *, as_written: bool = False) -> None:
        super().__init__(help)
        self.as_written = as_written


class Row(Source):
    """One row as a struct or, outside SQL, a source whose every row is meant."""

    expected = "a dict of values by column, or a source"

    def check(self, name: str, value: Any) -> Any:
        return value if isinstance(value, Mapping) else super().check(name, value)

    def from_text(self, text: str) -> Any:
        return _from_json(text) if text.lstrip().startswith("{") else text


class Label(Kind):
    """A value of the target, kept as text."""

    def check(self, name: str, value: Any) -> Any:
        return str(value).lower() if isinstance(value, bool) else str(value)


class Choice(Kind):
    def __init__(self, help: str, *choices: str) -> None:
        super().__init__(help)
        self.choices = choices
        self.expected = "one of " + ", ".join(map(repr, choices))

    def check(self, name: str, value: Any) -> Any:
        if not isinstance(value, str):
            self.refuse(name, value)
        if value.lower() not in self.choices:
            raise Error(f"{name} is {value!r}, which is not known; {remedy(value, self.choices)}")
        return value.lower()


class Flag(Kind):
    expected = "true or false"

    def check(self, name: str, value: Any) -> Any:
        return value if isinstance(value, bool) else self.refuse(name, value)

    def from_text(self, text: str) -> Any:
        return {"true": True, "yes": True, "false": False, "no": False}.get(text.lower(), text)


class Number(Kind):
    """A finite number from `least` (or just above it, if `above`) to `most`."""

    noun = "a number"

    def __init__(
        self, help: str, least: float = 0, most: float = math.inf, *, above: bool = False, hint: str = ""
    ) -> None:
        super().__init__(help)
        self.least, self.most, self.above = least, most, above
        upper = "" if most == math.inf else f" and at most {most:,}"
        self.expected = f"{self.noun} {'above' if above else 'of at least'} {least:,}{upper}{hint}"

    def check(self, name: str, value: Any) -> Any:
        if isinstance(value, bool) or not isinstance(value, Real | Decimal):
            self.refuse(name, value)
        number = float(value)
        too_low = number <= self.least if self.above else number < self.least
        return self.refuse(name, value) if too_low or number > self.most or not math.isfinite(number) else number

    def from_text(self, text: str) -> Any:
        for number_type in (int, float):
            with suppress(ValueError):
                return number_type(text)
        return text


class Whole(Number):
    noun = "a whole number"

    def check(self, name: str, value: Any) -> Any:
        number = super().check(name, value)
        return int(value) if number.is_integer() and number < 2**62 else self.refuse(name, value)


class ListOf(Kind):
    """A list of one kind. A lone value is a list of one; the shell separates values by commas."""

    def __init__(self, element: Kind) -> None:
        super().__init__(element.help)
        self.element = element
        self.expected = f"a list, each element {element.expected}"

    def check(self, name: str, value: Any) -> Any:
        values = value if isinstance(value, list | tuple) else [value]
        return [self.element.check(name, element) for element in values]

    def from_text(self, text: str) -> Any:
        import csv

        return [self.element.from_text(cell) for cell in next(csv.reader([text], skipinitialspace=True))]


class Struct(Kind):
    """Names with values of one kind: a struct or map in SQL, a dict in Python, JSON in the shell."""

    def __init__(self, element: Kind, example: str) -> None:
        super().__init__(element.help)
        self.element = element
        self.expected = f"a struct (JSON in the shell) such as {example}"

    def check(self, name: str, value: Any) -> Any:
        if not isinstance(value, Mapping):
            self.refuse(name, value)
        return {str(key): self.element.check(f"{name}.{key}", element) for key, element in value.items()}

    def from_text(self, text: str) -> Any:
        return _from_json(text)


def _from_json(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text
