import random
from itertools import combinations

import brute_force
import pytest
from brute_force import counted, long_table, random_baskets

import duckmine

FIVE_BASKETS = ["AD", "ABC", "AE", "ADE", "BD"]


@pytest.mark.parametrize("seed", range(15))
def test_itemsets_equal_brute_force(con, engine, seed):
    chance, baskets = random.Random(seed), random_baskets(seed)
    options = {
        "min_count": chance.choice([1, 2, 5]),
        "min_support": chance.choice([0, 0.02, 0.1]),
        "max_length": chance.choice([None, None, 1, 2, 3]),
    }
    found = duckmine.itemsets(long_table(baskets), "basket", "item", **options, engine=engine, con=con)
    assert counted(found) == brute_force.itemsets(baskets, **options)
    assert all(row[1] == len(row[0]) and row[3] == row[2] / len(baskets) for row in found.fetchall())


@pytest.mark.parametrize("min_count", [1, 4, 10_000])
def test_codes_that_lie_far_apart_equal_brute_force(con, engine, min_count):
    baskets = [[item * 10**12 - 5 for item in basket] for basket in random_baskets(5)]
    found = duckmine.itemsets(long_table(baskets), "basket", "item", min_count=min_count, engine=engine, con=con)
    assert counted(found) == brute_force.itemsets(baskets, min_count)


def test_very_sparse_baskets_equal_brute_force(con, engine):
    """So many rare items beside a common one that the kernel keeps to lists below the first level."""
    chance = random.Random(1)
    baskets = [[chance.randrange(2), *chance.sample(range(2, 4000), 3)] for _ in range(3000)]
    baskets += [[-1, *chance.sample(range(2, 1500), 3)] for _ in range(600)]
    baskets += [[item] for item in range(2, 1500) for _ in range(2 if engine == "sql" else 610)]
    found = duckmine.itemsets(long_table(baskets), "basket", "item", min_count=1, engine=engine, con=con)
    assert counted(found) == brute_force.itemsets(baskets)


@pytest.mark.parametrize("seed", range(4))
def test_cooccurrence_equals_brute_force(con, engine, seed):
    baskets = random_baskets(seed)
    counts, total = brute_force.itemsets(baskets, min_count=seed + 1, max_length=2), len(baskets)
    pairs = {items: count for items, count in counts.items() if len(items) == 2}
    expected = [(a, b, n, n / total, n * total / (counts[a,] * counts[b,])) for (a, b), n in pairs.items()]
    found = duckmine.cooccurrence(long_table(baskets), "basket", "item", seed + 1, engine, con=con)
    assert sorted(found.fetchall()) == sorted(expected)


def test_worked_example(con, engine):
    found = duckmine.cooccurrence(long_table(FIVE_BASKETS), "basket", "item", engine=engine, con=con)
    expected = {"AB": 1, "AC": 1, "AD": 2, "AE": 2, "BC": 1, "BD": 1, "DE": 1}
    assert {a + b: count for a, b, count, *_ in found.fetchall()} == expected


@pytest.mark.parametrize(
    ("name", "min_count", "expected"),
    [
        ("retail", 18, 67_186),
        ("T10I4D100K", 50, 53_385),
        ("chess", 1918, 254_944),
        ("connect", 59_451, 55_067),
        ("mushroom", 813, 574_431),
    ],
)
def test_published_counts(con, data, engine, name, min_count, expected):
    path = data / "baskets" / f"{name}.parquet"
    assert len(duckmine.itemsets(path, "basket", "item", min_count=min_count, engine=engine, con=con)) == expected


@pytest.mark.parametrize(
    "item",
    [
        "i::TINYINT - 1",
        "i * 10000000000 - 7",
        "i::UBIGINT",
        "i::HUGEINT",
        "i / 4",
        "i::DECIMAL(9, 2)",
        "DATE '2020-01-01' + i::INTEGER",
        "(['z', 'y', 'x'][i + 1])::ENUM('z', 'y', 'x')",
        "md5(i::VARCHAR)::UUID",
        "{'shop': i, 'aisle': 'a'}",
        "i::VARCHAR::BLOB",
    ],
)
def test_items_keep_their_type_and_order(con, engine, item):
    con.execute(f"CREATE TABLE t AS SELECT b, {item} AS item FROM range(4) r(b), range(3) s(i) WHERE i <= b")
    con.execute("CREATE TABLE lists AS SELECT list(item) AS item FROM t GROUP BY b")
    values = [row[0] for row in con.sql("SELECT DISTINCT item FROM t ORDER BY item").fetchall()]
    expected = sorted(str(list(items)) for length in (1, 2, 3) for items in combinations(values, length))
    for source, basket in (("t", "b"), ("lists", None)):
        found = duckmine.itemsets(source, basket, "item", engine=engine, con=con)
        assert found.types[0] == con.table("lists").types[0]
        assert sorted(str(row[0]) for row in found.fetchall()) == expected


@pytest.mark.parametrize("item_type", ["INTEGER", "VARCHAR"])
@pytest.mark.parametrize(
    ("source", "basket"),
    [
        (
            "SELECT b, i::{} AS i FROM "
            "(VALUES (1, 7), (1, 7), (1, NULL), (2, 7), (3, NULL), (4, NULL), (NULL, 8)) t(b, i)",
            "b",
        ),
        ("SELECT i::{}[] AS i FROM (VALUES ([7, 7, NULL]), ([7]), ([]), (NULL)) t(i)", None),
    ],
)
def test_repeats_count_once_and_empty_baskets_count_in_the_total(con, engine, source, basket, item_type):
    found = duckmine.itemsets(source.format(item_type), basket, "i", engine=engine, con=con)
    assert found.select("items::INTEGER[], count, support").fetchall() == [([7], 2, 0.5)]


@pytest.mark.parametrize(("count", "total", "support"), [(7, 25, 0.28), (7, 100, 0.07), (29, 100, 0.29), (1, 3, 1 / 3)])
def test_support_exactly_at_the_threshold_is_kept(con, engine, count, total, support):
    baskets = [[1] + [2] * (n < count) + [3] * (n < count - 1) for n in range(total)]
    found = duckmine.itemsets(long_table(baskets), "basket", "item", support, max_length=1, engine=engine, con=con)
    assert counted(found) == {(1,): total, (2,): count}


def test_oversized_baskets_leave_the_total_too(con, engine):
    baskets = [["a", "b", "a", "a"], ["a"], ["a", "b", "c"]]
    found = duckmine.itemsets(long_table(baskets), "basket", "item", max_basket_size=2, engine=engine, con=con)
    assert sorted(found.fetchall()) == [(["a"], 1, 2, 1.0), (["a", "b"], 2, 1, 0.5), (["b"], 1, 1, 0.5)]


@pytest.mark.parametrize("function", ["itemsets", "rules", "cooccurrence"])
@pytest.mark.parametrize("item", ["'a'", "1::BIGINT"])
def test_empty_input_gives_the_usual_columns(con, engine, function, item):
    full, empty = (
        getattr(duckmine, function)(f"SELECT 1 AS b, {item} AS i LIMIT {rows}", "b", "i", engine=engine, con=con)
        for rows in (1, 0)
    )
    assert (len(empty), empty.columns, empty.types) == (0, full.columns, full.types)


def test_max_results_is_exact_and_no_filter_hides_it(con, engine):
    call = "duckmine.itemsets('SELECT range(4) AS i', item := 'i', engine := '{}', max_results := {})"
    assert con.sql(f"SELECT count(*) FROM {call.format(engine, 15)}").fetchall() == [(15,)]
    with pytest.raises(Exception, match=r"more than 14 itemsets.*threshold too low"):
        con.sql(f"SELECT count(*) FROM {call.format(engine, 14)} WHERE length = 9").fetchall()


def test_max_results_counts_pairs_only(con, engine):
    assert len(duckmine.cooccurrence("SELECT range(4) AS i", item="i", engine=engine, max_results=6, con=con)) == 6
    with pytest.raises(duckmine.Error, match="more than 5 pairs"):
        duckmine.cooccurrence("SELECT range(4) AS i", item="i", engine=engine, max_results=5, con=con)


def test_one_huge_basket_is_refused_and_blamed(con, engine):
    baskets = [list(range(40))] + [[1, 2]] * 100
    with pytest.raises(duckmine.Error, match=r"oversized baskets.*40 items.*max_basket_size"):
        duckmine.itemsets(long_table(baskets), "basket", "item", min_count=1, engine=engine, con=con)


def test_a_random_source_is_read_once(con, engine):
    source = "SELECT b, i::VARCHAR || (random() < 0.5) AS i FROM range(500) r(b), range(1) s(i)"
    assert duckmine.itemsets(source, "b", "i", engine=engine, con=con).sum("count").fetchall() == [(500,)]
