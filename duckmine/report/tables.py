"""A table to search and sort."""

import math
from typing import Any

from duckdb import DuckDBPyRelation

from duckmine.database.text import identifier
from duckmine.features.inputs import is_number_type
from duckmine.report.charts import only
from duckmine.report.page import Figure

MOST_ROWS = 20_000
_SHARES = ("support", "confidence", "share")


def table(title: str, rows: DuckDBPyRelation, what: str, caption: str = "") -> Figure:
    """The first rows of an ordered relation. `what` says which those are."""
    kinds = [_kind(name, str(column_type)) for name, column_type in zip(rows.columns, rows.types, strict=True)]
    cells = (
        f"CAST({identifier(name)} AS {'VARCHAR' if kind == 'text' else 'DOUBLE'})"
        for name, kind in zip(rows.columns, kinds, strict=True)
    )
    shown, total = rows.limit(MOST_ROWS).project(", ".join(cells)).fetchall(), len(rows)
    content = {"columns": rows.columns, "kinds": kinds, "rows": [list(map(_cell, row)) for row in shown]}
    caption = f"{caption} Search for any words, or click a heading to sort.{only(len(shown), total, what)}"
    return Figure(title, caption.strip(), {"table": content | {"total": total}}, wide=True)


def text_of(column: str) -> str:
    return f"coalesce(CAST({identifier(column)} AS VARCHAR), 'NULL')"


def as_text(column: str) -> str:
    """For a column that names something: as a number, the year 2024 would read 2,024, and a long id be rounded."""
    return f"{text_of(column)} AS {identifier(column)}"


def _kind(name: str, column_type: str) -> str:
    if not is_number_type(column_type):
        return "text"
    return "whole" if "INT" in column_type else "share" if name in _SHARES else "number"


def _cell(value: Any) -> Any:
    """JSON has no infinity, and digits that are never shown would double the page."""
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return round(value) if abs(value) >= 1e5 or value.is_integer() else float(f"{value:.6g}")
