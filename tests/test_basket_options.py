import random
from functools import partial

import basket_truth as truth
import brute_force
import duckdb
import pyarrow as pa
import pytest
from brute_force import long_table
from conftest import ROOT

import duckmine
from duckmine.baskets.measures import manual_page

SHARED = {
    "taxonomy": "groups",
    "virtual_items": ["day"],
    "group_by": "store",
    "quantity": "quantity",
    "amount": "paid",
    "ignore_items": [2, 99],
    "min_support": [0.3, 0.05, 0.1],
    "max_basket_size": 5,
    "top_k": 7,
    "max_length": 3,
}
OF_RULES = SHARED | {
    "consequent_in": [3, 0, 6],
    "antecedent_in": [1, 4, 0, 5],
    "prune_redundant": True,
    "significance": 0.3,
    "max_consequent": 2,
    "min_lift": 1.1,
}


def some_of(options, seed):
    """Each option alone for the first seeds, and then random combinations."""
    if seed < len(options):
        return dict([list(options.items())[seed]])
    chance = random.Random(seed)
    return {name: value for name, value in options.items() if chance.random() < 0.4}


def assert_mines_the_truth(con, engine, function, rows, options):
    con.register("groups", truth.taxonomy_table())
    found = getattr(duckmine, function)(pa.Table.from_pylist(rows), "basket", "item", **options, engine=engine, con=con)
    expected = getattr(truth, function)(rows, options)
    keys, values = (
        (["items"], ["count", "support"])
        if function == "itemsets"
        else (["antecedent", "consequent"], ["count", "confidence", "lift"])
    )
    got = {
        (row.get("store"), *(tuple(row[key]) for key in keys)): [
            row[name] for name in (*values, "amount") if name in row
        ]
        for row in found.to_arrow_table().to_pylist()
    }
    assert got.keys() == expected.keys() and len(found) == len(got), options
    assert all(got[key] == pytest.approx(expected[key]) for key in got), options
    return len(got)


@pytest.mark.parametrize("seed", range(len(OF_RULES) + 8))
def test_rule_options_equal_brute_force(con, engine, seed):
    options = {"min_confidence": 0.3} | some_of(OF_RULES, seed)
    options |= {} if "group_by" in options or "top_k" in options else {"min_count": 3}
    found = assert_mines_the_truth(con, engine, "rules", truth.shop(seed, 200), options)
    assert found or seed >= len(OF_RULES)


@pytest.mark.parametrize("seed", range(len(SHARED) + 8))
def test_itemset_options_equal_brute_force(con, engine, seed):
    options = {"min_count": 3, "kind": ["all", "closed", "free", "maximal"][seed % 4]} | some_of(SHARED, seed)
    if "min_support" in options and options["kind"] != "all":
        options["min_support"] = [0.1]
    assert assert_mines_the_truth(con, engine, "itemsets", truth.shop(seed, 60), options)


@pytest.mark.parametrize("kind", ["closed", "maximal", "free"])
@pytest.mark.parametrize("seed", range(5))
def test_the_kernel_s_kinds_on_sparse_and_dense_baskets(con, kind, seed):
    baskets = [[*basket, *[77] * (seed % 2)] for basket in brute_force.random_baskets(seed)]
    rows = long_table(baskets).to_pylist()
    options = {"kind": kind, "min_count": 1 + seed % 3}
    assert assert_mines_the_truth(con, "native", "itemsets", [row | {"paid": 0} for row in rows], options)


def test_searches_skip_what_they_do_not_need(con):
    """These baskets have a trillion frequent itemsets."""
    source = "SELECT range(40) AS i FROM range(3) UNION ALL SELECT [0, 50] FROM range(4)"

    def mined(**options):
        return brute_force.counted(duckmine.itemsets(source, item="i", min_count=2, **options, con=con))

    assert mined(kind="closed") == {tuple(range(40)): 3, (0, 50): 4, (0,): 7}
    assert mined(kind="maximal") == {tuple(range(40)): 3, (0, 50): 4}
    assert len(mined(kind="free")) == 40
    assert mined(top_k=3) == {(0,): 7, (50,): 4, (0, 50): 4}
    for engine in ("sql", "native"):
        options = {"item": "i", "max_length": None, "engine": engine, "con": con}
        assert duckmine.rules(source, consequent_in=[50], **options).select("rule").fetchall() == [("0 => 50",)]
        assert len(duckmine.rules(source, antecedent_in=[1], **options)) == 39


@pytest.mark.parametrize(
    ("name", "least", "counts"), [("mushroom", 813, (4885, 547, 7614)), ("retail", 18, (65301, 25580, 65329))]
)
def test_kinds_on_real_data_are_pyfim_s(con, data, name, least, counts):
    """Except that pyfim leaves out mushroom's item that is in every basket, which is closed."""
    source = data / f"baskets/{name}.parquet"
    for kind, count in zip(("closed", "maximal", "free"), counts, strict=True):
        assert len(duckmine.itemsets(source, "basket", "item", min_count=least, kind=kind, con=con)) == count


def test_constraints_equal_filtering_on_real_data(con, data):
    mine = partial(duckmine.rules, data / "baskets/retail.parquet", "basket", "item", min_count=10, con=con)
    left, right = list(range(0, 600, 2)), [*range(1, 600, 3), 39]
    filtered = mine().filter(f"list_has_all({left}, antecedent) AND list_has_all({right}, consequent)").fetchall()
    assert mine(antecedent_in=left, consequent_in=right).fetchall() == filtered != []


def test_independent_items_give_no_significant_rule(con):
    chance = random.Random(0)
    table = long_table([[item for item in range(20) if chance.random() < 0.25] for _ in range(1000)])
    options = {"min_count": 5, "min_confidence": 0, "max_length": 3, "con": con}
    assert len(duckmine.rules(table, "basket", "item", measures="fisher", **options).filter("fisher < 0.05")) > 50
    assert len(duckmine.rules(table, "basket", "item", significance=0.05, **options)) == 0


def test_measures_match_hand_worked_values(con):
    table = long_table(["AB"] * 3 + ["A"] + ["B"] * 2 + [""] * 4)
    expected = {
        "coverage": 0.4,
        "added_value": 0.25,
        "certainty": 0.5,
        "jaccard": 0.5,
        "cosine": 3 / 20**0.5,
        "kulczynski": 0.675,
        "odds_ratio": 6,
        "zhang": 5 / 9,
        "phi": 10 / 600**0.5,
        "chi_square": 5 / 3,
        "fisher": 55 / 210,
        "implication_intensity": 0.59399415,
    }
    found = duckmine.rules(table, "basket", "item", measures=list(expected), con=con).filter("rule = 'A => B'")
    assert found.select(", ".join(expected)).fetchall()[0] == pytest.approx(tuple(expected.values()))
    everywhere = duckmine.rules(long_table(["AB"]), "basket", "item", measures=list(expected), con=con)
    assert everywhere.select("chi_square, fisher, odds_ratio").fetchall()[0] == (None, 1, None)


def test_measures_match_mlxtend(con):
    peer = pytest.importorskip("mlxtend.frequent_patterns", reason="install the peers group")
    import pandas as pd

    baskets = brute_force.random_baskets(1)
    frame = pd.DataFrame({item: [item in basket for basket in baskets] for item in range(6)})
    theirs = peer.association_rules(peer.apriori(frame, 0.01, max_len=2), len(frame), min_threshold=0)
    names = {"zhang": "zhangs_metric", "jaccard": "jaccard", "certainty": "certainty", "kulczynski": "kulczynski"}
    ours = duckmine.rules(long_table(baskets), "basket", "item", min_confidence=0, measures=list(names), con=con)
    ours = {(tuple(row["antecedent"]), tuple(row["consequent"])): row for row in ours.to_arrow_table().to_pylist()}
    assert len(theirs)
    for _, row in theirs.iterrows():
        own = ours[tuple(row["antecedents"]), tuple(row["consequents"])]
        assert [own[name] for name in names] == pytest.approx([row[name] for name in names.values()])


def test_labels_are_the_commonest_description(con):
    source = "FROM (VALUES (1, 7, 'mug'), (2, 7, 'mug'), (3, 7, 'lost'), (1, 8, NULL), (2, 8, NULL)) t(b, i, d)"
    rules = duckmine.rules(source, "b", "i", item_label="d", con=con)
    assert rules.select("antecedent, rule, consequent_labels").fetchall()[0] == ([8], "8 => mug", ["mug"])
    sets = duckmine.itemsets(source, "b", "i", item_label="d", con=con)
    assert sets.filter("length = 2").select("items, labels").fetchall() == [([7, 8], ["mug", "8"])]


def test_rows_of_an_ordinary_table_are_baskets(con, engine, tmp_path):
    con.execute("""CREATE TABLE people AS SELECT 20 + 5 * i AS age, i % 2 AS "it's", 2 AS spend,
        CASE WHEN i > 0 THEN 'Caen' END AS town FROM range(8) t(i)""")
    con.table("people").to_csv(str(tmp_path / "people.csv"))

    def singles(source, **options):
        found = duckmine.itemsets(source, max_length=1, amount="spend", **options, engine=engine, con=con)
        return dict(found.select("items[1], amount").fetchall())

    rest = {"it's=0": 8, "it's=1": 8, "town=Caen": 14}
    assert singles("people", bins={"AGE": [40, 25]}) == rest | {"age=[-inf,25)": 2, "age=[25,40)": 6, "age=[40,inf)": 8}
    quartiles = rest | {"age=[-inf,25)": 2, "age=[25,35)": 4, "age=[35,45)": 4, "age=[45,inf)": 6}
    assert singles("people") == singles(tmp_path / "people.csv") == quartiles


def test_rules_sql_takes_every_option(con):
    rows = pa.Table.from_pylist(truth.shop(0, 400))
    options = OF_RULES | {"min_support": [0.02, 0.03], "item_label": "day", "measures": ["phi"]}
    with duckdb.connect() as plain:
        for each in (con, plain):
            each.register("shop", rows)
            each.register("groups", truth.taxonomy_table())
        expected = duckmine.rules("shop", "basket", "item", **options, engine="native", con=con).fetchall()
        assert plain.sql(duckmine.rules_sql("shop", "basket", "item", **options, con=con)).fetchall() == expected != []


def test_an_empty_source_gives_nothing(con, engine):
    con.register("groups", truth.taxonomy_table())
    con.register("shop", pa.Table.from_pylist(truth.shop(0))[:0])
    assert len(duckmine.rules("shop", "basket", "item", **OF_RULES, engine=engine, con=con)) == 0


def test_top_k_starts_from_a_count_of_baskets_not_of_repeats(con):
    con.execute("CREATE TABLE repeats AS SELECT range % 4 AS b, range % 3 AS i FROM range(3000)")
    query = con.sql("SELECT duckmine.rules_sql('repeats', basket := 'b', item := 'i', top_k := 2)").fetchall()[0][0]
    ladder = query[: query.index("    UNION ALL", query.index("__dm_ladder(count)"))]
    assert con.sql(ladder + ") FROM __dm_ladder").fetchall() == [(4,)]
    assert con.sql(query).select("count").fetchall() == [(4,), (4,)]


def test_nan_is_neither_a_purchase_nor_in_a_bin(con):
    source = "FROM (VALUES (1, 'a', 1e0), (1, 'b', CAST('nan' AS DOUBLE))) t(b, i, n)"
    assert duckmine.itemsets(source, "b", "i", quantity="n", con=con).select("items").fetchall() == [(["a"],)]
    binned = duckmine.itemsets(f"SELECT n {source}", bins={"n": [5]}, con=con)
    assert binned.select("items, support").fetchall() == [(["n=[-inf,5)"], 0.5)]


def test_a_float_on_an_edge_is_in_the_bin_that_starts_there(con):
    found = duckmine.itemsets("SELECT CAST(0.7 AS FLOAT) AS x", bins={"x": [0.7]}, con=con)
    assert found.select("items").fetchall() == [(["x=[0.7,inf)"],)]


@pytest.mark.parametrize("item_type", ["INTEGER", "VARCHAR", "DOUBLE"])
def test_a_whole_number_is_listed_whatever_its_type(con, engine, item_type):
    source = f"SELECT 1 AS b, CAST(range AS {item_type}) AS i FROM range(1, 4)"
    found = duckmine.rules(source, "b", "i", ignore_items=[1.0, 2.5], consequent_in=[3.0], engine=engine, con=con)
    assert found.select("CAST(antecedent AS INTEGER[]), CAST(consequent AS INTEGER[])").fetchall() == [([2], [3])]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"consequent_in": ["mlik"]}, "no basket holds any"),
        ({"ignore_items": ["mlik"]}, "ignore_items is .*no basket holds any"),
        ({"antecedent_in": []}, "allows no rule"),
        ({"measures": ["chi_squared"]}, "did you mean 'chi_square'"),
        ({"amount": "day"}, "is not a number"),
        ({"virtual_items": ["dya"]}, "did you mean 'day'"),
        ({"taxonomy": "SELECT 1 AS item"}, "only the column"),
        ({"taxonomy": "SELECT 'fruit' AS aisle, 1 AS item"}, "put the items first"),
        ({"bins": {"paid": [1]}}, "leave out basket and item"),
        ({"min_support": [0, 1]}, "above 0"),
        ({"top_k": 9, "max_results": 8}, "more than 8 rules"),
    ],
)
def test_refusals(con, options, message):
    with pytest.raises(duckmine.Error, match=message):
        duckmine.rules(pa.Table.from_pylist(truth.shop(0)), "basket", "item", **options, con=con)


def test_the_page_of_measures_is_current():
    assert (ROOT / "docs/measures.md").read_text(encoding="utf-8") == manual_page(), (
        "run: python docs/write_measures.py"
    )
