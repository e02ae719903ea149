"""A client's text as statements, by DuckDB's own tokenizer, and which of them a client may run."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import duckdb

from duckmine.server.failures import Failure

READS = {"select", "from", "with", "values", "table", "pivot", "unpivot", "describe", "desc", "summarize", "show", "("}
CHANGES_ROWS = {"insert", "update", "delete", "merge"}
_DEFINES = {"create", "drop", "alter"}
_WRITES = CHANGES_ROWS | _DEFINES | {"truncate", "comment"}
# No macros: one named like a built-in function would be called from inside duckmine's own.
_OBJECTS = {"table", "view", "schema", "index", "sequence", "type"}
_MODIFIERS = {"or", "replace", "temp", "temporary", "local", "unique", "recursive"}
_KNOWN = {"attach", "detach", "copy", "export", "import", "install", "load", "force", "pragma", "use", "set", "reset"}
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
        if self.verb in _WRITES:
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
        return self.action in _WRITES

    @property
    def object(self) -> str:
        """What a CREATE, DROP or ALTER is about."""
        return next((word for word in self.words[1:] if word not in _MODIFIERS), "")

    @property
    def parameter_count(self) -> int:
        numbers = (
            number for sign, number in pairwise(self.words) if sign == "$" and re.fullmatch("[0-9]{1,4}", number)
        )
        return max(map(int, numbers), default=0)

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
        if self.verb in _DEFINES:
            return f"{self.verb} {self.object}".upper()
        if self.action in CHANGES_ROWS:
            return f"{self.action.upper().replace('INSERT', 'INSERT 0')} {count}"
        return self.verb.upper() if self.verb in _WRITES | {"explain"} else f"SELECT {count}"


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


def screen(statement: Statement, forbidden_functions: Collection[str]) -> None:
    """Refuse what DuckDB's own locks leave open."""
    while statement.verb == "explain":
        statement = statement.explained()
    if statement.action not in READS | _WRITES | {"call"}:
        raise _refusal(statement.action.upper()) if statement.action in _KNOWN else _unknown(statement)
    if statement.words[:3] in (["update", "extensions"], ["update", "extensions", "("]):
        raise _refusal("UPDATE EXTENSIONS")
    if statement.verb in _DEFINES and statement.object not in _OBJECTS:
        raise _refusal(f"{statement.verb} {statement.object}".upper())
    if statement.verb in _DEFINES and statement.object == "schema" and "duckmine" in statement.text.lower():
        raise _refusal("A schema with duckmine in its name")
    if "copy" in statement.nested_verbs:
        raise _refusal("COPY")
    for word in statement.words:
        if "__duckmine" in word:
            raise _refusal(f"The internal name {word}")
    for function in statement.calls:
        if function in forbidden_functions:
            raise _refusal(f"The function {function}")


def _unknown(statement: Statement) -> Failure:
    return Failure("42601", f"No statement that the server runs starts with {statement.tokens[0].text[:40]}.")


def _refusal(what: str) -> Failure:
    return Failure("42501", f"{what} is not allowed through the server; use `duckmine sql` on its machine.")
