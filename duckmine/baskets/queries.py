"""Assembles the templates in sql/ into one query: encode, count by either engine, then derive."""

import sys
from dataclasses import dataclass, replace

from duckmine.baskets.encoding import Encoding
from duckmine.baskets.measures import FORMULAS, measure
from duckmine.database.runs import TaskKind
from duckmine.database.text import literal, render, with_clauses

_COUNTING = {
    code: TaskKind(f"itemsets_{code}", "duckmine.baskets.counting:CountItemsets", f"codes {code}[], count BIGINT")
    for code in ("INTEGER", "BIGINT")
}

DEFAULT_MAX_RESULTS = 10_000_000
_NO_MAX_LENGTH = 2**30

# The SQL engine's work is counted in joined pairs. It does about this many while a compiled kernel loads.
_KERNEL_START_UP_WORK = 8e6
_WORK_PER_ROW = 10


@dataclass(frozen=True)
class Search:
    """Which itemsets to count, and how."""

    encoding: Encoding
    min_support: float
    min_count: int
    max_length: int | None
    max_results: int
    engine: str
    owner: str
    remedy: str = "raise min_support or min_count, or lower max_length."


def itemsets(search: Search) -> str:
    select = render("basket_itemsets", items=search.encoding.items("f.codes"), tables=search.encoding.tables)
    return with_clauses(*_frequent(search), select=select)


def cooccurrence(search: Search) -> str:
    encoding = search.encoding
    select = render(
        "basket_cooccurrence",
        item_a=encoding.item("f.first"),
        item_b=encoding.item("f.second"),
        tables=encoding.tables,
        lift=measure("lift", both="f.count", antecedent="a.count", consequent="b.count", baskets="t.baskets"),
    )
    return with_clauses(*_frequent(search, pairs=True), render("basket_pairs"), select=select)


def rules(search: Search, min_confidence: float, min_lift: float, max_consequent: int) -> str:
    def moves(rules: str) -> str:
        return render("basket_rule_move", rules=rules, min_confidence=literal(min_confidence))

    whole = "SELECT f.codes AS antecedent, f.codes[:0] AS consequent, f.count FROM __dm_frequent f"
    growing = f"FROM __dm_split s WHERE len(s.consequent) < {max_consequent}"
    counts = {"both": "r.count", "antecedent": "r.antecedent_count"}
    derive = render(
        "basket_rules",
        first_moves=moves(whole),
        further_moves=f"\n    UNION ALL\n    {moves(growing)}" if max_consequent > 1 else "",
        lift=measure("lift", **counts, consequent="c.count", baskets="t.baskets"),
        max_consequent=max_consequent,
        min_lift=literal(min_lift),
        limit=search.max_results,
        too_many=_too_many(search, "rules"),
    )
    measures = (
        f"{measure(name, **counts, consequent='r.consequent_count', baskets='r.baskets')} AS {name}"
        for name in FORMULAS
    )
    # A low max_results is about rules: it must not refuse the more numerous itemsets behind them.
    behind = replace(search, max_results=max(search.max_results, DEFAULT_MAX_RESULTS))
    return with_clauses(
        *_frequent(behind),
        derive,
        select=render(
            "basket_rule_rows",
            antecedent=search.encoding.items("r.antecedent"),
            consequent=search.encoding.items("r.consequent"),
            tables=search.encoding.tables,
            measures=",\n    ".join(measures),
        ),
    )


def _frequent(search: Search, *, pairs: bool = False) -> list[str]:
    """Clauses that end in `__dm_frequent(codes, count)`."""
    engine = search.engine
    if engine == "auto" and "duckmine.baskets.kernels" in sys.modules:
        engine = "native"
    too_many = _too_many(search, "pairs" if pairs else "itemsets")
    max_length = min(search.max_length or _NO_MAX_LENGTH, _NO_MAX_LENGTH)
    clauses = [
        search.encoding.dictionary,
        render(
            "basket_totals",
            baskets=search.encoding.baskets,
            min_support=literal(search.min_support),
            min_count=search.min_count,
        ),
    ]
    counted = []
    if engine != "native":
        apriori = render(
            "basket_apriori",
            max_length=max_length,
            limit=f"({search.max_results} + (SELECT count(*) FROM __dm_singles))" if pairs else search.max_results,
            too_many=too_many,
            setup_work=f"{_WORK_PER_ROW} * t.purchases",
            work_limit=literal(_KERNEL_START_UP_WORK if engine == "auto" else sys.float_info.max),
        )
        clauses.append(apriori)
        counted.append("FROM __dm_counted_in_sql")
    if engine != "sql":
        # With 'auto', the kernel is fed, and so loaded, only if the SQL engine ran out of work allowance.
        gate = " WHERE (SELECT NOT o.finished FROM __dm_outcome o)" if engine == "auto" else ""
        inputs = {
            "baskets": f"SELECT b.codes AS __dm_value FROM __dm_baskets b{gate}",
            "totals": f"SELECT {{'min_count': t.min_count, 'too_many': {too_many}}} AS __dm_value FROM __dm_totals t",
        }
        options = {"max_length": max_length, "limit": search.max_results, "pairs": pairs}
        counting = _COUNTING[search.encoding.code_type].query(search.owner, options, inputs)
        counted.append(f"FROM ({counting})")
    clauses.append(f"__dm_frequent AS ({' UNION ALL '.join(counted)})")
    return clauses


def _too_many(search: Search, things: str) -> str:
    """SQL for the refusal, over `__dm_totals t`."""
    start = f"There are more than {search.max_results:,} {things} (max_results); the likely cause is "
    return f"{literal(start)} || t.likely_cause || {literal(search.remedy)}"
