"""Assembles the templates in sql/ into one query: encode, count by either engine, then derive."""

import sys
from dataclasses import dataclass, replace

from duckmine.baskets.measures import FORMULAS, measure
from duckmine.database.runs import TaskKind
from duckmine.database.sources import Column, Table
from duckmine.database.text import literal, render, with_clauses

COUNTING = TaskKind("itemsets", "duckmine.baskets.counting:CountItemsets", "codes INTEGER[], count BIGINT")

DEFAULT_MAX_RESULTS = 10_000_000
_NO_MAX_LENGTH = 2**30

# The SQL engine's work is counted in joined pairs. It does about this many while a compiled kernel loads.
_KERNEL_START_UP_WORK = 15e6
_WORK_PER_ROW = 10

_ITEMS = "(SELECT list(i.item ORDER BY i.code ASC) FROM __dm_items i)"
_NAMES = "(SELECT list(CAST(i.item AS VARCHAR) ORDER BY i.code ASC) FROM __dm_items i)"


@dataclass(frozen=True)
class Search:
    """Which itemsets to count, and how."""

    rows: str
    min_support: float
    min_count: int
    max_length: int | None
    max_results: int
    engine: str
    owner: str
    remedy: str = "raise min_support or min_count, or lower max_length."


def basket_rows(table: Table, basket: Column | None, item: Column, max_basket_size: int | None) -> str:
    """A query for `basket, item`. A basket with no items has one row, with a NULL item."""
    value = f"s.{item.quoted}"
    if item.is_list and basket is None:
        rows = (
            "SELECT l.basket, unnest(CASE WHEN len(l.items) > 0 THEN l.items ELSE [NULL] END) AS item\n"
            f"    FROM (SELECT row_number() OVER () AS basket, list_concat({value}, []) AS items "
            f"FROM {table.scan} s) l"
        )
    else:
        assert basket
        key = f"s.{basket.quoted}"
        rows = f"SELECT {key} AS basket, {value} AS item FROM {table.scan} s WHERE {key} IS NOT NULL"
    if max_basket_size is None:
        return rows
    return render("basket_size_limit", rows=rows, max_basket_size=max_basket_size)


def itemsets(search: Search) -> str:
    return with_clauses(*_frequent(search, kept=False), select=render("basket_itemsets", items=_ITEMS))


def cooccurrence(search: Search) -> str:
    return with_clauses(
        *_frequent(search, kept=True, pairs=True),
        render("basket_item_counts"),
        select=render("basket_cooccurrence", items=_ITEMS),
    )


def rules(search: Search, min_confidence: float, min_lift: float, max_consequent: int) -> str:
    def moves(rules: str) -> str:
        return render("basket_rule_move", rules=rules, min_confidence=literal(min_confidence))

    whole = "SELECT f.codes AS antecedent, CAST([] AS INTEGER[]) AS consequent, f.count FROM __dm_frequent f"
    growing = f"FROM __dm_split s WHERE len(s.consequent) < {max_consequent}"
    counts = {"both": "r.count", "antecedent": "r.antecedent_count"}
    derive = render(
        "basket_rules",
        first_moves=moves(whole),
        further_moves=f"\n    UNION ALL\n    {moves(growing)}" if max_consequent > 1 else "",
        lift=measure("lift", **counts, consequent="c.count", baskets="t.baskets"),
        min_lift=literal(min_lift),
        limit=search.max_results,
        too_many=_too_many(f"more than {search.max_results:,} rules (max_results)"),
    )
    measures = (
        f"{measure(name, **counts, consequent='r.consequent_count', baskets='r.baskets')} AS {name}"
        for name in FORMULAS
    )
    # A low max_results is about rules: it must not refuse the more numerous itemsets behind them.
    behind = replace(search, max_results=max(search.max_results, DEFAULT_MAX_RESULTS))
    return with_clauses(
        *_frequent(behind, kept=True),
        derive,
        select=render("basket_rule_rows", items=_ITEMS, names=_NAMES, measures=",\n    ".join(measures)),
    )


def _frequent(search: Search, *, kept: bool, pairs: bool = False) -> list[str]:
    """Clauses that end in `__dm_frequent(codes, count)`; `kept` if it is read more than once."""
    engine = search.engine
    if engine == "auto" and "duckmine.baskets.kernels" in sys.modules:
        engine = "native"
    too_many = _too_many(f"more than {search.max_results:,} {'pairs' if pairs else 'itemsets'} (max_results)")
    max_length = min(search.max_length or _NO_MAX_LENGTH, _NO_MAX_LENGTH)
    limit = f"({search.max_results} + (SELECT count(*) FROM __dm_items))" if pairs else search.max_results
    clauses = [
        render(
            "basket_encode",
            rows=search.rows,
            min_support=literal(search.min_support),
            min_count=search.min_count,
            remedy=literal(search.remedy),
        )
    ]
    counted = []
    if engine != "native":
        apriori = render(
            "basket_apriori",
            max_length=max_length,
            limit=limit,
            too_many=too_many,
            setup_work=f"{_WORK_PER_ROW} * t.purchases",
            work_limit=literal(_KERNEL_START_UP_WORK if engine == "auto" else sys.float_info.max),
        )
        clauses.append(apriori)
        counted.append("FROM __dm_counted_in_sql")
    if engine != "sql":
        # With 'auto', the kernel is fed, and so loaded, only if the SQL engine ran out of work allowance.
        gate = "WHERE (SELECT NOT o.finished FROM __dm_outcome o) " if engine == "auto" else ""
        baskets = f"SELECT list(c.code) AS __dm_value FROM __dm_coded c {gate}GROUP BY c.basket"
        options = (
            f"{{'min_count': (SELECT t.min_count FROM __dm_totals t), 'max_length': {max_length}, "
            f"'limit': {limit}, 'too_many': {too_many}}}"
        )
        counted.append(f"FROM ({COUNTING.query(search.owner, options, {'baskets': baskets})})")
    clauses.append(f"__dm_frequent AS {'' if kept else 'NOT '}MATERIALIZED ({' UNION ALL '.join(counted)})")
    return clauses


def _too_many(what: str) -> str:
    return f"'There are {what}; ' || (SELECT a.advice FROM __dm_advice a)"
