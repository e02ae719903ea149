"""The `recommend` macro and its UDFs."""

import re

from duckmine.database import custody
from duckmine.database.checks import checked
from duckmine.database.text import render, struct_fields
from duckmine.database.udf import Batch, udf
from duckmine.errors import Error

_SPELLED_ALIKE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|VARCHAR.*|ENUM.*|UUID|DATE", re.S)
_RULES = 'query(__duckmine_scan("rules", false))'
_OFFERS = f"SELECT r.antecedent, unnest(r.consequent) AS item, r.confidence, r.lift, r.rule FROM {_RULES} r"
_BEST_FIRST = (
    "o.confidence DESC NULLS LAST, o.lift DESC NULLS LAST, o.item ASC, "
    "len(o.antecedent) ASC, o.antecedent ASC, o.rule ASC"
)


def expression(owner: str) -> str:
    body = render("basket_recommend", owner=owner, offers=_OFFERS, order=_BEST_FIRST)
    return checked(check_rules_and_cart, [f"(SELECT __dm_row FROM {_RULES} __dm_row)", '"items"'], body)


def check_rules_and_cart(rule_type: str, cart_type: str) -> None:
    columns = {name.lower(): column_type for name, column_type in struct_fields(rule_type).items()}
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
        raise Error(f"items is of type {cart_type}, but the rules hold {columns['antecedent']}; cast items to that.")


@udf("index_offers", "BIGINT", arrow=True)
def index_offers(owner: Batch, offers: Batch) -> Batch:
    import numpy as np

    from duckmine.baskets.offers import OfferIndex
    from duckmine.compute.arrays import to_arrow

    handle = custody.hold(owner[0].as_py(), OfferIndex(offers.chunk(0).flatten()))
    return to_arrow(np.array([handle], np.int64))


@udf("recommend", "INTEGER[]", arrow=True)
def recommend(handle: Batch, carts: Batch, n: Batch) -> Batch:
    return custody.get(handle[0].as_py()).best(carts.combine_chunks(), n.combine_chunks())
