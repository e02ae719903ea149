"""The functions that mine baskets."""

from typing import Annotated, Any

from duckmine.baskets import queries, recommending
from duckmine.baskets.encoding import Encoding, encode
from duckmine.baskets.queries import DEFAULT_MAX_RESULTS, Search
from duckmine.database.text import literal
from duckmine.errors import Error
from duckmine.functions.declaration import Binding, Function, RowFunction, TableFunction, ValueFunction
from duckmine.functions.parameters import Choice, Kind, ListOf, Number, Source, Text, Whole

DEFAULT_SUPPORT = 0.01

MaxResults = Annotated[int, Whole("A larger result is refused.", 1)]
MaxLength = Annotated[int | None, Whole("Most items in an itemset or rule; NULL for no limit.", 1)]
MaxBasketSize = Annotated[int | None, Whole("Baskets with more distinct items are left out, from the total too.", 1)]
Engine = Annotated[str, Choice("What counts the supports; the results are the same.", "auto", "sql", "native")]


class _Baskets(Function):
    source: Annotated[Any, Source("One row per basket and item, or per basket.", as_written=True)]
    basket: Annotated[str | None, Text("The column that names the basket; left out if `item` is a list.")] = None
    item: Annotated[str | None, Text("The column of items, or of lists of items.")] = None

    def encoding(self, binding: Binding, max_basket_size: int | None) -> Encoding:
        table = binding.tables["source"]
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
        return encode(table, basket, item, max_basket_size)


class Cooccurrence(_Baskets, TableFunction):
    """How often each pair of items shares a basket."""

    function_name = "cooccurrence"
    returns = "`item_a, item_b, count, support, lift`: each pair once, `item_a < item_b`, in no set order"
    example = "FROM duckmine.cooccurrence('sales', basket := 'receipt', item := 'product', min_count := 5)"
    display_order = "count DESC, item_a, item_b"

    min_count: Annotated[int, Whole("Least number of baskets that hold the pair.", 1)] = 1
    engine: Engine = "auto"
    max_basket_size: MaxBasketSize = None
    max_results: MaxResults = 10 * DEFAULT_MAX_RESULTS

    def query(self, binding: Binding) -> str:
        encoding = self.encoding(binding, self.max_basket_size)
        return queries.cooccurrence(
            Search(
                encoding,
                0.0,
                self.min_count,
                2,
                self.max_results,
                self.engine,
                binding.owner,
                "raise min_count.",
            )
        )


class _Frequent(_Baskets):
    min_support: Annotated[
        float | None,
        Number(
            f"Least share of the baskets; {DEFAULT_SUPPORT} if `min_count` is not given either.",
            most=1,
            hint=" (for a number of baskets, use min_count)",
        ),
    ] = None
    min_count: Annotated[int | None, Whole("Least number of baskets.", 1)] = None
    max_length: MaxLength = None
    max_basket_size: MaxBasketSize = None
    max_results: MaxResults = DEFAULT_MAX_RESULTS

    def search(self, binding: Binding, engine: str) -> Search:
        neither = self.min_support is None and self.min_count is None
        return Search(
            self.encoding(binding, self.max_basket_size),
            DEFAULT_SUPPORT if neither else self.min_support or 0.0,
            self.min_count or 1,
            self.max_length,
            self.max_results,
            engine,
            binding.owner,
        )


class Itemsets(_Frequent, TableFunction):
    """The sets of items that enough baskets hold."""

    function_name = "itemsets"
    returns = "`items, length, count, support`, in no set order"
    example = "FROM duckmine.itemsets('sales', basket := 'receipt', item := 'product', min_support := 0.02)"
    display_order = "count DESC, length, items"

    engine: Engine = "auto"

    def query(self, binding: Binding) -> str:
        return queries.itemsets(self.search(binding, self.engine))


class _Rules(_Frequent):
    max_length: MaxLength = 4
    min_confidence: Annotated[
        float, Number("Least share of the antecedent's baskets that hold the consequent.", most=1)
    ] = 0.5
    min_lift: Annotated[float | None, Number("Least ratio of the confidence to the consequent's support.")] = None
    max_consequent: Annotated[int, Whole("Most items in a consequent.", 1)] = 1

    def check(self) -> None:
        if self.max_length == 1:
            raise Error("max_length is 1, but a rule has at least two items; set it to 2 or more.")

    def rules(self, binding: Binding, engine: str) -> str:
        search = self.search(binding, engine)
        return queries.rules(search, self.min_confidence, self.min_lift or 0.0, self.max_consequent)


class Rules(_Rules, TableFunction):
    """Association rules: baskets that hold the antecedent tend to hold the consequent."""

    function_name = "rules"
    returns = (
        "`antecedent, consequent, rule, count, support, confidence, lift, leverage, conviction`, highest lift first"
    )
    example = "CREATE TABLE cross_sell AS FROM duckmine.rules('sales', basket := 'receipt', item := 'product')"

    engine: Engine = "auto"

    def query(self, binding: Binding) -> str:
        return self.rules(binding, self.engine)


class RulesSql(_Rules, ValueFunction):
    """The text of one query that gives the result of `rules` on a DuckDB without duckmine."""

    function_name = "rules_sql"
    returns = "text"
    example = "SELECT duckmine.rules_sql('sales', basket := 'receipt', item := 'product')"

    dialect: Annotated[str, Choice("The database that will run the query.", "duckdb")] = "duckdb"

    def check(self) -> None:
        super().check()
        if self.source.startswith("__dm_frame_"):
            raise Error("source is a data frame, which other programs cannot name; pass a table name or a query.")

    def query(self, binding: Binding) -> str:
        return f"SELECT {literal(self.rules(binding, 'sql'))}"


class Recommend(RowFunction):
    """The best items to offer for a cart: by confidence, then lift, then item.

    A rule applies if the cart holds all of its antecedent. Items already in the cart are never offered.
    """

    function_name = "recommend"
    returns = "a list of `{item, confidence, lift, rule}`"
    example = "SELECT cart_id, duckmine.recommend('cross_sell', items, n := 3) FROM carts"

    rules: Annotated[Any, Source("A result of `rules`.")]
    items: Annotated[Any, ListOf(Kind("The cart, as a list of items."))]
    n: Annotated[int, Whole("Most items to offer.", 1)] = 5

    @classmethod
    def expression(cls, owner: str) -> str:
        return recommending.expression(owner)
