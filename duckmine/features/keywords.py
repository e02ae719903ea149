"""Counting whole words in text, by steps that every SQL dialect can repeat exactly."""

import pyarrow as pa

from duckmine.compute.arrays import Array, view

SEPARATORS = "\t\n\r.,;:!?()\"'/-"


def normalised(word: str) -> str:
    """A keyword as it appears in prepared text: lower case, with a space of its own on each side of each word."""
    spaced = "".join(" " if letter in SEPARATORS else letter for letter in word.lower())
    return f" {'  '.join(spaced.split())} "


def replacements(word: str) -> list[tuple[str, str]]:
    """What to replace, in order, in text that is lower-cased as far as ASCII goes, before `word` is counted.

    SQLite lowers nothing but ASCII, so the keyword's other letters are lowered one by one. Spaces are doubled
    so that two occurrences in a row do not share one.
    """
    letters = sorted({letter for letter in word.lower() if not letter.isascii() and len(letter.upper()) == 1})
    return [*((letter.upper(), letter) for letter in letters), *((mark, " ") for mark in SEPARATORS), (" ", "  ")]


def count(text: pa.Array, word: str) -> Array:
    import pyarrow.compute as pc

    # Lowered second: ascii_lower misreads an array whose first string is not at the start of its buffer.
    prepared = pc.ascii_lower(pc.replace_substring_regex(text, r"(?s)\A(.*)\z", r" \1 "))
    for old, new in replacements(word):
        prepared = pc.replace_substring(prepared, old, new)
    return view(pc.count_substring(prepared, normalised(word)).cast(pa.int64()), "int64")
