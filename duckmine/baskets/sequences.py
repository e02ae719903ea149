"""The query for rules over time: what a customer buys on one visit, and what on a later one."""

import re
import sys
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal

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

_DAY = 86_400 * 10**6
# The types whose values, without their decimal point, fit a BIGINT.
_FIXED_POINT = re.compile(r"U?(?:TINYINT|SMALLINT|INTEGER)|BIGINT|DECIMAL\((?:\d|1[0-8]),\s*(\d+)\)")
_COUNTING = TaskKind(
    "sequences",
    "duckmine.baskets.following:CountSequences",
    "antecedent INTEGER[], consequent INTEGER, "
    "count BIGINT, antecedent_count BIGINT, consequent_count BIGINT, gap DOUBLE",
)


@dataclass(frozen=True)
class Clock:
    """A time column as numbers: whole ticks, which are microseconds or units of its last digit, or else doubles."""

    column: Column
    min_gap: timedelta | float | None
    max_gap: timedelta | float | None

    @property
    def ticks(self) -> int:
        """How many make a day, or 1 of a column of numbers."""
        if not is_number_type(self.column.type):
            return _DAY
        fixed = _FIXED_POINT.fullmatch(self.column.type)
        return int(10 ** int(fixed[1] or 0)) if fixed else 1

    @property
    def rounding(self) -> float:
        """The share of its first time by which a gap may be off: as doubles, 0.4 - 0.3 is more than 0.1."""
        in_ticks = not is_number_type(self.column.type) or _FIXED_POINT.fullmatch(self.column.type)
        return 0.0 if in_ticks else sys.float_info.epsilon

    def time(self) -> str:
        """SQL over `s`. What is not finite is no time."""
        value = f"s.{self.column.quoted}"
        if self.rounding:
            # Only through its text does a FLOAT or a wide DECIMAL become the nearest double to what it reads.
            written = value if self.column.type == "DOUBLE" else f"CAST({value} AS VARCHAR)"
            return f"CASE WHEN isfinite(CAST({value} AS DOUBLE)) THEN CAST({written} AS DOUBLE) END"
        if is_number_type(self.column.type):
            scaled = value if self.ticks == 1 else f"{value} * CAST({self.ticks} AS DECIMAL(19, 0))"
            return f"CAST({scaled} AS BIGINT)"
        if not self.column.type.startswith(("DATE", "TIMESTAMP", "VARCHAR")) or self.column.is_list:
            raise Error(
                f"time is {self.column.name!r}, which is of type {self.column.type}; "
                "name a column of dates, timestamps or numbers."
            )
        if self.column.type.endswith("TIME ZONE"):
            return f"epoch_us({value})"
        local, zoned = (
            f"epoch_us({parsed('time', self.column, sql_type, 'a date such as 2024-01-31')})"
            for sql_type in ("TIMESTAMP", "TIMESTAMPTZ")
        )
        if self.column.type != "VARCHAR":
            return local
        # A cast to TIMESTAMP drops an offset; one to TIMESTAMPTZ would put other text in the connection's zone.
        has_offset = f"regexp_matches({value}, ':[0-9.]+ *[+-][0-9]')"
        return f"CASE WHEN {has_offset} THEN {zoned} ELSE {local} END"

    def gaps(self) -> tuple[float, float]:
        least, most = self._gap("min_gap", self.min_gap, 0.0), self._gap("max_gap", self.max_gap, float("inf"))
        if most < least or most == 0:
            raise Error(f"max_gap is {self.max_gap}, so nothing can follow; set it above zero, and to min_gap or more.")
        return least * (1 - 2 * self.rounding), most * (1 + 2 * self.rounding)

    def _gap(self, name: str, gap: timedelta | float | None, default: float) -> float:
        if gap is None:
            return default
        if isinstance(gap, timedelta) == is_number_type(self.column.type):
            wanted = "a number" if is_number_type(self.column.type) else "an interval, such as '30 days'"
            raise Error(f"{name} is {gap}, but time is of type {self.column.type}; give {wanted}.")
        return gap / timedelta(microseconds=1) if isinstance(gap, timedelta) else float(Decimal(str(gap)) * self.ticks)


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
    return with_clauses(
        *search.encoding.clauses,
        *totals(search),
        render("basket_sequences", patterns=_patterns(search.behind(), choice, clock), conditions=conditions),
        search.limited("__dm_kept", "__dm_rules", "rules"),
        select=rule_rows(search.encoding, "__dm_rules", (), {"median_gap": f"r.gap / {literal(float(clock.ticks))}"}),
    )


def _patterns(search: Search, choice: RuleChoice, clock: Clock) -> str:
    """A query for the frequent patterns of the customers' histories, with the columns of `_COUNTING`."""
    min_gap, max_gap = clock.gaps()
    limits = {"min_gap": min_gap, "max_gap": max_gap, "max_length": search.length_limit, "limit": search.max_results}
    too_many = search.too_many("patterns")
    if search.engine == "sql":
        in_sql = {name: literal(limit) for name, limit in limits.items()}
        if clock.rounding:
            leeway = f"{literal(clock.rounding)} * abs(v.time)"
            in_sql |= {"min_gap": f"{literal(min_gap)} - {leeway}", "max_gap": f"{literal(max_gap)} + {leeway}"}
        return render("basket_sequence_search", too_many=too_many, **in_sql)
    inputs = {
        "histories": "SELECT b.codes AS __dm_value FROM __dm_baskets b",
        "totals": f"SELECT {{'min_count': t.min_count, 'too_many': {too_many}}} AS __dm_value FROM __dm_totals t",
    }
    options = limits | {"min_confidence": choice.min_confidence, "rounding": clock.rounding}
    return _COUNTING.query(search.owner, options, inputs)
