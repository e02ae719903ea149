"""Getting a text file into the form that DuckDB reads. One that has that form already is never copied."""

import io
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO

from duckmine.errors import Error
from duckmine.files.file import File

NewPath = Callable[[], str]
"""Names a scratch file, which lasts until the call ends."""

_BLOCK_BYTES = 1 << 20
_TAIL_BYTES = 8192
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
_UTF_16 = ["utf_16", "utf_16_le", "utf_16_be"]


def opened(path: str) -> BinaryIO:
    if not (compression := _COMPRESSIONS.get(os.path.splitext(path)[1].lower())):
        return open(path, "rb")
    import pyarrow as pa

    return io.BufferedReader(pa.input_stream(path, compression))


def _blocks(path: str) -> Iterator[bytes]:
    """The file in pieces that end with a line."""
    with opened(path) as stream:
        while block := stream.read(_BLOCK_BYTES):
            yield block if block.endswith(b"\n") else block + stream.readline()


def as_utf8(file: File, new_path: NewPath) -> str:
    if file.encoding is None and _is_utf8(file.path):
        return file.path
    encoding, copy = file.encoding or _encoding_of(file), new_path()
    try:
        with io.TextIOWrapper(opened(file.path), encoding) as original, open(copy, "w", encoding="utf-8") as recoded:
            while text := original.read(_BLOCK_BYTES):
                recoded.write(text)
    except (LookupError, UnicodeError) as error:
        raise replace(file, encoding=encoding).refusal("encoding", f"that cannot read {file.path} ({error})") from error
    return copy


def _is_utf8(path: str) -> bool:
    """Not left to the detector, which takes short UTF-8 with symbols such as € and £ for UTF-16."""
    try:
        # UTF-16 without a byte order mark is valid UTF-8 too, with a NUL beside each letter.
        return all("\0" not in block.decode()[: 0 if number else 4] for number, block in enumerate(_blocks(path)))
    except UnicodeDecodeError:
        return False


def _encoding_of(file: File) -> str:
    from charset_normalizer import from_bytes

    sample = next(block for block in _blocks(file.path) if not block.isascii() or b"\0" in block)
    # Nearly any pairs of bytes pass for UTF-16, but its delimiters and line ends each have a NUL.
    sample, encodings = (sample[: len(sample) // 2 * 2], _UTF_16) if b"\0" in sample else (sample, ["cp1252"])
    match = from_bytes(sample, cp_isolation=encodings, preemptive_behaviour=False).best()
    remedy = f"name its encoding ({file.setting('encoding', 'cp1251')}, for one)"
    if match is None:
        raise Error(f"{file.path} is not text in UTF-8, UTF-16 or Windows-1252; {remedy}.")
    # Nearly any bytes are valid Windows-1252, so only a person can tell that it was meant.
    if not match.bom and (word := re.search(r"[^\x00-\x7f][^\x00-\x1f,;]{0,20}", text := str(match))):
        before = re.split(r"\W", text[max(0, word.start() - 20) : word.start()])[-1]
        file.note(f"Read as {match.encoding}, which gives {before + word[0]!r}; if that is wrong, {remedy}.")
    return match.encoding


@dataclass(frozen=True)
class Lines:
    """A file that DuckDB can read, and what the pass over its lines saw."""

    path: str
    tail: bytes
    """The last few kilobytes, which in a compressed file only a whole pass reaches."""
    headers: int
    """How often the header's line occurs."""


def with_even_lines(path: str, delimiter: str, new_path: NewPath, emptied: int = 0, header: str = "") -> Lines:
    """The file with one kind of line end, and with nothing on its first `emptied` lines or those with no value."""
    filler = rb'(?:[ \t]|""|' + re.escape(delimiter.encode()) + rb")"
    blank = re.compile(rb"\n" + filler + rb"++(?![^\r\n])")
    # Starting with the text makes the search fast. A byte order mark ends in BF.
    whole_header = re.compile(rb"%b(?<![^\r\n\xbf]%b)(?![^\r\n])" % ((re.escape(header.encode()),) * 2))
    line_ends: set[bytes] = set()
    needs_copy, tail, headers = bool(emptied), b"", 0
    for block in _blocks(path):
        line_ends |= _line_ends(block)
        needs_copy = needs_copy or len(line_ends) > 1 or b"\r" in line_ends or bool(blank.search(b"\n" + block))
        tail = tail[-_TAIL_BYTES:] + block[-_TAIL_BYTES:]
        headers += len(whole_header.findall(block)) if header else 0
    if not needs_copy:
        return Lines(path, tail, headers)
    quotes = _Quotes(delimiter)
    with open(copy := new_path(), "wb+") as even:
        for block in _blocks(path):
            *top, rest = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n", emptied)
            even.write(b"\n" * len(top) + quotes.without(blank, rest))
            emptied -= len(top)
        even.seek(max(0, even.tell() - _TAIL_BYTES))
        return Lines(copy, even.read(), headers)


class _Quotes:
    """Follows a file's quotes from block to block, since a line inside them is part of a cell."""

    def __init__(self, delimiter: str) -> None:
        mark = re.escape(delimiter.encode())
        # A quote in the middle of a cell, as in 5" disk, opens nothing.
        starts_cell = rb"(?:(?<=\n)|(?<=%b)|(?<=%b ))" % (mark, mark)
        self.closed = re.compile(rb'(?:[^"]++|(?!%b)"|"(?:[^"]++|"")*+")*+' % starts_cell)
        self.is_open = False

    def without(self, blank: re.Pattern[bytes], block: bytes) -> bytes:
        """The next block, with nothing on the `blank` lines that are outside quotes."""
        before = b'\n"\n' if self.is_open else b"\n"
        text, place = before + block, 0

        def is_quoted(end: int) -> bool:
            nonlocal place
            place = closed.end() if (closed := self.closed.match(text, place, end)) else place
            return place < end

        kept = blank.sub(lambda line: line[0] if is_quoted(line.start()) else b"\n", text)
        self.is_open = is_quoted(len(text))
        return kept[len(before) :]


def _line_ends(block: bytes) -> set[bytes]:
    if b"\r" not in block:
        return {b"\n"} if b"\n" in block else set()
    pairs = block.count(b"\r\n")
    counts = {b"\r\n": pairs, b"\r": block.count(b"\r") - pairs, b"\n": block.count(b"\n") - pairs}
    return {end for end, count in counts.items() if count}
