"""Encoding baskets that come with more than items: groups, virtual items, parts, amounts, labels, or whole rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from duckmine.baskets.columns import tagged
from duckmine.baskets.encoding import PART_SHIFT, Encoding, item_rows, side_by_side, type_of_items
from duckmine.database.sources import Column, Table
from duckmine.database.text import literal, render
from duckmine.errors import Error
from duckmine.features.inputs import is_number_type

# A column of numbers with no more distinct values than this is not cut into bins.
_MOST_UNBINNED_VALUES = 5


@dataclass(frozen=True)
class Extras:
    taxonomy: Table | None = None
    virtual_items: Sequence[Column] = ()
    group: Column | None = None
    amount: str | None = None
    """SQL over `s`."""
    label: Column | None = None

    def selected(self) -> str:
        columns = {
            "part": f"s.{self.group.quoted}" if self.group else "0",
            "amount": self.amount or "CAST(NULL AS INTEGER)",
            "label": self.label and f"CAST(s.{self.label.quoted} AS VARCHAR)",
            "virtual": self.virtual_items and f"[{', '.join(map(tagged, self.virtual_items))}]",
        }
        return ", ".join(f'{sql} AS "{name}"' for name, sql in columns.items() if sql)


def encode_items(
    table: Table, basket: Column | None, item: Column, extras: Extras, max_basket_size: int | None, memory: float
) -> Encoding:
    rows = item_rows(table, basket, item, ", " + extras.selected())
    item_type = type_of_items(item)
    if extras.taxonomy or extras.virtual_items:
        rows, item_type = f"SELECT r.* REPLACE (CAST(r.item AS VARCHAR) AS item) FROM ({rows}) r", "VARCHAR"
    return _encode([], f"({rows})", item_type, extras, max_basket_size, memory, "sum" if basket else "max")


def encode_cells(
    table: Table,
    columns: Sequence[Column],
    bins: Mapping[Column, list[float]],
    extras: Extras,
    max_basket_size: int | None,
    memory: float,
    *,
    numbers_are_text: bool,
) -> Encoding:
    """Each row is a basket of `column=value` items."""

    def cell(column: Column) -> str:
        value = f"s.{column.quoted}"
        if column.type in ("FLOAT", "DOUBLE"):
            value = f"CASE WHEN NOT isnan({value}) THEN {value} END"
        number = value if is_number_type(column.type) or numbers_are_text or column in bins else "NULL"
        if column.type == "FLOAT":
            # Widened directly, 0.7 would fall just below an edge at 0.7.
            number = f"CAST({number} AS VARCHAR)"
        return (
            f"{{'name': {literal(column.name)}, 'text': CAST({value} AS VARCHAR), "
            f"'number': TRY_CAST({number} AS DOUBLE)}}"
        )

    given = "".join(f"WHEN c.name = {literal(column.name)} THEN {literal(edges)} " for column, edges in bins.items())
    cells = render(
        "basket_cells",
        source=table.scan,
        extras=extras.selected(),
        cells=", ".join(map(cell, columns)),
        given=f"CASE {given}END" if bins else "NULL",
        most_values=_MOST_UNBINNED_VALUES,
    )
    return _encode([cells], "__dm_binned", "VARCHAR", extras, max_basket_size, memory, "max")


def _encode(
    clauses: list[str],
    lines: str,
    item_type: str,
    extras: Extras,
    max_basket_size: int | None,
    memory: float,
    combine: str,
) -> Encoding:
    small = f" QUALIFY count(DISTINCT l.item) OVER (PARTITION BY l.part, l.basket) <= {max_basket_size}"
    kept = "MATERIALIZED " if extras.taxonomy or extras.virtual_items or extras.label else ""
    clauses = [*clauses, f"__dm_lines AS {kept}(FROM {lines} l{small if max_basket_size else ''})"]
    rows = ["SELECT l.part, l.basket, l.item, l.amount FROM __dm_lines l"]
    if extras.virtual_items:
        rows.append("SELECT DISTINCT l.part, l.basket, unnest(l.virtual), NULL FROM __dm_lines l")
    if extras.taxonomy:
        clauses.append(_taxonomy(extras.taxonomy))
        rows.append("FROM __dm_in_groups")
    listed = ""
    if extras.label:
        clauses.append(render("basket_labels"))
        label = "coalesce((SELECT trim(l.label) FROM __dm_labels l WHERE l.item = i.item), CAST(i.item AS VARCHAR))"
        listed = f", list({label} ORDER BY i.code ASC) AS labels"
    clauses += [f"__dm_rows AS MATERIALIZED ({' UNION ALL '.join(rows)})", render("basket_dictionary", labels=listed)]
    code, parts = "0 AS part, i.code", ""
    if extras.group:
        clauses.append(
            "__dm_groups AS MATERIALIZED (\n    SELECT r.part AS value, row_number() OVER "
            "(ORDER BY r.part ASC NULLS LAST) - 1 AS part FROM __dm_rows r GROUP BY r.part\n)"
        )
        code = f"g.part, (g.part << {PART_SHIFT}) + i.code AS code"
        parts = " JOIN __dm_groups g ON g.value IS NOT DISTINCT FROM r.part"
    clauses.append(
        f"__dm_coded AS NOT MATERIALIZED (\n    SELECT r.basket, r.amount, {code}\n"
        f"    FROM __dm_rows r LEFT JOIN __dm_items i ON i.item = r.item{parts}\n)"
    )
    if extras.taxonomy:
        clauses.append(
            "__dm_kin AS MATERIALIZED (\n    SELECT i.code, g.code AS ancestor FROM __dm_ancestry a\n"
            "    JOIN __dm_items i ON i.item = a.item JOIN __dm_items g ON g.item = a.ancestor\n)"
        )
    coded = side_by_side("SELECT n.basket, n.part, n.code FROM __dm_coded n", memory)
    return Encoding(
        f"SELECT c.part, list(c.code) AS codes FROM {coded} c GROUP BY c.part, c.basket",
        item_type,
        ",\n\n".join(clauses),
        extras.group,
        has_taxonomy=extras.taxonomy is not None,
        has_labels=extras.label is not None,
        combine_amounts=combine if extras.amount else "",
    )


def _taxonomy(taxonomy: Table) -> str:
    item, *groups = taxonomy.columns
    if not groups:
        raise Error(f"taxonomy has only the column {item.name!r}; give the item, then its groups from fine to coarse.")
    return render(
        "basket_taxonomy",
        taxonomy=taxonomy.scan,
        levels=", ".join([f"CAST(s.{item.quoted} AS VARCHAR)", *map(tagged, groups)]),
        depth=len(taxonomy.columns),
        unmatched=literal(
            f"taxonomy starts with the column {item.name!r}, which holds no item of source; put the items first."
        ),
    )
