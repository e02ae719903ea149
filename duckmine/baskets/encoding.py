"""From the user's rows to a list of integer codes for each basket, and from codes back to items."""

from dataclasses import dataclass

from duckmine.database.sources import Column, Table
from duckmine.database.text import render

# Whole numbers serve as their own codes, which saves a pass over the rows and a join.
_OWN_CODE = {
    **dict.fromkeys(("TINYINT", "UTINYINT", "SMALLINT", "USMALLINT", "INTEGER"), "INTEGER"),
    **dict.fromkeys(("UINTEGER", "BIGINT"), "BIGINT"),
}


@dataclass(frozen=True)
class Encoding:
    baskets: str
    """A query for `codes`, a row for each basket."""
    item_type: str
    dictionary: str = ""
    """The clauses that `baskets` and decoding rest on, if items are not their own codes."""

    @property
    def code_type(self) -> str:
        return _OWN_CODE.get(self.item_type, "INTEGER")

    @property
    def tables(self) -> str:
        """What a FROM clause must end in for `item` and `items` to work."""
        return ", __dm_dictionary d" if self.dictionary else ""

    def item(self, code: str) -> str:
        return f"d.items[{code}]" if self.dictionary else f"CAST({code} AS {self.item_type})"

    def items(self, codes: str) -> str:
        if self.dictionary:
            return f"list_transform({codes}, lambda __dm_code: {self.item('__dm_code')})"
        return f"CAST({codes} AS {self.item_type}[])"


def encode(table: Table, basket: Column | None, item: Column, max_basket_size: int | None) -> Encoding:
    """Without `basket`, `item` holds lists."""
    value = f"s.{item.quoted}"
    item_type = item.type if basket else item.type[: item.type.rindex("[")]
    if basket:
        key = f"s.{basket.quoted}"
        rows = f"SELECT {key} AS basket, {value} AS item FROM {table.scan} s WHERE {key} IS NOT NULL"
    else:
        # An empty basket gets a NULL item, so that it still counts in the total.
        rows = (
            "SELECT l.basket, unnest(CASE WHEN len(l.items) > 0 THEN l.items ELSE [NULL] END) AS item FROM "
            f"(SELECT row_number() OVER () AS basket, list_concat({value}, []) AS items FROM {table.scan} s) l"
        )
    dictionary = ""
    if item_type not in _OWN_CODE:
        dictionary = render("basket_dictionary", rows=rows)
        baskets = (
            "SELECT list(i.code) AS codes FROM __dm_rows r LEFT JOIN __dm_items i ON i.item = r.item GROUP BY r.basket"
        )
    elif basket:
        baskets = f"SELECT list(CAST(r.item AS {_OWN_CODE[item_type]})) AS codes FROM ({rows}) r GROUP BY r.basket"
    else:
        baskets = f"SELECT coalesce(CAST({value} AS {_OWN_CODE[item_type]}[]), []) AS codes FROM {table.scan} s"
    if max_basket_size is not None:
        baskets = (
            f"FROM ({baskets}) b\n"
            f"    WHERE CASE WHEN len(b.codes) <= {max_basket_size} THEN true "
            f"ELSE list_unique(b.codes) <= {max_basket_size} END"
        )
    return Encoding(baskets, item_type, dictionary)
