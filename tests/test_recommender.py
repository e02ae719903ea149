import pytest
from brute_force import long_table, random_baskets

import duckmine


def test_every_cart_gets_an_offer(con, engine):
    table = long_table(["ab"] * 10 + ["c"] * 12 + ["d"])
    duckmine.recommender(table, "basket", "item", engine=engine, con=con).to_table("offers")

    def offered(cart):
        return [(offer["item"], offer["rule"]) for offer in duckmine.recommend("offers", cart, n=2, con=con)]

    assert offered(["a"]) == [("b", "a => b"), ("c", " => c")]
    assert offered([]) == offered(["new"]) == [("c", " => c"), ("a", " => a")]
    assert con.sql("SELECT confidence, lift FROM offers WHERE rule = ' => c'").fetchall() == [(12 / 23, 1)]
    limited = duckmine.recommender(table, "basket", "item", consequent_in=["b", "d"], engine=engine, con=con)
    assert {rule for (rule,) in limited.select("rule").fetchall()} == {"a => b", " => b", " => d"}


def test_the_default_basket_size_never_leaves_nothing_in_silence(con):
    with pytest.raises(duckmine.Error, match="max_basket_size is"):
        duckmine.recommender("SELECT range(200) AS i", item="i", con=con)
    with pytest.raises(duckmine.Error, match="quantity or ignore_items"):
        duckmine.recommender("SELECT [1] AS i, 0 AS n", item="i", quantity="n", con=con)
    assert len(duckmine.recommender("SELECT range(200) AS i", item="i", max_basket_size=None, con=con)) == 200
    assert len(duckmine.recommender("SELECT [1] AS i LIMIT 0", item="i", con=con)) == 0


def test_hit_rate_on_a_worked_example(con):
    training = long_table(["ab"] * 10 + ["c"] * 9 + ["ac"] * 2 + ["d"])
    later = long_table(["ab", "ab", "ab", "xy", "c"])
    rules = duckmine.rules(training, "basket", "item", con=con)
    assert duckmine.hit_rate(rules, later, "basket", "item", n=1, con=con).fetchall()[0] == ("rules", 0.75, 0.75, 4)
    offers = duckmine.recommender(training, "basket", "item", con=con)
    found = duckmine.hit_rate(offers, long_table(["ac", "bd", "xy", "xd"]), "basket", "item", n=2, con=con)
    assert found.fetchall()[1] == ("best sellers", 0.25, 1, 4)
    with pytest.raises(duckmine.Error, match="no basket of two"):
        duckmine.hit_rate(rules, long_table(["a"]), "basket", "item", con=con)


def test_hit_rate_depends_on_the_seed_and_not_on_row_order(con):
    table = long_table(random_baskets(5))
    duckmine.recommender(table, "basket", "item", con=con).to_table("offers")

    def rates(rows, seed):
        return duckmine.hit_rate("offers", rows, "basket", "item", n=2, seed=seed, con=con).fetchall()

    assert rates(table, 0) == rates(table[::-1], 0) != rates(table, 1)


def test_recommender_on_online_retail(con, data):
    invoices = f"FROM '{data}/baskets/online_retail.parquet' WHERE InvoiceDate"
    columns = {"basket": "InvoiceNo", "item": "StockCode", "quantity": "Quantity", "con": con}
    offers = duckmine.recommender(f"{invoices} < '2011-10-01'", **columns)
    rules, best_sellers = duckmine.hit_rate(offers, f"{invoices} >= '2011-10-01'", **columns).fetchall()
    assert rules[1] >= 0.18 and rules[2] == 1 and best_sellers[1] < 0.04
