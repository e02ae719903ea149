"""The `recommend` macro, its UDFs, and the query that tests it."""

import re
from collections.abc import Mapping

from duckmine.baskets.encoding import Encoding
from duckmine.database import custody
from duckmine.database.checks import checked
from duckmine.database.sources import Table
from duckmine.database.text import at_least_one, literal, render, struct_fields
from duckmine.database.udf import Batch, udf
from duckmine.errors import Error

_SPELLED_ALIKE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|VARCHAR|ENUM\(.*\)|UUID|DATE", re.S)
_RULES = 'query(__duckmine_scan("rules", false))'
_BEST_FIRST = (
    "o.confidence DESC NULLS LAST, o.lift DESC NULLS LAST, o.item ASC, "
    "len(o.antecedent) ASC, o.antecedent ASC, o.rule ASC"
)


def expression(owner: str) -> str:
    body = _best_offers(owner, _RULES, '"items"', at_least_one("n"))
    return checked(check_rules_and_cart, [f"(SELECT __dm_row FROM {_RULES} __dm_row)", '"items"'], body)


def unless_none(offers: str, source: Table, max_basket_size: int | None) -> str:
    """The query `offers`, refused if the limit on baskets, which the user may not have chosen, left none."""
    if max_basket_size is None:
        return offers
    refusal = literal(
        f"max_basket_size is {max_basket_size}, and no basket within it has an item to offer; raise it or use NULL, "
        "unless quantity or ignore_items left out every item."
    )
    return render("basket_offers", offers=offers, source=source.scan, refusal=refusal)


def hit_rate(owner: str, rules: Table, encoding: Encoding, n: int, seed: int) -> str:
    _check_types({column.name: column.type for column in rules.columns}, encoding.item_type + "[]", "item")
    return render(
        "basket_hit_rate",
        trials=trials(encoding, seed),
        rules=rules.scan,
        by_rules=_best_offers(owner, rules.scan, "t.cart", str(n)),
        by_sales=_best_offers(owner, "__dm_best_sellers", "t.cart", str(n)),
    )


def trials(encoding: Encoding, seed: int) -> str:
    """Clauses that end in `__dm_trials(hidden, cart)`, with items as text."""
    hiding = render("basket_trials", seed=seed, items=encoding.items("b.codes"), tables=encoding.tables)
    return ",\n\n".join(filter(None, [*encoding.clauses, hiding]))


def _best_offers(owner: str, rules: str, items: str, n: str) -> str:
    offers = f"SELECT r.antecedent, unnest(r.consequent) AS item, r.confidence, r.lift, r.rule FROM {rules} r"
    return render("basket_recommend", owner=owner, offers=offers, order=_BEST_FIRST, items=items, n=n)


def check_rules_and_cart(rule_type: str, cart_type: str) -> None:
    _check_types(struct_fields(rule_type), cart_type, "items")


def _check_types(rule_columns: Mapping[str, str], cart_type: str, parameter: str) -> None:
    columns = {name.lower(): column_type for name, column_type in rule_columns.items()}
    lists = ("antecedent", "consequent")
    for name in (*lists, "confidence", "lift", "rule"):
        if name not in columns or (name in lists and not columns[name].endswith("]")):
            raise Error(
                f"rules has no {'list ' if name in lists else ''}column {name!r}; "
                "pass a result of duckmine.rules, stored as a table or a Parquet file."
            )
    if cart_type.startswith('"NULL"'):
        return
    if not cart_type.endswith("]"):
        raise Error(f"items is of type {cart_type}, but it must be a list, such as list(product) gives.")
    item_types = {list_type[: list_type.rindex("[")] for list_type in (cart_type, columns["antecedent"])}
    # Items are matched as text, in which 1 and 1.0 differ.
    if len(item_types) > 1 and not all(map(_SPELLED_ALIKE.fullmatch, item_types)):
        raise Error(
            f"{parameter} is of type {cart_type}, but the rules hold {columns['antecedent']}; cast {parameter} to that."
        )


# Not volatile: inside a lateral join, DuckDB would run a volatile subquery once for every outer row.
@udf("index_offers", "BIGINT", arrow=True, volatile=False)
def index_offers(owner: Batch, offers: Batch) -> Batch:
    import numpy as np

    from duckmine.baskets.offers import OfferIndex
    from duckmine.compute.arrays import to_arrow

    handle = custody.hold(owner[0].as_py(), OfferIndex(offers.chunk(0)[:1].flatten()))
    return to_arrow(np.full(len(offers), handle, np.int64))


@udf("recommend", "INTEGER[]", arrow=True)
def recommend(handle: Batch, carts: Batch, n: Batch) -> Batch:
    return custody.get(handle[0].as_py()).best(carts.combine_chunks(), n.combine_chunks())
