"""Which items may stand where in a rule, and what that lets a search skip.

Each item has a stage, and both engines add items in the order of their stages. Items that may be in a consequent
thus come last: an itemset that none of them extends leads to no rule, and is not grown. Nor is one that ends in
the only item its consequent has room for. An item never joins one of its own groups.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from duckmine.baskets.encoding import Encoding
from duckmine.database.text import literal, render

UNUSED, ANTECEDENT_ONLY, EITHER_SIDE, CONSEQUENT_ONLY = range(4)


@dataclass(frozen=True)
class Constraints:
    ignore_items: Sequence[Any] | None = None
    antecedent_in: Sequence[Any] | None = None
    consequent_in: Sequence[Any] | None = None
    single_consequent: bool = False

    @property
    def lists(self) -> dict[str, Sequence[Any]]:
        named = {name: getattr(self, name) for name in ("ignore_items", "antecedent_in", "consequent_in")}
        return {name: values for name, values in named.items() if values}

    def clause(self, encoding: Encoding) -> str:
        """`__dm_listed`: one row, with the codes of each list."""
        columns = (f"{_codes(name, values, encoding)} AS {name}" for name, values in self.lists.items())
        return "__dm_listed AS MATERIALIZED (\n    SELECT " + ",\n    ".join(columns) + "\n)" if self.lists else ""

    def stage(self, item_code: str) -> str:
        """SQL for the stage of an item."""

        def within(name: str, otherwise: str) -> str:
            return f"coalesce(list_contains(z.{name}, {item_code}), false)" if name in self.lists else otherwise

        before, after = within("antecedent_in", "true"), within("consequent_in", "true")
        return (
            f"(SELECT CASE WHEN {within('ignore_items', 'false')} THEN {UNUSED} "
            f"WHEN {before} AND {after} THEN {EITHER_SIDE} WHEN {before} THEN {ANTECEDENT_ONLY} "
            f"WHEN {after} THEN {CONSEQUENT_ONLY} ELSE {UNUSED} END FROM __dm_listed z)"
        )

    def for_kernel(self) -> dict[str, str]:
        if not self.lists:
            return {}
        codes = " || ".join(f"n.{name}" for name in self.lists)
        staged = (
            f"SELECT u.code, {self.stage('u.code')} AS stage FROM (SELECT unnest({codes}) AS code FROM __dm_listed n) u"
        )
        by_stage = f"SELECT s.stage, list(s.code) AS codes FROM ({staged}) s GROUP BY s.stage"
        return {
            "roles": f"(SELECT list({{'stage': g.stage, 'codes': g.codes}}) FROM ({by_stage}) g)",
            "default_stage": self.stage("NULL"),
        }

    def allows(self, name: str, codes: str, encoding: Encoding) -> list[str]:
        """The condition, if there is one, that the list called `name` has all of `codes`."""
        if name not in self.lists:
            return []
        outside = (
            f"list_filter({codes}, lambda __dm_code: NOT list_contains(z.{name}, {encoding.item_code('__dm_code')}))"
        )
        return [f"len({outside}) = 0"]


def _codes(name: str, values: Sequence[Any], encoding: Encoding) -> str:
    """Items are matched by their text, except fractions, whose text varies with their type."""
    # One fraction or NaN in a list makes all of its whole numbers read 1.0, which as text is not the item 1.
    spellings = [
        *values,
        *(int(v) for v in values if isinstance(v, float | Decimal) and math.isfinite(v) and v == int(v)),
    ]
    if all(type(value) in (str, int) for value in values):
        # One constant, because a long list of them is slow to bind.
        texts = f"from_json({literal(json.dumps(list(map(str, values))))}, '[\"VARCHAR\"]')"
    else:
        texts = "[" + ", ".join(f"CAST({literal(value)} AS VARCHAR)" for value in spellings) + "]"
    matches = f"CAST(i.item AS VARCHAR) IN (SELECT unnest({texts}))"
    if encoding.item_type.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
        matches = f"list_contains(TRY_CAST({texts} AS {encoding.item_type}[]), i.item)"
    # Items that are their own codes have no table. One basket that holds any of them is proof enough.
    wanted = f"TRY_CAST({texts} AS {encoding.code_type}[])"
    purchases = "SELECT unnest(b.codes) AS code FROM __dm_baskets b"
    held = f" WHERE EXISTS (FROM ({purchases}) p WHERE p.code IN (SELECT unnest({wanted})))"
    own = f"(SELECT u.code, u.code AS item FROM unnest({wanted}) u(code){held})"
    return render(
        "basket_listed",
        items="__dm_items" if encoding.dictionary else own,
        matches=matches,
        unknown=literal(
            f"{name} is {str(list(values))[:80]}, but no basket holds any of these; "
            "spell them as in the item column, or as column=value for a group or virtual item."
        ),
    )
