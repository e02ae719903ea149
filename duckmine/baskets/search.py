"""The clauses that count itemsets, by either engine."""

import sys
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from duckmine.baskets.constraints import CONSEQUENT_ONLY, EITHER_SIDE, UNUSED, Constraints
from duckmine.baskets.encoding import Encoding
from duckmine.database.runs import TaskKind
from duckmine.database.text import literal, render

_COUNTING = {
    code: TaskKind(f"itemsets_{code}", "duckmine.baskets.counting:CountItemsets", f"codes {code}[], count BIGINT")
    for code in ("INTEGER", "BIGINT")
}

DEFAULT_MAX_RESULTS = 10_000_000
_NO_MAX_LENGTH = 2**30

# The SQL engine's work is counted in joined pairs. It does about this many while a compiled kernel loads.
_KERNEL_START_UP_WORK = 8e6
_WORK_PER_ROW = 10


class Counted(NamedTuple):
    """Queries for baskets that were counted elsewhere."""

    sizes: str
    """In place of sql/basket_sizes.sql."""
    frequent: str
    """For `codes, count`."""


@dataclass(frozen=True)
class Search:
    """Which itemsets to count, and how."""

    encoding: Encoding
    min_supports: list[float]
    """One for each length; the last serves all greater lengths."""
    min_count: int | str
    """A number, or SQL for one."""
    max_length: int | None
    max_results: int
    engine: str
    owner: str
    remedy: str = "raise min_support or min_count, or lower max_length."
    constraints: Constraints = field(default_factory=Constraints)
    kind: str = "all"
    top_k: int | None = None
    counted: Counted | None = None

    @property
    def length_limit(self) -> int:
        return min(self.max_length or _NO_MAX_LENGTH, _NO_MAX_LENGTH)

    @property
    def thresholds_vary(self) -> bool:
        return len(self.min_supports) > 1 or self.encoding.group is not None

    @property
    def guided(self) -> bool:
        return self.thresholds_vary or self.encoding.has_taxonomy or bool(self.constraints.lists) or self.kind != "all"

    @property
    def totals(self) -> str:
        """The table that, as `t`, has the number of baskets."""
        return "__dm_parts" if self.thresholds_vary else "__dm_totals"

    def behind(self) -> "Search":
        """A low max_results is about the result: it must not refuse the more numerous rows behind it."""
        return replace(self, max_results=max(self.max_results, DEFAULT_MAX_RESULTS))

    def same_part(self, code: str) -> list[str]:
        return [f"t.part = {self.encoding.part(code)}"] if self.encoding.group else []

    def frequent_enough(self, code: str, length: str) -> list[str]:
        """Conditions on `r.count` and `t`, where the search may have gone lower than the result's own threshold."""
        enough = f"r.count >= t.min_counts[least({length}, {len(self.min_supports)})]"
        return [*self.same_part(code), enough] if self.thresholds_vary else []

    def too_many(self, things: str) -> str:
        """SQL for the refusal, over `__dm_totals t`."""
        start = f"There are more than {self.max_results:,} {things} (max_results); the likely cause is "
        return f"{literal(start)} || t.likely_cause || {literal(self.remedy)}"

    def limited(self, rows: str, name: str, things: str) -> str:
        """A clause `name` with the rows of the clause `rows`, unless they are too many."""
        return render("basket_limit", name=name, rows=rows, limit=self.max_results, too_many=self.too_many(things))


def totals(search: Search) -> list[str]:
    def least_count(share: float) -> str:
        return render("basket_least_count", share=literal(share), min_count=search.min_count)

    grouped = search.encoding.group
    sizes = search.counted.sizes if search.counted else render("basket_sizes")
    clauses = [
        render("basket_totals", sizes=sizes, least_count=least_count(0.0 if grouped else min(search.min_supports)))
    ]
    if search.guided:
        min_counts = ",\n".join(map(least_count, search.min_supports))
        clauses.append(render("basket_parts", min_counts=min_counts, part="b.part" if grouped else "0"))
    return clauses


def frequent(search: Search, *, pairs: bool = False) -> list[str]:
    """Clauses from `__dm_baskets` to `__dm_frequent(codes, count)`."""
    if search.counted:
        return [*totals(search), f"__dm_frequent AS ({search.counted.frequent})"]
    engine = search.engine
    if engine == "auto" and "duckmine.baskets.kernels" in sys.modules:
        engine = "native"
    too_many = search.too_many("pairs" if pairs else "itemsets")
    clauses, counted = totals(search), []
    if engine != "native":
        apriori = render(
            "basket_apriori",
            max_length=search.length_limit,
            limit=f"({search.max_results} + (SELECT count(*) FROM __dm_singles))" if pairs else search.max_results,
            too_many=too_many,
            setup_work=f"{_WORK_PER_ROW} * t.purchases",
            work_limit=literal(_KERNEL_START_UP_WORK if engine == "auto" else sys.float_info.max),
            **_guide_in_sql(search),
        )
        clauses.append(apriori)
        counted.append("FROM __dm_counted_in_sql")
    if engine != "sql":
        # With 'auto', the kernel is fed, and so loaded, only if the SQL engine ran out of work allowance.
        gate = " WHERE (SELECT NOT o.finished FROM __dm_outcome o)" if engine == "auto" else ""
        facts = {"min_count": "t.min_count", "too_many": too_many, **_guide_for_kernel(search)}
        fields = ", ".join(f"'{name}': {sql}" for name, sql in facts.items())
        inputs = {
            "baskets": f"SELECT b.codes AS __dm_value FROM __dm_baskets b{gate}",
            "totals": f"SELECT {{{fields}}} AS __dm_value FROM __dm_totals t",
        }
        options = {"max_length": search.length_limit, "limit": search.max_results, "pairs": pairs}
        counting = _COUNTING[search.encoding.code_type].query(search.owner, options, inputs)
        counted.append(f"FROM ({counting})")
    clauses.append(f"__dm_frequent AS ({' UNION ALL '.join(counted)})")
    return clauses


def _guide_for_kernel(search: Search) -> dict[str, str]:
    if not search.guided:
        return {}
    facts = {
        "floors": "(SELECT list(p.floors ORDER BY p.part ASC) FROM __dm_parts p)",
        "grouped": literal(search.encoding.group is not None),
        "leaves": literal(search.constraints.single_consequent),
        "kind": literal(search.kind),
    }
    if search.encoding.has_taxonomy:
        lines = "SELECT k.code, list(k.ancestor) AS ancestors FROM __dm_kin k GROUP BY k.code"
        facts["kin"] = f"(SELECT list({{'code': n.code, 'ancestors': n.ancestors}}) FROM ({lines}) n)"
    return facts | search.constraints.for_kernel()


def _guide_in_sql(search: Search) -> dict[str, str]:
    """The fragments that narrow sql/basket_apriori.sql."""
    encoding, constraints = search.encoding, search.constraints

    def stage(code: str) -> str:
        return constraints.stage(encoding.item_code(code))

    hooks = dict.fromkeys(("usable", "single_stage", "grown_stage", "promising", "joinable", "admitted"), "")
    hooks["certain"] = "0" if search.guided else "c.itemsets"
    if constraints.lists:
        hooks["usable"] = f" AND {stage('p.code')} <> {UNUSED}"
        hooks["single_stage"], hooks["grown_stage"] = f"{stage('w.code')} ASC, ", f"{stage('m.code')} ASC, "
    if constraints.consequent_in:
        hooks["promising"] = (
            f" AND o.parent IN (SELECT f.parent FROM __dm_open f WHERE {stage('f.code')} >= {EITHER_SIDE})"
        )
    if constraints.antecedent_in and constraints.single_consequent:
        hooks["joinable"] = f" AND {stage('a.code')} <> {CONSEQUENT_ONLY}"
    if encoding.has_taxonomy:
        for item, group in (("a.code", "b.code"), ("b.code", "a.code")):
            pair = f"k.code = {encoding.item_code(item)} AND k.ancestor = {encoding.item_code(group)}"
            hooks["joinable"] += f" AND NOT EXISTS (FROM __dm_kin k WHERE {pair})"
    if search.thresholds_vary:
        floor = f"p.floors[least(m.length, {len(search.min_supports)})]"
        of_part = f"SELECT {floor} FROM __dm_parts p WHERE p.part = {encoding.part('m.code')}"
        hooks["admitted"] = f" AND sum(bit_count(m.bits)) >= ({of_part})"
    return hooks
