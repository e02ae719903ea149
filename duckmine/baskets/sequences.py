"""The query for rules over time: what a customer buys on one visit, and what on a later one."""

from dataclasses import dataclass, replace
from datetime import timedelta

from duckmine.baskets.columns import parsed
from duckmine.baskets.encoding import Encoding, item_rows, side_by_side, through_dictionary
from duckmine.baskets.measures import rule_measure
from duckmine.baskets.queries import RuleChoice, rule_rows
from duckmine.baskets.search import Search, totals
from duckmine.database.runs import TaskKind
from duckmine.database.sources import Column, Table
from duckmine.database.text import literal, render, with_clauses
from duckmine.errors import Error
from duckmine.features.inputs import is_number_type

_DAY = 86_400e6
_COUNTING = TaskKind(
    "sequences",
    "duckmine.baskets.following:CountSequences",
    "antecedent INTEGER[], consequent INTEGER, "
    "count BIGINT, antecedent_count BIGINT, consequent_count BIGINT, gap DOUBLE",
)


@dataclass(frozen=True)
class Clock:
    """A time column as numbers: its own, or else microseconds."""

    column: Column
    min_gap: timedelta | float | None
    max_gap: timedelta | float | None

    def time(self) -> str:
        """SQL over `s`. What is not finite is no time."""
        if is_number_type(self.column.type):
            number = f"CAST(s.{self.column.quoted} AS DOUBLE)"
            return f"CASE WHEN isfinite({number}) THEN {number} END"
        if not self.column.type.startswith(("DATE", "TIMESTAMP", "VARCHAR")) or self.column.is_list:
            raise Error(
                f"time is {self.column.name!r}, which is of type {self.column.type}; "
                "name a column of dates, timestamps or numbers."
            )
        if self.column.type.endswith("TIME ZONE"):
            return f"CAST(epoch_us(s.{self.column.quoted}) AS DOUBLE)"
        local, zoned = (
            f"epoch_us({parsed('time', self.column, sql_type, 'a date such as 2024-01-31')})"
            for sql_type in ("TIMESTAMP", "TIMESTAMPTZ")
        )
        if self.column.type != "VARCHAR":
            return f"CAST({local} AS DOUBLE)"
        # A cast to TIMESTAMP drops an offset; one to TIMESTAMPTZ would put other text in the connection's zone.
        has_offset = f"regexp_matches(s.{self.column.quoted}, ':[0-9.]+ *[+-][0-9]')"
        return f"CAST(CASE WHEN {has_offset} THEN {zoned} ELSE {local} END AS DOUBLE)"

    def gaps(self) -> tuple[float, float]:
        least, most = self._gap("min_gap", self.min_gap, 0.0), self._gap("max_gap", self.max_gap, float("inf"))
        if most < least or most == 0:
            raise Error(f"max_gap is {self.max_gap}, so nothing can follow; set it above zero, and to min_gap or more.")
        return least, most

    def _gap(self, name: str, gap: timedelta | float | None, default: float) -> float:
        if gap is None:
            return default
        if isinstance(gap, timedelta) == is_number_type(self.column.type):
            wanted = "a number" if is_number_type(self.column.type) else "an interval, such as '30 days'"
            raise Error(f"{name} is {gap}, but time is of type {self.column.type}; give {wanted}.")
        return gap / timedelta(microseconds=1) if isinstance(gap, timedelta) else gap


def encode_histories(table: Table, customer: Column, item: Column, clock: Clock, memory: float) -> Encoding:
    rows = item_rows(table, customer, item, f", {clock.time()} AS time")
    # A row without an item or a time gets the code 0.
    events = (
        "SELECT r.basket, coalesce(r.time, 0) AS time, CASE WHEN r.time IS NULL THEN 0 ELSE coalesce(i.code, 0) END "
        "AS code FROM __dm_rows r LEFT JOIN __dm_items i ON i.item = r.item"
    )
    histories = render("basket_histories", events=side_by_side(events, memory))
    return replace(through_dictionary(table, rows, item.type, memory), baskets=histories)


def sequence_rules(search: Search, choice: RuleChoice, clock: Clock) -> str:
    conditions = (
        f"{rule_measure('confidence')} >= {literal(choice.min_confidence)} AND "
        f"{rule_measure('lift', baskets='t.baskets')} >= {literal(choice.min_lift)}"
    )
    gap = "r.gap" if is_number_type(clock.column.type) else f"r.gap / {literal(_DAY)}"
    return with_clauses(
        *search.encoding.clauses,
        *totals(search),
        render("basket_sequences", patterns=_patterns(search.behind(), choice, clock), conditions=conditions),
        search.limited("__dm_kept", "__dm_rules", "rules"),
        select=rule_rows(search.encoding, "__dm_rules", (), {"median_gap": gap}),
    )


def _patterns(search: Search, choice: RuleChoice, clock: Clock) -> str:
    """A query for the frequent patterns of the customers' histories, with the columns of `_COUNTING`."""
    min_gap, max_gap = clock.gaps()
    limits = {"min_gap": min_gap, "max_gap": max_gap, "max_length": search.length_limit, "limit": search.max_results}
    too_many = search.too_many("patterns")
    if search.engine == "sql":
        return render("basket_sequence_search", too_many=too_many, **{k: literal(v) for k, v in limits.items()})
    inputs = {
        "histories": "SELECT b.codes AS __dm_value FROM __dm_baskets b",
        "totals": f"SELECT {{'min_count': t.min_count, 'too_many': {too_many}}} AS __dm_value FROM __dm_totals t",
    }
    return _COUNTING.query(search.owner, limits | {"min_confidence": choice.min_confidence}, inputs)
