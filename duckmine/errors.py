"""The one exception that duckmine raises, and help with wording it."""

from collections.abc import Iterable


class Error(Exception):
    """A refusal: one sentence that names what was wrong and what to change."""


def remedy(wrong: str, valid: Iterable[str]) -> str:
    """The end of a sentence that offers the valid name nearest to `wrong`, or else lists them."""
    from difflib import get_close_matches

    names = {name.lower(): name for name in valid}
    if nearest := get_close_matches(wrong.lower(), names, n=1):
        return f"did you mean {names[nearest[0]]!r}?"
    return f"use one of {listing(map(repr, names.values()))}."


def listing(words: Iterable[str], most: int = 12) -> str:
    """Words joined by commas, with a count in place of those past the first `most`."""
    words = list(words)
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest
