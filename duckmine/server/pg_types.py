"""PostgreSQL's types, and which of them stands for each of DuckDB's."""

from typing import NamedTuple

from duckdb.sqltypes import DuckDBPyType


class PgType(NamedTuple):
    name: str
    oid: int
    array_oid: int
    size: int
    category: str
    title: str
    duckdb: str
    """The DuckDB type that a parameter gets, and then the others that are sent as this one, each after a comma."""

    @property
    def duckdb_names(self) -> list[str]:
        return self.duckdb.split(",")

    @property
    def is_whole(self) -> bool:
        return self.name in ("int2", "int4", "int8", "oid")


TYPES = [
    PgType("bool", 16, 1000, 1, "B", "boolean", "BOOLEAN"),
    PgType("bytea", 17, 1001, -1, "U", "bytea", "BLOB"),
    PgType("int2", 21, 1005, 2, "N", "smallint", "SMALLINT,TINYINT,UTINYINT"),
    PgType("int4", 23, 1007, 4, "N", "integer", "INTEGER,USMALLINT"),
    PgType("int8", 20, 1016, 8, "N", "bigint", "BIGINT,UINTEGER"),
    PgType("float4", 700, 1021, 4, "N", "real", "FLOAT"),
    PgType("float8", 701, 1022, 8, "N", "double precision", "DOUBLE"),
    PgType("numeric", 1700, 1231, -1, "N", "numeric", "DECIMAL,UBIGINT,HUGEINT"),
    PgType("text", 25, 1009, -1, "S", "text", "VARCHAR"),
    PgType("json", 114, 199, -1, "U", "json", "JSON,STRUCT,MAP,UNION,TUPLE"),
    PgType("uuid", 2950, 2951, 16, "U", "uuid", "UUID"),
    PgType("date", 1082, 1182, 4, "D", "date", "DATE"),
    PgType("time", 1083, 1183, 8, "D", "time without time zone", "TIME,TIME_NS"),
    PgType(
        "timestamp",
        1114,
        1115,
        8,
        "D",
        "timestamp without time zone",
        "TIMESTAMP,TIMESTAMP_S,TIMESTAMP_MS,TIMESTAMP_NS",
    ),
    PgType("timestamptz", 1184, 1185, 8, "D", "timestamp with time zone", "TIMESTAMP WITH TIME ZONE,TIMESTAMPTZ_NS"),
    PgType("interval", 1186, 1187, 16, "T", "interval", "INTERVAL"),
    # Clients send these, but are never sent them.
    PgType("varchar", 1043, 1015, -1, "S", "character varying", "VARCHAR"),
    PgType("bpchar", 1042, 1014, -1, "S", "character", "VARCHAR"),
    PgType("name", 19, 1003, 64, "S", "name", "VARCHAR"),
    PgType("jsonb", 3802, 3807, -1, "U", "jsonb", "JSON"),
    PgType("oid", 26, 1028, 4, "N", "oid", "UINTEGER"),
]
BY_NAME = {each.name: each for each in TYPES}
FOR_DUCKDB = {name: each for each in reversed(TYPES) for name in each.duckdb_names}


class WireType(NamedTuple):
    element: PgType
    is_array: bool = False
    modifier: int = -1

    @property
    def oid(self) -> int:
        return self.element.array_oid if self.is_array else self.element.oid

    @property
    def size(self) -> int:
        return -1 if self.is_array else self.element.size


BY_OID = {each.oid: each for element in TYPES for each in (WireType(element), WireType(element, True))}
TEXT, JSON = WireType(BY_NAME["text"]), WireType(BY_NAME["json"])


def wire_type(of: DuckDBPyType) -> WireType:
    """A list of plain values is an array, anything else that nests is JSON, and what has no counterpart is text."""
    if of.id in ("list", "array"):
        inner = wire_type(of.children[0][1])  # type: ignore[arg-type]
        return JSON if inner.is_array or inner == JSON else inner._replace(is_array=True)
    element = FOR_DUCKDB.get(str(of).partition("(")[0], TEXT.element)
    if of.id == "decimal":
        precision, scale = (int(str(number)) for _, number in of.children)
        return WireType(element, modifier=(precision << 16 | scale) + 4)
    return WireType(element)
