"""The parameters that the basket functions share: what the baskets are, and how far to search them."""

from typing import Annotated, Any

from duckmine.baskets import columns
from duckmine.baskets.constraints import Constraints
from duckmine.baskets.encoding import Encoding, encode
from duckmine.baskets.enriching import Extras, encode_cells, encode_items
from duckmine.baskets.search import DEFAULT_MAX_RESULTS, Search
from duckmine.database.sources import Column, Table, is_csv
from duckmine.errors import Error
from duckmine.features.inputs import is_number_type
from duckmine.functions.declaration import Binding, Function
from duckmine.functions.parameters import Choice, Kind, ListOf, Number, Source, Struct, Text, Whole

DEFAULT_SUPPORT = 0.01
_GROUP_MIN_COUNT = 5


class _Supports(ListOf):
    def check(self, name: str, value: Any) -> Any:
        shares = super().check(name, value)
        # In the shell, 0,01 with a decimal comma would pass for a list.
        if not shares or (len(shares) > 1 and 0 in shares):
            raise Error(f"{name} is {value}, but it must be a number such as 0.01, or a list of numbers above 0.")
        return shares


class _Item(Kind):
    expected = "an item"

    def check(self, name: str, value: Any) -> Any:
        return self.refuse(name, value) if value is None else value


def item_list(help: str) -> ListOf:
    return ListOf(_Item(help))


class Edge(Number):
    def __init__(self, help: str) -> None:
        super().__init__(help, float("-inf"))
        self.expected = "a number"


MaxResults = Annotated[int, Whole("A larger result is refused.", 1)]
MaxLength = Annotated[int | None, Whole("Most items in an itemset or rule; NULL for no limit.", 1)]
MaxBasketSize = Annotated[int | None, Whole("Baskets with more distinct items are left out, from the total too.", 1)]
Engine = Annotated[str, Choice("What counts the supports; the results are the same.", "auto", "sql", "native")]


Quantity = Annotated[str | None, Text("A column; only rows where it is positive are read.")]
MinConfidence = Annotated[float, Number("Least share of the antecedent's baskets that hold the consequent.", most=1)]
MinLift = Annotated[float | None, Number("Least ratio of the confidence to the consequent's support.")]
SUPPORT_HINT = " (for a number of baskets, use min_count)"


def least_support(min_support: float | None, min_count: int | None) -> float:
    return DEFAULT_SUPPORT if min_support is None and min_count is None else min_support or 0.0


def check_rule_length(max_length: int | None) -> None:
    if max_length == 1:
        raise Error("max_length is 1, but a rule has at least two items; set it to 2 or more.")


class Baskets(Function):
    source: Annotated[Any, Source("One row per basket and item, or per basket.", as_written=True)]
    basket: Annotated[str | None, Text("The column that names the basket; left out if `item` is a list.")] = None
    item: Annotated[str | None, Text("The column of items, or of lists of items.")] = None

    def basket_and_item(self, table: Table) -> tuple[Column | None, Column]:
        if self.item is None:
            raise Error(f"{self.function_name} needs item, the name of the column that holds the items.")
        item = table.column("item", self.item)
        if self.basket is None and not item.is_list:
            raise Error(f"{self.function_name} needs basket, since the item column {item.name!r} does not hold lists.")
        basket = None if self.basket is None else table.column("basket", self.basket)
        if self.basket is not None and item.is_list:
            raise Error(f"basket is {self.basket!r}, but {item.name!r} holds lists, a basket a row; leave basket out.")
        if basket == item:
            raise Error(f"basket and item are both {item.name!r}; name two different columns.")
        return basket, item

    def encoding(self, binding: Binding, quantity: str | None, max_basket_size: int | None) -> Encoding:
        table = columns.purchases(binding.tables["source"], quantity)
        return encode(table, *self.basket_and_item(table), max_basket_size, binding.memory)


class Frequent(Baskets):
    min_support: Annotated[
        float | list[float] | None,
        _Supports(
            Number(
                f"Least share of the baskets, or a list with one for each length; {DEFAULT_SUPPORT} if there is no "
                "`min_count` or `top_k`.",
                most=1,
                hint=SUPPORT_HINT,
            )
        ),
    ] = None
    min_count: Annotated[
        int | None, Whole(f"Least number of baskets; {_GROUP_MIN_COUNT} by default with `group_by`.", 1)
    ] = None
    max_length: MaxLength = None
    max_basket_size: MaxBasketSize = None
    max_results: MaxResults = DEFAULT_MAX_RESULTS
    top_k: Annotated[int | None, Whole("Keep only this many, the most frequent; needs no threshold.", 1)] = None
    ignore_items: Annotated[list[Any] | None, item_list("Items to leave out; their baskets still count.")] = None
    taxonomy: Annotated[Any, Source("A table: the item, then its groups from fine to coarse.", as_written=True)] = None
    virtual_items: Annotated[
        list[str] | None, ListOf(Text("Columns whose values join the basket as `column=value` items."))
    ] = None
    group_by: Annotated[str | None, Text("A column, such as the store; each of its values is mined apart.")] = None
    quantity: Quantity = None
    amount: Annotated[str | None, Text("A column, such as revenue, to sum over each result's items and baskets.")] = (
        None
    )
    item_label: Annotated[str | None, Text("A column of descriptions; each item is shown by its commonest.")] = None
    bins: Annotated[
        dict[str, list[float]] | None,
        Struct(ListOf(Edge("With neither `basket` nor `item`: where to cut columns of numbers.")), "{age: [25, 40]}"),
    ] = None

    def default_thresholds(self) -> tuple[float, int]:
        """The support and count for a call that gives neither."""
        return 0.0 if self.top_k else DEFAULT_SUPPORT, 1

    def search(self, binding: Binding, engine: str, constraints: Constraints, kind: str = "all") -> Search:
        neither = self.min_support is None and self.min_count is None
        support, count = self.default_thresholds() if neither else (0.0, 1)
        return Search(
            self._enriched(binding),
            self.min_support if isinstance(self.min_support, list) else [support],
            self.min_count or max(count, _GROUP_MIN_COUNT if self.group_by else 1),
            self.max_length,
            self.max_results,
            engine,
            binding.owner,
            constraints=constraints,
            kind=kind,
            top_k=self.top_k,
            counted=binding.counted,
        )

    def _enriched(self, binding: Binding) -> Encoding:
        table = columns.purchases(binding.tables["source"], self.quantity)
        extras = Extras(
            binding.tables.get("taxonomy"),
            tuple(table.column("virtual_items", name) for name in self.virtual_items or ()),
            table.column("group_by", self.group_by) if self.group_by else None,
            self.amount and columns.number(table, "amount", self.amount, "DECIMAL(38, 9)"),
            table.column("item_label", self.item_label) if self.item_label else None,
        )
        if self.basket is None and self.item is None:
            return self._whole_rows(table, extras, binding.memory)
        if self.bins:
            raise Error(f"bins is {self.bins}, but it is for tables whose rows are baskets; leave out basket and item.")
        if extras == Extras():
            return self.encoding(binding, self.quantity, self.max_basket_size)
        basket, item = self.basket_and_item(table)
        if extras.label and basket is None:
            raise Error(f"item_label is {self.item_label!r}, but item holds lists; give one row per basket and item.")
        return encode_items(table, basket, item, extras, self.max_basket_size, binding.memory)

    def _whole_rows(self, table: Table, extras: Extras, memory: float) -> Encoding:
        for name in ("virtual_items", "item_label"):
            if value := getattr(self, name):
                raise Error(
                    f"{name} is {value!r}, but every column is already an item; give basket and item, or drop it."
                )
        used = {table.find(name) for name in (self.group_by, self.quantity, self.amount) if name}
        items = [column for column in table.columns if column not in used]
        if not items or any(column.is_list for column in items):
            raise Error(f"{self.function_name} needs item, the name of the column that holds the items.")
        bins = {table.column("bins", name): edges for name, edges in (self.bins or {}).items()}
        from_csv = is_csv(self.source)
        for column, edges in bins.items():
            if not edges or not (is_number_type(column.type) or from_csv):
                raise Error(f"bins.{column.name} is {edges}, but it takes a column of numbers and at least one edge.")
        return encode_cells(table, items, bins, extras, self.max_basket_size, memory, numbers_are_text=from_csv)
