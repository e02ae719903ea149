"""Arrow batches as DataRow messages, a column at a time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from duckmine.database.text import render
from duckmine.server.pg_types import WireType

_MICROS_TO_2000 = 10_957 * 86_400 * 10**6
_NOTHING, _TRUE, _FALSE = (pa.scalar(each, pa.binary()) for each in (b"", b"t", b"f"))


def data_rows(
    batch: pa.RecordBatch,
    types: Sequence[WireType],
    binary: Sequence[bool],
    formatter: DuckDBPyConnection,
) -> pa.Array:
    """One whole message for each row."""
    columns = list(zip(batch.columns, types, binary, strict=True))
    cells: list[pa.Array] = [_directly(*column) for column in columns]
    if hard := [place for place, each in enumerate(cells) if each is None]:
        values = pa.table({f"c{place}": batch.column(place) for place in hard})
        select = ((_binary if binary[place] else _text)(f"c{place}", types[place]) for place in hard)
        formatted = formatter.from_arrow(values).project(", ".join(select)).to_arrow_table()
        for place, column in zip(hard, formatted.columns, strict=True):
            cells[place] = column.combine_chunks().cast(pa.binary())

    header = np.empty(batch.num_rows, [("tag", "S1"), ("length", ">i4"), ("columns", ">i2")])
    parts, total = [], np.full(batch.num_rows, 6 + 4 * len(cells))
    for column in cells:
        lengths = np.diff(_offsets(column))
        if column.null_count:
            missing = column.is_null().to_numpy(zero_copy_only=False)
            total += np.where(missing, 0, lengths)
            lengths[missing] = -1
        else:
            total += lengths
        parts += [_fixed_width(lengths.astype(">i4")), column]
    header["tag"], header["length"], header["columns"] = b"D", total, len(cells)
    return pc.binary_join_element_wise(_fixed_width(header), *parts, _NOTHING, null_handling="replace")


def joined(rows: pa.Array) -> memoryview:
    offsets = _offsets(rows)
    return memoryview(rows.buffers()[2])[offsets[0] : offsets[-1]]


def _offsets(cells: pa.Array) -> NDArray[np.int32]:
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def _fixed_width(values: NDArray[np.generic]) -> pa.Array:
    offsets = np.arange(0, (len(values) + 1) * values.itemsize, values.itemsize, dtype=np.int32)
    return pa.Array.from_buffers(
        pa.binary(), len(values), [None, pa.py_buffer(offsets), pa.py_buffer(values.tobytes())]
    )


def _directly(column: pa.Array, wire: WireType, binary: bool) -> pa.Array | None:
    """The commonest cells, which spares a small result the cost of a second query."""
    kind = column.type
    if pa.types.is_string(kind) and wire.element.name != "uuid":
        return column.cast(pa.binary())
    if pa.types.is_boolean(kind) and not binary:
        return pc.if_else(column, _TRUE, _FALSE)
    is_float = pa.types.is_floating(kind)
    is_whole = pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale == 0)
    if not (is_float or is_whole):
        return None
    if binary:
        plain = wire.size > 0 and not column.null_count
        return _fixed_width(column.to_numpy().astype(f">{'f' if is_float else 'i'}{wire.size}")) if plain else None
    if is_float and not pc.all(pc.is_finite(column), min_count=0).as_py():
        return None
    return column.cast(pa.string()).cast(pa.binary())


def _text(value: str, wire: WireType) -> str:
    if wire.is_array:
        escaped = rf"""regexp_replace({_text("e", wire._replace(is_array=False))}, '["\\]', '\\\0', 'g')"""
        element = f"""CASE WHEN e IS NULL THEN 'NULL' ELSE '"' || {escaped} || '"' END"""
        if wire.element.category in "BN":
            element = f"coalesce({_text('e', wire._replace(is_array=False))}, 'NULL')"
        return f"'{{' || {_concatenated(value, element, ',')} || '}}'"
    text = f"CAST({value} AS VARCHAR)"
    match wire.element.name:
        case "bool":
            return f"left({text}, 1)"
        case "float4" | "float8":
            return f"CASE WHEN isnan({value}) THEN 'NaN' ELSE replace({text}, 'inf', 'Infinity') END"
        case "bytea":
            return rf"'\x' || lower(hex({value}))"
        case "json":
            return f"CAST(to_json({value}) AS VARCHAR)"
        case "interval":
            return f"replace({text}, 'month', 'mon')"
        case "time":
            return f"CAST(CAST({value} AS TIME) AS VARCHAR)"
        case "date" | "timestamp" | "timestamptz":
            text = f"CAST(CAST({value} AS {wire.element.duckdb_names[0]}) AS VARCHAR)"
            return rf"regexp_replace({text}, ' \(BC\)(.*)', '\1 BC')"
    return text


def _binary(value: str, wire: WireType) -> str:
    if wire.is_array:
        cell = _binary("e", wire._replace(is_array=False))
        element = f"hex(coalesce({_bytes(f'octet_length({cell})')} || {cell}, {_bytes(-1)}))"
        has_null, length = f"list_count({value}) < len({value})", f"len({value})"
        header = " || ".join(map(_bytes, [f"{length} > 0", has_null, wire.element.oid]))
        bounds = f"CASE {length} WHEN 0 THEN BLOB '' ELSE {_bytes(length)} || {_bytes(1)} END"
        return f"{header} || {bounds} || from_hex({_concatenated(value, element, '')})"
    match wire.element.name:
        case "bool":
            return _bytes(value, "TINYINT")
        case "int2" | "int4" | "int8" | "float4" | "float8":
            return _bytes(value, wire.element.duckdb_names[0])
        case "bytea":
            return value
        case "uuid":
            return f"CAST(CAST({value} AS UUID) AS BLOB)"
        case "numeric":
            return render("pg_numeric", value=value)
        case "date":
            return _bytes(_or_infinite(value, f"{value} - DATE '2000-01-01'", 31))
        case "time":
            return _bytes(f"epoch_us(CAST({value} AS TIME))", "BIGINT")
        case "timestamp" | "timestamptz":
            value = f"CAST({value} AS {wire.element.duckdb_names[0]})"
            return _bytes(_or_infinite(value, f"epoch_us({value}) - {_MICROS_TO_2000}", 63), "BIGINT")
        case "interval":
            micros = f"(hour({value}) * 60 + minute({value})) * 60000000 + microsecond({value})"
            months = f"year({value}) * 12 + month({value})"
            return f"{_bytes(micros, 'BIGINT')} || {_bytes(f'day({value})')} || {_bytes(months)}"
    return f"encode({_text(value, wire)})"


def _bytes(number: object, width: str = "INTEGER") -> str:
    """In network order."""
    return f"CAST(CAST(CAST({number} AS {width}) AS BIT) AS BLOB)"


def _or_infinite(moment: str, count: str, bits: int) -> str:
    return (
        f"CASE {moment} WHEN 'infinity' THEN {2**bits - 1} WHEN '-infinity' THEN {-(2**bits)} "
        f"ELSE CAST({count} AS HUGEINT) END"
    )


def _concatenated(values: str, element: str, separator: str) -> str:
    joined = f"list_aggregate(list_transform({values}, lambda e: {element}), 'string_agg', '{separator}')"
    return f"CASE len({values}) WHEN 0 THEN '' ELSE {joined} END"
