"""The function that mines purchases over time."""

import re
from datetime import timedelta
from typing import Annotated, Any

from duckmine.baskets import columns, sequences
from duckmine.baskets.queries import RuleChoice
from duckmine.baskets.search import DEFAULT_MAX_RESULTS, Search
from duckmine.errors import Error
from duckmine.functions.basket_inputs import (
    DEFAULT_SUPPORT,
    SUPPORT_HINT,
    Engine,
    MaxLength,
    MaxResults,
    MinLift,
    Quantity,
    check_rule_length,
    least_support,
)
from duckmine.functions.declaration import Binding, TableFunction
from duckmine.functions.parameters import Number, Source, Text, Whole

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 7 * 86_400, "month": 30 * 86_400}
_SPAN = re.compile(rf"\s*(\d{{1,7}}(?:\.\d+)?)\s*({'|'.join(_SECONDS)})s?\s*", re.I)


class _Gap(Number):
    def __init__(self, help: str) -> None:
        super().__init__(help)
        self.expected = "an interval such as '30 days', or a number if time is one, and not negative"

    def check(self, name: str, value: Any) -> Any:
        if isinstance(value, str) and (span := _SPAN.fullmatch(value)):
            return timedelta(seconds=float(span[1]) * _SECONDS[span[2].lower()])
        if isinstance(value, timedelta) and value >= timedelta(0):
            return value
        return super().check(name, value)


class SequenceRules(TableFunction):
    """Rules over time: customers who buy the antecedent on one visit buy the consequent strictly later.

    Counts, supports and confidences are of customers.
    """

    function_name = "sequence_rules"
    returns = "the columns of `rules`, and `median_gap`, in days or in the units of a numeric `time`"
    example = (
        "FROM duckmine.sequence_rules('examples/invoices.csv', customer := 'customer', item := 'code', "
        "time := 'day', max_gap := '30 days')"
    )

    source: Annotated[Any, Source("One row per customer, time and item.", as_written=True)]
    customer: Annotated[str, Text("The column that names the customer.")]
    item: Annotated[str, Text("The column of items.")]
    time: Annotated[str, Text("A column of dates, timestamps or numbers.")]
    min_support: Annotated[
        float | None,
        Number(
            f"Least share of the customers; {DEFAULT_SUPPORT} if there is no `min_count`.", most=1, hint=SUPPORT_HINT
        ),
    ] = None
    min_count: Annotated[int | None, Whole("Least number of customers.", 1)] = None
    max_length: MaxLength = 2
    min_confidence: Annotated[
        float, Number("Least share of the antecedent's customers who go on to the consequent.", most=1)
    ] = 0.5
    min_lift: MinLift = None
    min_gap: Annotated[timedelta | str | float | None, _Gap("Least time from antecedent to consequent.")] = None
    max_gap: Annotated[timedelta | str | float | None, _Gap("Most time from antecedent to consequent.")] = None
    max_results: MaxResults = DEFAULT_MAX_RESULTS
    quantity: Quantity = None
    engine: Engine = "auto"

    def check(self) -> None:
        check_rule_length(self.max_length)

    def query(self, binding: Binding) -> str:
        table = columns.purchases(binding.tables["source"], self.quantity)
        customer, item, time = (table.column(name, getattr(self, name)) for name in ("customer", "item", "time"))
        if len({customer, item, time}) < 3:
            names = f"{customer.name!r}, {item.name!r} and {time.name!r}"
            raise Error(f"customer, item and time are {names}; name three different columns.")
        if item.is_list:
            raise Error(f"item is {item.name!r}, which holds lists; unnest it to one row per item.")
        assert not isinstance(self.min_gap, str) and not isinstance(self.max_gap, str)
        clock = sequences.Clock(time, self.min_gap, self.max_gap)
        encoding = sequences.encode_histories(table, customer, item, clock, binding.memory)
        support = least_support(self.min_support, self.min_count)
        search = Search(
            encoding, [support], self.min_count or 1, self.max_length, self.max_results, self.engine, binding.owner
        )
        return sequences.sequence_rules(search, RuleChoice(self.min_confidence, self.min_lift or 0.0), clock)
