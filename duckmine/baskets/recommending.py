"""The `recommend` macro and its UDFs."""

from duckmine.database import custody
from duckmine.database.text import render
from duckmine.database.udf import Batch, udf

_OFFERS = (
    "SELECT r.antecedent, unnest(r.consequent) AS item, r.confidence, r.lift, r.rule "
    'FROM query(__duckmine_scan("rules", false)) r'
)
_BEST_FIRST = (
    "o.confidence DESC NULLS LAST, o.lift DESC NULLS LAST, o.item ASC, "
    "len(o.antecedent) ASC, o.antecedent ASC, o.rule ASC"
)


def expression(owner: str) -> str:
    return render("basket_recommend", owner=owner, offers=_OFFERS, order=_BEST_FIRST)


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
