"""The functions that mine baskets."""

import math
from dataclasses import replace
from typing import Annotated, Any

from duckmine.baskets import queries
from duckmine.baskets.constraints import Constraints
from duckmine.baskets.measures import MEASURES
from duckmine.baskets.search import DEFAULT_MAX_RESULTS, Search
from duckmine.database.sources import check_nameable
from duckmine.database.text import literal
from duckmine.errors import Error
from duckmine.functions.basket_inputs import (
    Baskets,
    Engine,
    Frequent,
    MaxBasketSize,
    MaxLength,
    MaxResults,
    MinConfidence,
    MinLift,
    Quantity,
    check_rule_length,
    item_list,
)
from duckmine.functions.declaration import Binding, TableFunction, ValueFunction
from duckmine.functions.parameters import Choice, Flag, ListOf, Number, Whole


class Cooccurrence(Baskets, TableFunction):
    """How often each pair of items shares a basket."""

    function_name = "cooccurrence"
    returns = "`item_a, item_b, count, support, lift`: each pair once, `item_a < item_b`, in no set order"
    example = "FROM duckmine.cooccurrence('sales', basket := 'receipt', item := 'product', min_count := 5)"
    display_order = "count DESC, item_a, item_b"

    min_count: Annotated[int, Whole("Least number of baskets that hold the pair.", 1)] = 1
    engine: Engine = "auto"
    max_basket_size: MaxBasketSize = None
    max_results: MaxResults = 10 * DEFAULT_MAX_RESULTS
    quantity: Quantity = None

    def query(self, binding: Binding) -> str:
        return queries.cooccurrence(self.search(binding))

    def search(self, binding: Binding) -> Search:
        encoding = self.encoding(binding, self.quantity, self.max_basket_size)
        limits = self.min_count, 2, self.max_results
        return Search(encoding, [0.0], *limits, self.engine, binding.owner, "raise min_count.", counted=binding.counted)


class Itemsets(Frequent, TableFunction):
    """The sets of items that enough baskets hold."""

    function_name = "itemsets"
    returns = "`items, length, count, support`, in no set order"
    example = "FROM duckmine.itemsets('sales', basket := 'receipt', item := 'product', min_support := 0.02)"
    display_order = "count DESC, length, items"

    engine: Engine = "auto"
    kind: Annotated[
        str,
        Choice(
            "Closed: no superset has its count. Maximal: no superset is frequent. Free: no subset has its count.",
            "all",
            "closed",
            "maximal",
            "free",
        ),
    ] = "all"

    def check(self) -> None:
        if self.kind != "all" and isinstance(self.min_support, list) and len(self.min_support) > 1:
            raise Error(f"min_support is {self.min_support}, but {self.kind} itemsets take only one; give a number.")
        if self.kind == "maximal" and self.top_k and self.min_support is None and self.min_count is None:
            raise Error("kind is 'maximal', which depends on a threshold; give min_support or min_count with top_k.")

    def query(self, binding: Binding) -> str:
        return queries.itemsets(self.search(binding, self.engine, Constraints(self.ignore_items), self.kind))


class RuleMining(Frequent):
    max_length: MaxLength = 4
    min_confidence: MinConfidence = 0.5
    min_lift: MinLift = None
    max_consequent: Annotated[int, Whole("Most items in a consequent.", 1)] = 1
    antecedent_in: Annotated[list[Any] | None, item_list("The only items that an antecedent may hold.")] = None
    consequent_in: Annotated[list[Any] | None, item_list("The only items that a consequent may hold.")] = None
    prune_redundant: Annotated[
        bool, Flag("Drop a rule if one with part of its antecedent is at least as confident.")
    ] = False
    significance: Annotated[
        float | None,
        Number("The accepted risk, such as 0.05, that any rule returned is an accident.", most=0.5, above=True),
    ] = None
    measures: Annotated[
        list[str] | None, ListOf(Choice("More columns, such as `chi_square`; docs/measures.md lists them.", *MEASURES))
    ] = None

    def check(self) -> None:
        check_rule_length(self.max_length)
        for name in ("antecedent_in", "consequent_in"):
            if getattr(self, name) == []:
                raise Error(f"{name} is [], which allows no rule; list some items, or leave it out.")

    def rules(self, binding: Binding, engine: str, *, best_sellers: bool = False) -> str:
        constraints = Constraints(self.ignore_items, self.antecedent_in, self.consequent_in, self.max_consequent == 1)
        choice = queries.RuleChoice(
            self.min_confidence,
            self.min_lift or 0.0,
            self.max_consequent,
            self.prune_redundant,
            self.significance,
            self.measures or (),
            best_sellers,
        )
        return queries.rules(self.search(binding, engine, constraints), choice)


class Rules(RuleMining, TableFunction):
    """Association rules: baskets that hold the antecedent tend to hold the consequent."""

    function_name = "rules"
    returns = (
        "`antecedent, consequent, rule, count, support, confidence, lift, leverage, conviction`, highest lift first"
    )
    example = "CREATE TABLE cross_sell AS FROM duckmine.rules('sales', basket := 'receipt', item := 'product')"

    engine: Engine = "auto"

    def query(self, binding: Binding) -> str:
        return self.rules(binding, self.engine)


class RulesSql(RuleMining, ValueFunction):
    """The text of one query that gives the result of `rules` on a DuckDB without duckmine."""

    function_name = "rules_sql"
    returns = "text"
    example = "SELECT duckmine.rules_sql('sales', basket := 'receipt', item := 'product')"

    dialect: Annotated[str, Choice("The database that will run the query.", "duckdb")] = "duckdb"

    def check(self) -> None:
        super().check()
        for name in self.sources():
            check_nameable(name, getattr(self, name) or "")

    def query(self, binding: Binding) -> str:
        elsewhere = replace(binding, memory=math.inf)  # This database's limit says nothing of the other's.
        return f"SELECT {literal(self.rules(elsewhere, 'sql'))}"
