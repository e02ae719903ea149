"""Reading a source's numbers and times. Those of a CSV file come as text, and are parsed here."""

from dataclasses import replace

from duckmine.database.sources import Column, Table
from duckmine.database.text import literal
from duckmine.errors import Error
from duckmine.features.inputs import is_number_type


def parsed(parameter: str, column: Column, sql_type: str, noun: str) -> str:
    """SQL over `s` for the column as `sql_type`, which refuses a value that is not one."""
    value = f"s.{column.quoted}"
    start = literal(f"{parameter} is {column.name!r}, but its value '")
    end = literal(f"' is not {noun}; correct it, or name another column.")
    return (
        f"CASE WHEN {value} IS NOT NULL THEN "
        f"coalesce(TRY_CAST({value} AS {sql_type}), error(concat({start}, {value}, {end}))) END"
    )


def number(table: Table, parameter: str, name: str, sql_type: str = "DOUBLE") -> str:
    column = table.column(parameter, name)
    if not is_number_type(column.type) and column.type != "VARCHAR":
        raise Error(f"{parameter} is {name!r}, which is of type {column.type}; name a column of numbers.")
    return parsed(parameter, column, sql_type, "a number")


def purchases(table: Table, quantity: str | None) -> Table:
    """The rows whose quantity is positive."""
    if quantity is None:
        return table
    # DuckDB sorts NaN above every number.
    positive = f"nullif({number(table, 'quantity', quantity)}, CAST('nan' AS DOUBLE)) > 0"
    return replace(table, scan=f"(FROM {table.scan} s WHERE {positive})")


def tagged(column: Column) -> str:
    """SQL over `s` for the item `column=value`."""
    return f"{literal(column.name + '=')} || CAST(s.{column.quoted} AS VARCHAR)"
