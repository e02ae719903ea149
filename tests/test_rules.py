import random

import brute_force
import duckdb
import pyarrow as pa
import pytest
from brute_force import long_table, random_baskets

import duckmine


def by_sides(relation):
    return {(tuple(row[0]), tuple(row[1])): row[3:] for row in relation.fetchall()}


@pytest.mark.parametrize("seed", range(12))
def test_rules_equal_brute_force(con, engine, seed):
    chance, baskets = random.Random(seed), random_baskets(seed)
    options = {
        "min_count": chance.choice([1, 3]),
        "min_confidence": chance.choice([0, 0.25, 0.5, 1]),
        "min_lift": chance.choice([0, 1, 1.5]),
        "max_consequent": chance.choice([1, 2, 9]),
        "max_length": chance.choice([None, 2, 4]),
    }
    found = duckmine.rules(long_table(baskets), "basket", "item", **options, engine=engine, con=con)
    expected = brute_force.rules(baskets, **options)
    assert len(found) == len(expected)
    for sides, measures in by_sides(found).items():
        assert measures == pytest.approx(expected[sides])


def test_worked_examples(con, engine):
    def mined(baskets):
        found = duckmine.rules(long_table(baskets), "basket", "item", min_confidence=0, engine=engine, con=con)
        return {rule: rest for rule, *rest in found.select("rule, round(confidence, 3), round(lift, 3)").fetchall()}

    five = mined(["AD", "ABC", "AE", "ADE", "BD"])
    assert (five["D => A"][0], five["A => D"][0]) == (0.667, 0.5)
    counts = {"ABC": 10, "AB": 40, "AC": 30, "BC": 20, "A": 10, "B": 15, "C": 20, "": 55}
    many = mined([basket for basket, count in counts.items() for _ in range(count)])
    assert many["A, B => C"] == [0.2, 0.5]
    assert many["A, C => B"] == [0.25, 0.588]
    assert many["B, C => A"] == [0.333, 0.741]
    assert many["A => B"] == [0.556, 1.307]


def test_rows_come_in_one_order_whatever_the_engine_threads_and_settings(con):
    table = long_table(random_baskets(3))
    first = duckmine.rules(table, "basket", "item", engine="native", con=con).fetchall()
    con.execute("SET threads = 1; SET default_order = 'DESC'; SET integer_division = true")
    assert first
    for engine in ("sql", "native"):
        assert duckmine.rules(table[::-1], "basket", "item", engine=engine, con=con).fetchall() == first


def test_max_results_counts_rules_and_no_filter_hides_it(con, engine):
    call = "duckmine.rules('SELECT range(3) AS i', item := 'i', engine := '{}', max_results := {})"
    assert len(con.sql(f"FROM {call.format(engine, 9)}").fetchall()) == 9
    with pytest.raises(duckdb.Error, match="more than 8 rules"):
        con.sql(f"SELECT count(*) FROM {call.format(engine, 8)} WHERE count > 5").fetchall()


def test_rules_sql_runs_without_duckmine_on_awkward_names(con):
    create = """
        CREATE TABLE "my sales" AS SELECT b AS "order", ['O''Brien', '$limit', 'a"b', '--'][i] AS "a.b"
        FROM range(9) r(b), range(1, 5) s(i) WHERE (b + i) % 4 > 0
    """
    con.execute(create)
    arguments = ("my sales", "ORDER", "a.b")
    expected = duckmine.rules(*arguments, max_consequent=2, engine="native", con=con).fetchall()
    with duckdb.connect() as plain:
        plain.execute(create)
        assert plain.sql(duckmine.rules_sql(*arguments, max_consequent=2, con=con)).fetchall() == expected != []


@pytest.mark.parametrize("seed", range(6))
def test_recommend_equals_brute_force(con, seed):
    baskets, n = random_baskets(seed), seed + 1
    rules = duckmine.rules(long_table(baskets), "basket", "item", min_confidence=0.1, max_consequent=2, con=con)
    rules.to_table("offers")
    con.register("carts", pa.table({"items": [*baskets, [999, None]]}))
    rule_rows = rules.select("antecedent, consequent, confidence, lift, rule").fetchall()
    for cart, found in con.sql(f"SELECT items, duckmine.recommend('offers', items, n := {n}) FROM carts").fetchall():
        offers = [
            (-confidence, -lift, item, rule)
            for antecedent, consequent, confidence, lift, rule in rule_rows
            for item in consequent
            if set(antecedent) <= set(cart) and item not in cart
        ]
        best = sorted({offer[2]: offer[:3] for offer in sorted(offers, reverse=True)}.values())[:n]
        assert [(-o["confidence"], -o["lift"], o["item"]) for o in found] == best
        assert all((-o["confidence"], -o["lift"], o["item"], o["rule"]) in offers for o in found)


def test_recommend_edge_cases(con):
    duckmine.rules(long_table(["ab", "ab", "c"]), "basket", "item", con=con).to_table("r")
    offer = {"item": "b", "confidence": 1.0, "lift": 1.5, "rule": "a => b"}
    assert duckmine.recommend("r", ["a"], con=con) == [offer]
    assert duckmine.recommend("r", [], con=con) == duckmine.recommend("FROM r LIMIT 0", ["a"], con=con) == []
    assert con.sql("SELECT duckmine.recommend('r', NULL::VARCHAR[])").fetchall() == [([],)]
    con.execute("UPDATE r SET confidence = 0.5")
    assert duckmine.recommend("r", ["a"], con=con) == [offer | {"confidence": 0.5}]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("'r', 1", "must be a list"),
        ("'r', [1.0]", "cast items"),
        ("'r', [1], n := 0", "n is 0"),
        ("'SELECT 1', [1]", "no list column 'antecedent'"),
    ],
)
def test_recommend_refusals(con, call, message):
    duckmine.rules(long_table([[1, 2]]), "basket", "item", con=con).to_table("r")
    with pytest.raises(duckdb.Error, match=message):
        con.sql(f"SELECT duckmine.recommend({call})").fetchall()


def test_recommend_works_in_a_lateral_join_and_spellings_stay_apart(con):
    source = "SELECT b // 2 AS b, ['Gin', 'tonic', 'gin', 'ice'][b + 1] COLLATE NOCASE AS i FROM range(4) t(b)"
    con.execute("CREATE TABLE r AS FROM duckmine.rules(?, 'b', 'i')", [source])
    query = "SELECT o.item FROM (VALUES (['Gin']), (['gin'])) c(items), unnest(duckmine.recommend('r', items)) u(o)"
    assert sorted(con.sql(query).fetchall()) == [("ice",), ("tonic",)]


def test_runaway_consequents_are_refused_before_they_are_all_made(con, monkeypatch):
    monkeypatch.setattr("duckmine.baskets.search.DEFAULT_MAX_RESULTS", 100_000)
    with pytest.raises(duckmine.Error, match="more than 100,000 rules"):
        duckmine.rules(
            "SELECT range(16) AS i", item="i", max_length=None, max_consequent=15, min_lift=2, max_results=9, con=con
        )
