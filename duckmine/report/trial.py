"""A model and the rows to judge it on, as SQL in which the row is `__dm_row`."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from duckmine.calling.registration import catalog_of
from duckmine.database.sources import Column, Table, scan
from duckmine.database.text import identifier, literal
from duckmine.models.fitted import Fitted


@dataclass(frozen=True)
class Trial:
    fitted: Fitted
    model: str
    source: str
    con: DuckDBPyConnection

    @property
    def rows(self) -> str:
        return f"{scan(self.source)} __dm_row"

    @property
    def actual(self) -> str:
        read = self.con.sql(f"FROM {self.rows}")
        columns = [Column(name, str(each)) for name, each in zip(read.columns, read.types, strict=True)]
        return f"__dm_row.{Table('source', '', columns).column('The target', self.fitted.schema.target).quoted}"

    def call(self, function: str, *arguments: str) -> str:
        listed = ", ".join([literal(self.model), "__dm_row", *map(literal, arguments)])
        return f"{identifier(catalog_of(self.con))}.main.{function}({listed})"
