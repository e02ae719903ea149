"""The functions that turn rules into offers, and test them."""

from typing import Annotated, Any

from duckmine.baskets import recommending
from duckmine.functions.basket_inputs import Baskets, Engine, MaxBasketSize, MaxLength, MinConfidence, Quantity
from duckmine.functions.baskets import RuleMining
from duckmine.functions.declaration import Binding, Function, RowFunction, TableFunction
from duckmine.functions.parameters import Kind, ListOf, Source, Whole

_DEFAULT_COUNT = 5


class Recommender(RuleMining, TableFunction):
    """Rules for `recommend`, with defaults that give every cart an offer.

    Without `min_support` or `min_count`, a rule needs 5 baskets. Each item is also a rule with an empty antecedent,
    so best sellers fill in where no rule does better.
    """

    function_name = "recommender"
    returns = "the columns of `rules`"
    example = "CREATE TABLE offers AS FROM duckmine.recommender('sales', basket := 'receipt', item := 'product')"

    max_length: MaxLength = 2
    max_basket_size: MaxBasketSize = 50
    min_confidence: MinConfidence = 0.05
    engine: Engine = "auto"

    def default_thresholds(self) -> tuple[float, int]:
        return 0.0, _DEFAULT_COUNT

    def query(self, binding: Binding) -> str:
        offers = self.rules(binding, self.engine, best_sellers=True)
        return recommending.unless_none(offers, binding.tables["source"], self.max_basket_size)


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


class _RulesFirst(Function):
    rules: Annotated[Any, Source("A result of `recommender` or `rules`, mined from other baskets than `source`.")]


class HitRate(Baskets, _RulesFirst, TableFunction):
    """How often `recommend` finds an item hidden from a basket, against offering the best sellers.

    Baskets of fewer than two items are not tried.
    """

    function_name = "hit_rate"
    returns = "`method, hit_rate, coverage, baskets`: a row for the rules, and one for best sellers"
    example = "FROM duckmine.hit_rate('offers', 'sales', basket := 'receipt', item := 'product')"

    n: Annotated[int, Whole("Items offered for each basket.", 1)] = 5
    seed: Annotated[int, Whole("Chooses the hidden items.")] = 0
    quantity: Quantity = None

    def query(self, binding: Binding) -> str:
        encoding = self.encoding(binding, self.quantity, None)
        return recommending.hit_rate(binding.owner, binding.tables["rules"], encoding, self.n, self.seed)
