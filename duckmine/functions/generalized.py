"""The function that mines rules whose conclusion is a choice of items."""

from typing import Annotated

from duckmine.baskets import generalized
from duckmine.baskets.search import DEFAULT_MAX_RESULTS, Search
from duckmine.errors import Error
from duckmine.functions.basket_inputs import (
    DEFAULT_SUPPORT,
    SUPPORT_HINT,
    Baskets,
    MaxBasketSize,
    MaxResults,
    least_support,
)
from duckmine.functions.declaration import Binding, TableFunction
from duckmine.functions.parameters import Flag, Number, Whole


def check_one_kind_of_doubt(max_disjunction: int | None, max_exceptions: int | None) -> None:
    if max_exceptions and (max_disjunction or 1) > 1:
        raise Error(
            f"max_exceptions is {max_exceptions} and max_disjunction is {max_disjunction}, but only a conclusion of "
            "one item may have exceptions; set max_disjunction to 1, or max_exceptions to 0."
        )


class GeneralizedRules(Baskets, TableFunction):
    """Every non-redundant rule "baskets with all of these items hold at least one of those"."""

    function_name = "generalized_rules"
    returns = "`antecedent, any_of, rule, count, exceptions`, commonest antecedent first"
    example = "FROM duckmine.generalized_rules('sales', basket := 'receipt', item := 'product', min_count := 20)"

    min_support: Annotated[
        float | None,
        Number(
            f"Least share of the baskets that hold the antecedent; {DEFAULT_SUPPORT} if there is no `min_count`.",
            most=1,
            hint=SUPPORT_HINT,
        ),
    ] = None
    min_count: Annotated[int | None, Whole("Least number of baskets that hold the antecedent.", 1)] = None
    max_disjunction: Annotated[
        int | None, Whole("Most items in a conclusion; 2 by default, or 1 with `max_exceptions`.", 1, 8)
    ] = None
    max_exceptions: Annotated[int, Whole("Most baskets that may lack a conclusion of one item.")] = 0
    prune_redundant: Annotated[bool, Flag("Also drop a rule whose conclusion follows from fewer items.")] = False
    max_length: Annotated[int | None, Whole("Most items in an antecedent; NULL for no limit.", 1)] = None
    max_basket_size: MaxBasketSize = None
    max_results: MaxResults = DEFAULT_MAX_RESULTS

    def check(self) -> None:
        check_one_kind_of_doubt(self.max_disjunction, self.max_exceptions)

    def query(self, binding: Binding) -> str:
        search = Search(
            self.encoding(binding, None, self.max_basket_size),
            [least_support(self.min_support, self.min_count)],
            self.min_count or 1,
            self.max_length,
            self.max_results,
            "native",
            binding.owner,
            kind="free",
        )
        width = self.max_disjunction or (1 if self.max_exceptions else 2)
        return generalized.rules(search, width, self.max_exceptions, self.prune_redundant)
