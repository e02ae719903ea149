"""On the driver: from the executors' counts to a result, by the query that gives it on one machine.

That query runs on one basket that holds every item, which gives it the right dictionary. It is told the totals
and the frequent itemsets.
"""

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from duckmine.baskets.constraints import UNUSED, Constraints
from duckmine.baskets.search import Counted, totals
from duckmine.compute.arrays import Array, starts, to_arrow, to_lists, view
from duckmine.database.sources import Column, Table
from duckmine.database.text import literal, with_clauses
from duckmine.errors import Error
from duckmine.functions.baskets import Cooccurrence, Itemsets, Rules
from duckmine.functions.declaration import Binding
from duckmine.spark import trie
from duckmine.spark.basket_blocks import Census

Mining = Cooccurrence | Itemsets | Rules


class Finisher:
    def __init__(self, call: Mining, item_type: str, census: Census, con: DuckDBPyConnection) -> None:
        self._census, self._con = census, con
        places = to_arrow(np.arange(len(census.items)))
        con.register("__dm_census", census.items.append_column("place", places))
        columns = [Column("basket", "INTEGER"), Column("item", item_type)]
        table = Table("source", "(SELECT 0 AS basket, * FROM __dm_census)", columns)
        sizes = (
            f"SELECT {literal(float(census.baskets))} AS baskets, {literal(float(census.purchases))} AS purchases, "
            f"{round(census.purchases / max(census.baskets, 1))} AS average, {census.largest} AS largest"
        )
        self._binding = Binding({"source": table}, "", counted=Counted(sizes, "FROM __dm_counted"))
        arguments = call.arguments()
        arguments.update(basket="basket", item="item", quantity=None, max_basket_size=None, engine="sql")
        self._call = call = type(call)(**arguments)
        if isinstance(call, Cooccurrence):
            self._search = call.search(self._binding)
        else:
            self._search = call.search(self._binding, "sql", Constraints(call.ignore_items))
            if isinstance(call, Rules) or call.kind != "all":
                self._search = self._search.behind()
        self.limit, self.max_length = self._search.max_results, self._search.length_limit
        if isinstance(call, Itemsets) and call.kind in ("closed", "maximal"):
            self.max_length += 1
        [(self.min_count,)] = self._select("SELECT t.min_count FROM __dm_totals t").fetchall()
        self.items, self._codes = self._ranked()

    def too_many(self) -> Error:
        things = "pairs" if isinstance(self._call, Cooccurrence) else "itemsets"
        return Error(self._select(f"SELECT {self._search.too_many(things)} FROM __dm_totals t").fetchall()[0][0])

    def result(self, itemsets: trie.Trie, counts: Array) -> pa.Table:
        frequent = counts >= self.min_count
        levels = np.split(frequent, starts(list(map(len, itemsets)))[1:-1])
        tables = [np.sort(self._codes[t[kept]]) for t, kept in zip(trie.to_tables(itemsets), levels, strict=True)]
        lengths = np.repeat(np.arange(len(tables)) + 1, list(map(len, tables)))
        codes = to_lists(starts(lengths), to_arrow(np.concatenate([table.ravel() for table in tables])))
        self._con.register("__dm_counted", pa.table({"codes": codes, "count": to_arrow(counts[frequent])}))
        return self._con.sql(self._call.query(self._binding)).to_arrow_table()

    def _ranked(self) -> tuple[pa.Array, Array]:
        """The items that may be frequent, from rare to common, and their codes in the query."""
        encoding, constraints = self._search.encoding, self._search.constraints
        usable = f" AND {constraints.stage('c.code')} <> {UNUSED}" if constraints.lists else ""
        ranked: pa.Table = self._select(
            f"SELECT s.place, c.code FROM (SELECT c.code, {encoding.item('c.code')} AS item "
            f"FROM (SELECT unnest(b.codes) AS code FROM __dm_baskets b) c{encoding.tables}) c "
            f"JOIN __dm_census s ON s.item = c.item WHERE s.rows >= {self.min_count}{usable} "
            "ORDER BY s.rows ASC, c.code ASC"
        ).to_arrow_table()
        codes = view(ranked["code"].combine_chunks(), np.int64 if encoding.code_type == "BIGINT" else np.int32)
        return self._census.items["item"].take(ranked["place"]).combine_chunks(), codes

    def _select(self, select: str) -> DuckDBPyRelation:
        search = self._search
        clauses = [*search.encoding.clauses, search.constraints.clause(search.encoding), *totals(search)]
        return self._con.sql(with_clauses(*clauses, select=select))
