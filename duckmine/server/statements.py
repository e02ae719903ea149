"""A client's text as statements, by DuckDB's own tokenizer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import duckdb

from duckmine.server.failures import Failure

READS = {"select", "from", "with", "values", "table", "pivot", "unpivot", "describe", "desc", "summarize", "show", "("}
CHANGES_ROWS = {"insert", "update", "delete", "merge"}
ENDS_TRANSACTION = ("commit", "end", "rollback", "abort")
DEFINES = {"create", "drop", "alter"}
WRITES = CHANGES_ROWS | DEFINES | {"truncate", "comment"}
_MODIFIERS = {"or", "replace", "temp", "temporary", "local", "unique", "recursive"}
_EXPLAIN_OPTIONS = {"analyze", "analyse", "verbose"}
# DuckDB's parser takes these for spaces, but its tokenizer takes them for letters.
_ODD_SPACE = re.compile("[\u00a0\u1680\u180e\u2000-\u200f\u2028-\u202f\u205f\u2060\u3000\ufeff]")


class Token(NamedTuple):
    text: str
    start: int
    """In bytes, from the start of the statement."""
    word: str
    """In lower case and without quotes; empty for a string."""

    @property
    def value(self) -> str:
        """What a name or a plain string stands for."""
        quote = self.text[0]
        return self.text[1:-1].replace(quote * 2, quote) if quote in "'\"" else self.text


@dataclass(frozen=True)
class Statement:
    text: str
    tokens: list[Token]

    @cached_property
    def words(self) -> list[str]:
        return [token.word for token in self.tokens]

    @property
    def verb(self) -> str:
        return self.words[0]

    @cached_property
    def calls(self) -> set[str]:
        return {word for word, following in pairwise(self.words) if following == "("}

    @cached_property
    def action(self) -> str:
        """The verb, or that of a change which is behind an EXPLAIN or in a WITH."""
        if self.verb in WRITES:
            return self.verb
        if self.verb == "explain":
            return self.explained().action
        return next((verb for verb in reversed(self.nested_verbs) if verb in CHANGES_ROWS), self.verb)

    @cached_property
    def nested_verbs(self) -> list[str]:
        """The words that may start a clause of a WITH, or the statement after it."""
        neighbours = zip(self.words, self.words[1:], self.words[2:], strict=False) if "with" in self.words else ()
        return [word for before, word, after in neighbours if before in ("(", ")") and after not in (")", ",")]

    @property
    def writes(self) -> bool:
        return self.action in WRITES

    @property
    def object(self) -> str:
        """What a CREATE, DROP or ALTER is about."""
        return next((word for word in self.words[1:] if word not in _MODIFIERS), "")

    @cached_property
    def parameter_uses(self) -> dict[int, int]:
        """By the place of its `$` among the tokens, the number of each parameter."""
        pairs = enumerate(pairwise(self.words))
        return {at: int(number) for at, (sign, number) in pairs if sign == "$" and re.fullmatch("[0-9]{1,4}", number)}

    @property
    def parameter_count(self) -> int:
        return max(self.parameter_uses.values(), default=0)

    def filled(self, texts: Mapping[int, str]) -> "Statement":
        """With this SQL in the place of each use of a parameter."""
        encoded, pieces, done = self.text.encode(), [], 0
        for place in self.parameter_uses:
            sign, number = self.tokens[place : place + 2]
            pieces += [encoded[done : sign.start].decode(), texts[place]]
            done = number.start + len(number.text)
        return split(" ".join([*pieces, encoded[done:].decode()]))[0]

    def takes_array(self, number: int) -> bool:
        """Whether the parameter is all of an ANY, or is cast to a list. DuckDB does not always infer that."""
        return bool(re.search(rf" (any|all) \( \$ {number} \)|\$ {number} :: \w+ \[", " ".join(self.words)))

    def after(self, count: int) -> "Statement":
        """The statement that is left without the first tokens."""
        if count >= len(self.tokens):
            raise Failure("42601", f"{self.verb.upper()} is incomplete.")
        return split(self.text.encode()[self.tokens[count].start :].decode())[0]

    def explained(self) -> "Statement":
        place = self.words.index(")") + 1 if self.words[1:2] == ["("] and ")" in self.words else 1
        if self.words[2:3] and self.words[1] == "(" and self.words[2] in READS:
            place = 1
        while place < len(self.words) and self.words[place] in _EXPLAIN_OPTIONS | {"explain"}:
            place += 1
        return self.after(place)

    def tag(self, count: int) -> str:
        if self.verb in DEFINES:
            return f"{self.verb} {self.object}".upper()
        if self.action in CHANGES_ROWS:
            return f"{self.action.upper().replace('INSERT', 'INSERT 0')} {count}"
        return self.verb.upper() if self.verb in WRITES | {"explain"} else f"SELECT {count}"


def split(text: str) -> list[Statement]:
    encoded, found = text.encode(), duckdb.tokenize(text)
    statements: list[Statement] = []
    tokens: list[Token] = []
    first = last = 0
    for (start, kind), (end, _) in pairwise([*found, (len(encoded), duckdb.token_type.comment)]):
        piece = encoded[start:end].decode().rstrip(" \t\n\r\f\v")
        if kind == duckdb.token_type.comment or not piece:
            continue
        if piece == ";":
            statements.append(Statement(encoded[first:last].decode(), tokens))
            tokens = []
            continue
        is_string = kind == duckdb.token_type.string_const
        if not piece.isascii() and _ODD_SPACE.search(re.split("['\"]|(?<=.)\\$", piece, maxsplit=1)[0]):
            raise Failure("42601", "The statement has a non-breaking or invisible space; use plain spaces.")
        first, last = first if tokens else start, start + len(piece.encode())
        tokens.append(Token(piece, start - first, "" if is_string else piece.strip('"`').lower()))
    statements.append(Statement(encoded[first:last].decode(), tokens))
    return [statement for statement in statements if statement.tokens]
