"""The values of a Bind message, as DuckDB takes them."""

import re
import struct
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import duckdb

from duckmine.server.failures import Failure
from duckmine.server.pg_types import BY_OID, TEXT, PgType

_PACKED = {"bool": "!?", "int2": "!h", "int4": "!i", "int8": "!q", "oid": "!I", "float4": "!f", "float8": "!d"}
_SAMPLES = {"D": "2000-01-01 00:00:00", "T": "1 day"}
_EPOCH = datetime(2000, 1, 1)
# JDBC adds its zone to every date and time, and PostgreSQL ignores it unless the type has one.
_ZONED = re.compile(r"(\d{4}-\d\d-\d\d|(?:\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:[\d.]+) ?[-+]\d\d[:\d]*")
_FRACTION = re.compile(r"\s*[-+]?(?=\.?\d)[\d_]*+[.eE][-+\deE_]*+\s*")
_ARRAY_ELEMENT = re.compile(r'\s*(?:"((?:[^"\\]|\\.)*)"\s*|([^,{}"]+))(?:,|\Z)', re.S)


def value_of(data: bytes | None, oid: int, binary: bool) -> Any:
    if data is None:
        return None
    if binary and oid not in BY_OID and oid != 0:
        raise Failure("0A000", f"A parameter of type {oid} cannot be sent in binary; send it as text.")
    element, is_array, _ = BY_OID.get(oid, TEXT)
    try:
        if not is_array:
            return _typed(_from_binary(data, element) if binary else _from_text(data.decode(), element), element)
        if binary:
            values = [each and _from_binary(each[0], element) for each in _binary_elements(data)]
        else:
            values = [None if each is None else _from_text(each, element) for each in array_elements(data.decode())]
        return _typed(values, element)
    except (ValueError, ArithmeticError, struct.error) as error:
        raise Failure("22P03" if binary else "22P02", f"A parameter is not a valid {element.title}.") from error


def needs_its_type(data: bytes | None) -> bool:
    """Whether DuckDB would misread this text, were it sent with no type."""
    text = (data or b"").decode(errors="replace")
    return bool(text.startswith("{") or _ZONED.fullmatch(text))


def is_fraction(value: Any) -> bool:
    """Whether it is text such as 30.5 or 1e-3, which DuckDB would round to the scale of whatever it meets."""
    return isinstance(value, str) and bool(_FRACTION.fullmatch(value))


def sample(oid: int) -> Any:
    """A value of the type, with which to learn the columns of a statement that has not been given any."""
    element, is_array, _ = BY_OID.get(oid, TEXT)
    text = str(UUID(int=0)) if element.name == "uuid" else _SAMPLES.get(element.category, "1")
    value = _from_text(text, element)
    return _typed([value] if is_array else value, element)


def array_elements(text: str) -> list[str | None]:
    """Of a one-dimensional array as PostgreSQL writes it."""
    if not (text.startswith("{") and text.endswith("}")):
        raise ValueError(text)
    inside, place = text[1:-1].strip(), 0
    elements: list[str | None] = []
    while place < len(inside):
        if not (found := _ARRAY_ELEMENT.match(inside, place)):
            raise ValueError(text)
        quoted, bare = found.groups()
        if bare is None:
            elements.append(re.sub(r"\\(.)", r"\1", quoted, flags=re.S))
        else:
            elements.append(None if bare.strip().upper() == "NULL" else bare.strip())
        place = found.end()
    return elements


def _typed(value: Any, element: PgType) -> Any:
    # Bare text takes the type that its place in the statement asks for, and a decimal has its own width.
    is_list = isinstance(value, list)
    if element.name == "numeric" or (element.category == "S" and not is_list):
        return value
    return duckdb.Value(value, duckdb.sqltype(element.duckdb_names[0] + "[]" * is_list))


def _from_text(text: str, element: PgType) -> Any:
    if element.name == "bytea":
        return bytes.fromhex(text[2:]) if text.startswith("\\x") else text.encode()
    if element.name in ("date", "time", "timestamp") and (zoned := _ZONED.fullmatch(text)):
        return zoned[1]
    if element.is_whole and is_fraction(text):
        raise Failure(
            "22P02", f"A parameter is {text[:40]!r}, which is not a valid {element.title}; cast it, as in $1::FLOAT8."
        )
    return Decimal(text) if element.name == "numeric" else text


def _from_binary(data: bytes, element: PgType) -> Any:
    if element.name in _PACKED:
        return struct.unpack(_PACKED[element.name], data)[0]
    match element.name:
        case "bytea":
            return data
        case "uuid":
            return UUID(bytes=data)
        case "numeric":
            return _numeric(data)
        case "interval":
            return "{2} months {1} days {0} microseconds".format(*struct.unpack("!qii", data))
        case "date" | "time" | "timestamp" | "timestamptz":
            [count] = struct.unpack("!i" if element.name == "date" else "!q", data)
            if abs(count) >= 2 ** (8 * len(data) - 1) - 1:
                return "infinity" if count > 0 else "-infinity"
            moment = _EPOCH + (timedelta(days=count) if element.name == "date" else timedelta(microseconds=count))
            return f"{moment.time() if element.name == 'time' else moment}{'+00' * (element.name == 'timestamptz')}"
    return data[element.name == "jsonb" :].decode()


def _numeric(data: bytes) -> Decimal:
    count, weight, sign, scale = struct.unpack_from("!HhHH", data)
    if special := {0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}.get(sign):
        return Decimal(special)
    digits = "".join(f"{digit:04}" for digit in struct.unpack_from(f"!{count}H", data, 8))
    number = Decimal(f"{'-' if sign else ''}0{digits}E{4 * (weight + 1 - count)}")
    return Decimal(f"{number:.{scale}f}")


def _binary_elements(data: bytes) -> list[tuple[bytes] | None]:
    dimensions, _, _ = struct.unpack_from("!iii", data)
    if dimensions not in (0, 1):
        raise ValueError(dimensions)
    elements: list[tuple[bytes] | None] = []
    place = 20
    for _ in range(struct.unpack_from("!i", data, 12)[0] if dimensions else 0):
        [length] = struct.unpack_from("!i", data, place)
        elements.append(None if length < 0 else struct.unpack_from(f"{length}s", data, place + 4))
        place += 4 + max(length, 0)
    return elements
