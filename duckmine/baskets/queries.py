"""Assembles the templates in sql/ into one query: encode, count by either engine, then derive."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from duckmine.baskets.constraints import EITHER_SIDE
from duckmine.baskets.encoding import Encoding
from duckmine.baskets.measures import STANDARD, measure, rule_measure
from duckmine.baskets.search import Search, frequent
from duckmine.database.text import literal, render, with_clauses
from duckmine.errors import Error

# Clauses, and the name of the last one, which holds the rows so far.
Steps = tuple[list[str], str]

_RULE_CODES = "list_sort(r.antecedent || r.consequent, 'ASC')"


@dataclass(frozen=True)
class RuleChoice:
    """Which rules to derive from the itemsets, and what to say of them."""

    min_confidence: float
    min_lift: float
    max_consequent: int = 1
    prune_redundant: bool = False
    significance: float | None = None
    measures: Sequence[str] = ()
    best_sellers: bool = False


def cooccurrence(search: Search) -> str:
    encoding = search.encoding
    select = render(
        "basket_cooccurrence",
        item_a=encoding.item("f.first"),
        item_b=encoding.item("f.second"),
        tables=encoding.tables,
        lift=measure("lift", both="f.count", antecedent="a.count", consequent="b.count", baskets="t.baskets"),
    )
    return with_clauses(*encoding.clauses, *frequent(search, pairs=True), render("basket_pairs"), select=select)


def itemsets(search: Search) -> str:
    encoding = search.encoding
    if search.engine == "auto" and search.kind != "all":
        search = replace(search, engine="native")
    clauses, rows = _best(search, _itemsets, "r.codes[1]", "len(r.codes) ASC, r.codes ASC")
    plain = rows == "__dm_frequent"
    if not plain:
        clauses, rows = [*clauses, search.limited(rows, "__dm_result", "itemsets")], "__dm_result"
    clauses, rows = _priced(encoding, (clauses, rows), "r.codes")
    more = {
        "amount": encoding.combine_amounts and "r.amount",
        "labels": encoding.has_labels and encoding.names("r.codes"),
    }
    select = render(
        "basket_itemsets",
        group=_group(encoding, "r.codes[1]", ["items", "length", "count", "support", *(n for n in more if more[n])]),
        items=encoding.items("r.codes"),
        baskets="t.baskets" if plain else "r.baskets",
        more="".join(f", {sql} AS {name}" for name, sql in more.items() if sql),
        itemsets=rows,
        tables=", __dm_totals t" * plain + encoding.tables,
    )
    return with_clauses(*encoding.clauses, search.constraints.clause(encoding), *clauses, select=select)


def _itemsets(search: Search) -> Steps:
    kind = search.kind
    if not (search.thresholds_vary or search.top_k or kind != "all"):
        return frequent(search), "__dm_frequent"
    conditions = [*search.frequent_enough("r.codes[1]", "len(r.codes)"), f"len(r.codes) <= {search.length_limit}"]
    if kind == "free":
        clauses = [*frequent(search.behind()), render("basket_subsets")]
        conditions.append(render("basket_free"))
    elif kind == "all" or (search.engine == "native" and not search.encoding.has_taxonomy):
        clauses = frequent(search.behind())
    else:
        # It takes the itemsets one item longer to tell whether the longest are closed.
        everything = replace(search.behind(), kind="all", max_length=search.length_limit + 1)
        clauses = [*frequent(everything), render("basket_subsets")]
        same_count = " AND s.count = r.count" if kind == "closed" else ""
        conditions.append(f"NOT EXISTS (FROM __dm_subsets s WHERE s.subset = r.codes{same_count})")
    chosen = f"SELECT r.*, t.baskets FROM __dm_frequent r, {search.totals} t WHERE {' AND '.join(conditions)}"
    return [*clauses, f"__dm_chosen AS MATERIALIZED (\n    {chosen}\n)"], "__dm_chosen"


def rules(search: Search, choice: RuleChoice) -> str:
    encoding, constraints = search.encoding, search.constraints
    ties = f"{rule_measure('confidence')} DESC, {rule_measure('lift')} DESC, r.antecedent ASC, r.consequent ASC"
    clauses, rows = _best(search, lambda attempt: _rules(attempt, choice), "r.consequent[1]", ties)
    if choice.best_sellers:
        offered = [f"{constraints.stage(encoding.item_code('p.code'))} >= {EITHER_SIDE}"] if constraints.lists else []
        conditions = " AND ".join(["true", *search.same_part("p.code"), *offered])
        clauses.append(render("basket_best_sellers", rows=rows, totals=search.totals, conditions=conditions))
        rows = "__dm_with_best_sellers"
    if rows != "__dm_rules":
        clauses, rows = [*clauses, search.limited(rows, "__dm_result", "rules")], "__dm_result"
    clauses, rows = _priced(encoding, (clauses, rows), _RULE_CODES)
    more = {name: f"r.{name}" for name in ("p_value", "adjusted_p_value") if choice.significance}
    if encoding.combine_amounts:
        more["amount"] = "r.amount"
    select = rule_rows(encoding, rows, choice.measures, more)
    return with_clauses(*encoding.clauses, constraints.clause(encoding), *clauses, select=select)


def rule_rows(encoding: Encoding, rows: str, measures: Sequence[str], more: dict[str, str]) -> str:
    """The final SELECT over coded rules, with `more` columns after the measures."""
    columns = {name: rule_measure(name) for name in (*STANDARD, *measures)} | more
    if encoding.has_labels:
        columns |= {f"{side}_labels": encoding.names(f"r.{side}") for side in ("antecedent", "consequent")}
    return render(
        "basket_rule_rows",
        group=_group(encoding, "r.consequent[1]", ["antecedent", "consequent", "rule", "count", *columns]),
        antecedent=encoding.items("r.antecedent"),
        consequent=encoding.items("r.consequent"),
        antecedent_text=f"coalesce(array_to_string({encoding.names('r.antecedent')}, ', '), '')",
        consequent_names=encoding.names("r.consequent"),
        rules=rows,
        tables=encoding.tables,
        measures=",\n    ".join(f"{sql} AS {name}" for name, sql in columns.items()),
        order=f"{encoding.part('r.consequent[1]')} ASC, " * bool(encoding.group) + "lift DESC, confidence DESC",
    )


def _rules(search: Search, choice: RuleChoice) -> Steps:
    encoding, constraints = search.encoding, search.constraints

    def moves(rules: str) -> str:
        stage = constraints.stage(encoding.item_code("m.moved"))
        movable = f" AND {stage} >= {EITHER_SIDE}" if constraints.consequent_in else ""
        return render("basket_rule_move", rules=rules, min_confidence=literal(choice.min_confidence), movable=movable)

    whole = "SELECT f.codes AS antecedent, f.codes[:0] AS consequent, f.count FROM __dm_frequent f"
    first_moves, further_moves = moves(whole), ""
    if choice.max_consequent > 1:
        # Rules that a later condition drops still take time and memory, so each round is bounded by itself.
        most = search.behind().max_results
        checked = with_clauses(search.behind().limited("__dm_split", "__dm_round", "rules"), select="FROM __dm_round s")
        growing = moves(f"{checked} WHERE len(s.consequent) < {choice.max_consequent}")
        first_moves, further_moves = (
            f"({first_moves} LIMIT {most + 1})",
            f"\n    UNION ALL\n    ({growing} LIMIT {most + 1})",
        )
    conditions = [
        f"{rule_measure('lift', consequent='c.count', baskets='t.baskets')} >= {literal(choice.min_lift)}",
        *search.frequent_enough("r.consequent[1]", "len(r.antecedent) + len(r.consequent)"),
        *constraints.allows("antecedent_in", "r.antecedent", encoding),
    ]
    bound = search.behind() if choice.significance or choice.prune_redundant or search.top_k else search
    derive = render(
        "basket_rules",
        first_moves=first_moves,
        further_moves=further_moves,
        max_consequent=choice.max_consequent,
        totals="__dm_listed z, " * bool(constraints.antecedent_in) + search.totals,
        conditions=" AND ".join(conditions),
        limit=bound.max_results,
    )
    rows = "__dm_rules"
    clauses = [*frequent(search.behind()), derive, bound.limited("__dm_kept", rows, "rules")]
    if choice.prune_redundant:
        clauses.append(render("basket_irredundant", rows=rows))
        rows = "__dm_irredundant"
    if choice.significance:
        significant = render(
            "basket_significant",
            rows=rows,
            max_consequent=choice.max_consequent,
            item=encoding.item_code("p.code"),
            part=encoding.part("p.code"),
            p_value=rule_measure("fisher"),
            lift=rule_measure("lift"),
            significance=literal(choice.significance),
        )
        clauses, rows = [*clauses, significant], "__dm_significant"
    return clauses, rows


def _best(search: Search, mine: Callable[[Search], Steps], code: str, ties: str) -> Steps:
    """What `mine` gives; with top_k, the most frequent rows of each part. `code` is any code of the row `r`."""
    if search.top_k is None:
        return mine(search)
    part, ladder = search.encoding.part(code), []
    # Which itemsets are maximal depends on the threshold, so theirs must stay as given.
    if search.kind != "maximal":
        search = replace(search, engine="sql" if search.engine == "sql" else "native")
        # Reading the ladder makes each step open a run of its own.
        owner = f"(SELECT {search.owner} FROM __dm_ladder LIMIT 1)"
        search_at_step = replace(search, min_count="(SELECT min(n.count) FROM __dm_ladder n)")
        clauses, rows = mine(replace(search_at_step, owner=owner))
        filled = f"SELECT {part} AS part FROM {rows} r GROUP BY ALL HAVING count(*) >= {search.top_k}"
        unfinished = (
            f"SELECT (SELECT count(*) FROM ({filled})) < (SELECT count(*) FROM {search.totals}) "
            f"AND (SELECT min(n.count) FROM __dm_ladder n) >= (SELECT min({_lowest(search)}) FROM {search.totals} t)"
        )
        ladder = [render("basket_ladder", lowest=search.min_count, attempt=with_clauses(*clauses, select=unfinished))]
        search = search_at_step
    clauses, rows = mine(search)
    place = f"row_number() OVER (PARTITION BY {part} ORDER BY r.count DESC, {ties})"
    return [
        *ladder,
        *clauses,
        f"__dm_top AS MATERIALIZED (FROM {rows} r QUALIFY {place} <= {search.top_k})",
    ], "__dm_top"


def _lowest(search: Search) -> str:
    return "t.floors[1]" if search.thresholds_vary else "t.min_count"


def _priced(encoding: Encoding, steps: Steps, codes: str) -> Steps:
    if not encoding.combine_amounts:
        return steps
    clauses, rows = steps
    return [*clauses, render("basket_amounts", rows=rows, codes=codes, combine=encoding.combine_amounts)], "__dm_priced"


def _group(encoding: Encoding, code: str, other_columns: Sequence[str]) -> str:
    if encoding.group is None:
        return ""
    if encoding.group.name.lower() in other_columns:
        raise Error(f"group_by is {encoding.group.name!r}, which is also a column of the result; rename it in source.")
    return f"(SELECT g.value FROM __dm_groups g WHERE g.part = {encoding.part(code)}) AS {encoding.group.quoted}, "
