"""The query of `generalized_rules`: free itemsets are the antecedents, and a task finds their conclusions."""

from duckmine.baskets.search import Search, frequent
from duckmine.database.runs import TaskKind
from duckmine.database.text import render, with_clauses

_CONCLUDE = TaskKind(
    "conclusions",
    "duckmine.baskets.conclusions:Conclude",
    "antecedent BIGINT[], any_of BIGINT[], count BIGINT, exceptions BIGINT",
)


def rules(search: Search, max_disjunction: int, max_exceptions: int, prune_redundant: bool) -> str:
    encoding, is_free = search.encoding, render("basket_free")
    inputs = {
        "baskets": "SELECT b.codes AS __dm_value FROM __dm_baskets b",
        "antecedents": f"SELECT r.codes AS __dm_value FROM __dm_frequent r, __dm_totals t WHERE {is_free}",
        "min_count": "SELECT t.min_count AS __dm_value FROM __dm_totals t",
    }
    options = {"width": max_disjunction, "slack": max_exceptions, "limit": search.max_results}
    select = render(
        "generalized_rules",
        antecedent=encoding.items("r.antecedent"),
        any_of=encoding.items("r.any_of"),
        rules=render("generalized_shortest") if prune_redundant else "FROM __dm_concluded",
        tables=encoding.tables,
    )
    concluded = f"__dm_concluded AS MATERIALIZED ({_CONCLUDE.query(search.owner, options, inputs)})"
    return with_clauses(
        *encoding.clauses, *frequent(search.behind()), render("basket_subsets"), concluded, select=select
    )
