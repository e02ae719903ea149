"""From the user's rows to a list of integer codes for each basket, and from codes back to items."""

import math
from dataclasses import dataclass

from duckmine.database.sources import Column, Table
from duckmine.database.text import render

# With group_by, a code is the number of the basket's part above the item's own code. Parts then share no code,
# so one search mines them all.
PART_SHIFT = 32
ITEM_MASK = 2**PART_SHIFT - 1

# Whole numbers serve as their own codes, which saves a pass over the rows and a join.
_OWN_CODE = {
    **dict.fromkeys(("TINYINT", "UTINYINT", "SMALLINT", "USMALLINT", "INTEGER"), "INTEGER"),
    **dict.fromkeys(("UINTEGER", "BIGINT"), "BIGINT"),
}

# What DuckDB takes to put a row in its basket's list, when the rows come in no order.
_BYTES_PER_LISTED_ROW = 28
# Asking whether the rows fit costs every call some planning, so it is asked only under a limit as low as this.
_LOW_MEMORY = 4 * 2**30


@dataclass(frozen=True)
class Encoding:
    baskets: str
    """A query for `codes`, a row for each basket."""
    item_type: str
    dictionary: str = ""
    """The clauses that `baskets` and decoding rest on, if items are not their own codes."""
    group: Column | None = None
    has_taxonomy: bool = False
    has_labels: bool = False
    combine_amounts: str = ""
    """The aggregate that makes one amount of those of a basket's items, if there are amounts."""

    @property
    def clauses(self) -> list[str]:
        """Clauses that end in `__dm_baskets`: a list of codes for each basket, NULLs and repeats included."""
        return [self.dictionary, f"__dm_baskets AS MATERIALIZED (\n    {self.baskets}\n)"]

    @property
    def code_type(self) -> str:
        return "BIGINT" if self.group else "INTEGER" if self.dictionary else _OWN_CODE[self.item_type]

    @property
    def tables(self) -> str:
        """What a FROM clause must end in for `item` and `items` to work."""
        return ", __dm_dictionary d" if self.dictionary else ""

    def part(self, code: str) -> str:
        return f"({code} >> {PART_SHIFT})" if self.group else "0"

    def item_code(self, code: str) -> str:
        return f"({code} & {ITEM_MASK})" if self.group else code

    def item(self, code: str) -> str:
        return f"d.items[{self.item_code(code)}]" if self.dictionary else f"CAST({code} AS {self.item_type})"

    def items(self, codes: str) -> str:
        if self.dictionary:
            return f"list_transform({codes}, lambda __dm_code: {self.item('__dm_code')})"
        return f"CAST({codes} AS {self.item_type}[])"

    def names(self, codes: str) -> str:
        """The items as people know them."""
        if self.has_labels:
            return f"list_transform({codes}, lambda __dm_code: d.labels[{self.item_code('__dm_code')}])"
        return self.items(codes)


def type_of_items(item: Column) -> str:
    return item.type[: item.type.rindex("[")] if item.is_list else item.type


def item_rows(table: Table, basket: Column | None, item: Column, extras: str = "") -> str:
    """A query for `basket`, `item` and the `extras`, which are SQL over `s` that starts with a comma."""
    # Items are told apart by their exact spelling, as `recommend` must, whatever the column's collation.
    exact = ' COLLATE "C"' if type_of_items(item) == "VARCHAR" else ""
    value = f"s.{item.quoted}"
    if basket:
        key = f"s.{basket.quoted}"
        return f"SELECT {key} AS basket, {value}{exact} AS item{extras} FROM {table.scan} s WHERE {key} IS NOT NULL"
    # An empty basket gets a NULL item, so that it still counts in the total.
    return (
        "SELECT l.* EXCLUDE (items), "
        f"unnest(CASE WHEN len(l.items) > 0 THEN l.items ELSE [NULL] END){exact} AS item FROM "
        f"(SELECT row_number() OVER () AS basket, list_concat({value}, []) AS items{extras} FROM {table.scan} s) l"
    )


def side_by_side(rows: str, memory: float) -> str:
    """The query `rows` as a table, sorted if `__dm_rows` are too many to group within `memory` bytes."""
    if memory > _LOW_MEMORY:
        return f"({rows})"
    return render("basket_side_by_side", rows=rows, most_rows=int(memory // _BYTES_PER_LISTED_ROW))


def _listed(rows: str, memory: float) -> str:
    return f"SELECT list(c.code) AS codes FROM {side_by_side(rows, memory)} c GROUP BY c.basket"


def _kept(table: Table, rows: str, memory: float) -> str:
    """The clause `__dm_rows`. Most sources may give other rows if read again; Parquet is quicker to read than spill."""
    return f"__dm_rows AS {'NOT ' * (table.repeatable and memory <= _LOW_MEMORY)}MATERIALIZED ({rows})"


def _own_codes(table: Table, rows: str, code_type: str, memory: float) -> str:
    coded = f"SELECT r.basket, CAST(r.item AS {code_type}) AS code FROM ({rows}) r"
    if memory > _LOW_MEMORY:
        return _listed(coded, memory)
    return f"WITH {_kept(table, coded, memory)}\n    {_listed('FROM __dm_rows', memory)}"


def through_dictionary(table: Table, rows: str, item_type: str, memory: float) -> Encoding:
    baskets = _listed("SELECT r.basket, i.code FROM __dm_rows r LEFT JOIN __dm_items i ON i.item = r.item", memory)
    return Encoding(baskets, item_type, f"{_kept(table, rows, memory)},\n\n{render('basket_dictionary', labels='')}")


def encode(
    table: Table, basket: Column | None, item: Column, max_basket_size: int | None, memory: float = math.inf
) -> Encoding:
    """Without `basket`, `item` holds lists. `memory` is DuckDB's limit, in bytes."""
    item_type, rows = type_of_items(item), item_rows(table, basket, item)
    dictionary = ""
    if item_type not in _OWN_CODE:
        coded = through_dictionary(table, rows, item_type, memory)
        baskets, dictionary = coded.baskets, coded.dictionary
    elif basket:
        baskets = _own_codes(table, rows, _OWN_CODE[item_type], memory)
    else:
        baskets = f"SELECT coalesce(CAST(s.{item.quoted} AS {_OWN_CODE[item_type]}[]), []) AS codes FROM {table.scan} s"
    if max_basket_size is not None:
        baskets = (
            f"FROM ({baskets}) b\n"
            f"    WHERE CASE WHEN len(b.codes) <= {max_basket_size} THEN true "
            f"ELSE list_unique(b.codes) <= {max_basket_size} END"
        )
    return Encoding(baskets, item_type, dictionary)
