"""Which columns may be inputs, as far as their names and types tell, and the type that each is read as."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from duckmine.database.sources import Column, Table
from duckmine.errors import Error

WHOLE = r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM"
FRACTIONAL = r"FLOAT|DOUBLE|DECIMAL\(\d+,\s*\d+\)"

# A column's type -> its kind, and the type that it is cast to for training and for scoring alike.
_KINDS = {
    f"{WHOLE}|{FRACTIONAL}": ("number", "DOUBLE"),
    r"VARCHAR( COLLATE .*)?|ENUM\(.*\)|UUID|\"NULL\"": ("text", "VARCHAR"),
    "BOOLEAN": ("flag", "BOOLEAN"),
    "DATE|TIMESTAMP(_S|_MS|_NS)?": ("moment", "TIMESTAMP"),
    "TIMESTAMP WITH TIME ZONE": ("moment", "TIMESTAMPTZ"),
    "TIME(_NS)?": ("time", "TIME"),
    rf"({WHOLE}|{FRACTIONAL})\[\d*\]": ("vector", "DOUBLE[]"),
}

_KEY_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|unnamed: 0|(row|user|customer|client|account|order|product|item)id)"
    r"|.*[a-z0-9](Id|ID)"
)


class Input(NamedTuple):
    name: str
    kind: str
    """One of the kinds above; 'code' for a number that is a category; 'words' for text with keywords."""
    type: str
    chosen: bool
    """The user named it, so it is not left out for looking like a key or the target."""
    keywords: Sequence[str] = ()


def is_number_type(column_type: str) -> bool:
    return bool(re.fullmatch(f"{WHOLE}|{FRACTIONAL}", column_type))


def choose_inputs(
    table: Table,
    *,
    features: Sequence[str] | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    keywords: Mapping[str, Sequence[str]],
    reserved: Collection[Column],
) -> tuple[list[Input], list[str]]:
    """The inputs, and notes on the columns left out. `reserved` columns are inputs only if `features` names them."""
    named = {table.column("features", name) for name in features or ()}
    ignored = {table.column("ignore", name) for name in ignore}
    codes = {table.column("categorical", name) for name in categorical}
    words = {table.column("keywords", name): list(dict.fromkeys(found)) for name, found in keywords.items()}
    for column in named & ignored:
        raise Error(f"{column.name!r} is in both features and ignore; take it out of one.")

    for column in (codes | words.keys()) - named if features is not None else ():
        raise Error(f"{column.name!r} is in categorical or keywords, but not in features; add it there.")

    inputs, notes = [], []
    for column in table.columns:
        if column in ignored or (column in reserved if features is None else column not in named):
            continue
        chosen = column in named or column in codes or column in words
        kind, read_as = next((how for types, how in _KINDS.items() if re.fullmatch(types, column.type, re.S)), ("", ""))
        if column in words:
            if kind != "text":
                raise Error(f"keywords names {column.name!r}, which is {column.type}; name a column of text.")
            kind = "words"
        elif column in codes and kind not in ("text", "flag"):
            if kind != "number":
                raise Error(f"categorical names {column.name!r}, which is {column.type}; cast it to text instead.")
            kind = "code"
        if not kind and chosen:
            raise Error(f"features names {column.name!r}, whose type {column.type} cannot be used; cast it first.")
        if not kind:
            notes.append(left_out(column.name, f"its type, {column.type}, cannot be used; cast it to a number or text"))
        elif not chosen and _KEY_NAME.fullmatch(column.name.strip()):
            notes.append(left_out(column.name, "it is named like a key; list it in features to use it"))
        else:
            inputs.append(Input(column.name, kind, read_as, chosen, words.get(column, ())))
    if not inputs:
        raise no_inputs(notes)
    return inputs, notes


def left_out(column: str, reason: str) -> str:
    return f"Left out {column!r}: {reason}."


def no_inputs(notes: Sequence[str]) -> Error:
    return Error(" ".join(["No column is left to learn from; check features and ignore.", *notes]))
