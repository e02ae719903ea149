"""Which columns a model learns from, and how."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import duckmine
from duckmine.features.encoder import Encoder
from duckmine.features.feature import Feature

ROWS = "FROM range(200) t(i)"


def tree(con, columns, **options):
    con.execute(f"CREATE OR REPLACE TABLE t AS SELECT {columns} {ROWS}")
    return duckmine.tree("t", "y", **options, con=con)


def rules(model):
    return [row[0] for row in model.describe()["description"].fetchall()]


def test_notes_say_what_is_left_out_and_why(con, caplog):
    columns = """i AS customer_id, md5(i::VARCHAR) AS name, NULL::INT AS empty, 'x' AS same, INTERVAL 1 DAY AS wait,
        range(i % 3) AS ragged, i % 10 AS paid, i % 10 > 4 AS copy, CASE WHEN i >= 3 THEN i % 10 > 4 END AS y"""
    model = tree(con, columns)
    assert model.features == ["paid"] and model.rows == 197
    left_out = {
        "customer_id": "it is named like a key",
        "name": "its text nearly never",
        "empty": "it is always NULL",
        "same": "it never varies",
        "wait": "its type",
        "ragged": "its lists differ",
        "copy": "it is a copy",
    }
    for words in ("3 row(s)", *(f"{column!r}: {reason}" for column, reason in left_out.items())):
        assert words in model.notes and words in caplog.text
    named = tree(con, columns, features=["CUSTOMER_ID", "name", "copy"])
    assert named.features == ["customer_id", "name", "copy"] and "gives the target away" in named.notes


@pytest.mark.parametrize(
    ("columns", "options", "first_rule"),
    [
        ("DATE '2024-01-01' + i::INT AS d, i > 40 AS y", {}, "d <= 2024-02-10 => false"),
        ("DATE '2024-01-01' + i::INT AS d, isodow(d) > 5 AS y", {}, "weekday(d) in (Saturday, Sunday) => true"),
        ("DATE '2020-01-01' + i::INT * 9 AS d, month(d) = 12 AS y", {}, "month(d) = December => true"),
        ("TIMESTAMP '2024-01-01' + to_hours(i) AS d, hour(d) > 17 AS y", {}, "hour(d) <= 17.5 => false"),
        ("TIME '08:00' + to_minutes(i) AS d, i > 60 AS y", {}, "d <= 09:00:30 => false"),
        ("[1, i % 7, i % 3]::INT[3] AS v, i % 3 = 0 AS y", {}, "v[3] <= 0.5 => true"),
        ("i % 5 * 100 AS zip, zip IN (100, 300) AS y", {"categorical": ["zip"]}, "zip in (100, 300) => true"),
        (
            "['Art, art.', 'cart', 'ART', 'x'][i % 4 + 1] AS c, i % 2 = 0 AS y",
            {"keywords": {"c": ["art"]}},
            "count of 'art' in c <= 0.5 => false",
        ),
        ("CASE WHEN i % 2 = 0 THEN i END AS x, i % 2 = 0 AS y", {}, "x is unknown => false"),
        ("(i % 3)::VARCHAR::ENUM('0', '1', '2') AS e, i % 3 = 1 AS y", {}, "e = '1' => true"),
    ],
)
def test_each_kind_of_column_is_learned_and_shown_in_its_own_terms(con, columns, options, first_rule):
    assert first_rule in rules(tree(con, columns, **options))


@pytest.mark.parametrize(
    ("leak", "note"),
    [
        ("if(i = 5, NULL, y)", "copy"),
        ("if(y, DATE '2024-01-01' + i::INT, NULL)", "gives the target away"),
        ("NOT y", "away"),
    ],
)
def test_a_leak_gets_a_note(con, leak, note):
    assert note in tree(con, f"i, i % 3 = 0 AS y, {leak} AS leak").notes


@pytest.mark.parametrize(
    ("y", "leak", "note"),
    [
        ("i = 7", "y", "'leak': it is a copy"),
        ("i = 7", "if(y, 1, NULL)", "'leak' alone gives the target away"),
        ("if(i = 7, 9.5, 0.1)::DOUBLE", "y", "'leak': it is a copy"),
        ("i % 2 = 0", "if(i < 50, y, NULL)", "'leak': it is a copy"),
    ],
)
def test_a_leak_is_found_though_a_sample_would_not_show_it(con, y, leak, note):
    source = f"SELECT i % 5 AS x, i % 999 = 7 AS rare, {y} AS y, {leak} AS leak FROM range(60000) t(i)"
    notes = duckmine.tree(source, "y", max_depth=1, con=con).notes
    assert note in notes and "'x'" not in notes and "'rare'" not in notes


def test_rows_that_differ_only_in_case_have_one_order(con):
    spelled = "['a', 'A', 'b'][i % {} + 1] COLLATE NOCASE"
    con.execute(f"CREATE TABLE t AS SELECT i, {spelled.format(3)} AS x, {spelled.format(2)} AS name {ROWS}")
    sources = (f"SELECT x, name, i % 7 < 3 AS y FROM t ORDER BY i {way}" for way in ("ASC", "DESC"))
    assert len({duckmine.knn(source, "y", k=1, id="name", con=con).digest for source in sources}) == 1


@pytest.mark.parametrize("kind", ["FLOAT", "DOUBLE"])
def test_zero_is_one_label_whatever_its_sign(con, kind):
    model = tree(con, f"i % 9 AS x, round((x - 4) / 5)::{kind} AS y", task="classification")
    assert model.evaluate("t").fetchall()[0][1] == 1
    assert sorted(rule.split(" => ")[1] for rule in rules(model) if " => " in rule) == ["-1.0", "0.0", "1.0"]


def test_a_collation_changes_nothing(con):
    model = tree(con, "['a', 'A', 'b'][i % 3 + 1] COLLATE NOCASE AS x, i % 3 = 0 AS y")
    assert con.sql(model.to_sql("t")).filter("prediction <> y").fetchall() == []
    assert len({duckmine.forest(f"FROM t ORDER BY y {way}", "y", con=con).digest for way in ("ASC", "DESC")}) == 1


def test_time_zones_do_not_change_answers(con):
    model = tree(con, "TIMESTAMPTZ '2024-01-01 00:00+00' + to_hours(i) AS d, i % 24 > 17 AS y")
    con.execute("SET TimeZone = 'Asia/Tokyo'")
    assert model.evaluate("t").fetchall()[0][1] == 1
    assert con.sql(model.to_sql("t")).filter("prediction <> y").fetchall() == []


@pytest.mark.parametrize("function", ["tree", "forest", "boost"])
def test_a_thousand_categories(con, function):
    source = "SELECT 'c' || i % 1000 AS c, hash(c) % 2 = 0 AS y FROM range(20000) t(i)"
    options = {} if function == "tree" else {"trees": 5}
    assert getattr(duckmine, function)(source, "y", **options, con=con).evaluate(source).fetchall()[0][1] == 1


def test_neighbouring_floats_take_the_same_branch_in_training_and_scoring(con):
    for value in ("(1 + i * pow(2, -23))::FLOAT", "1 + i * pow(2, -52)", "(i - 100) * 1.7e306", "i * 5e-324"):
        model = tree(con, f"{value} AS x, i % 2 = 0 AS y", prune=False)
        assert model.evaluate("t").fetchall()[0][1] == 1
        assert con.sql(model.to_sql("t")).filter("prediction <> y").fetchall() == []


@pytest.mark.parametrize(
    "label",
    [
        "i % 3 * 5",
        "(i % 3)::UTINYINT",
        "['b', 'a'][i % 3]::ENUM('b', 'a')",
        "DATE '2020-01-01' + (i % 3)::INT",
        "(i % 3 / 7)",
        "(i % 3)::DECIMAL(4, 1)",
    ],
)
def test_labels_keep_their_type(con, label):
    tree(con, f"i % 3 AS x, {label} AS y", task="classification", features=["x"]).save("m")
    scored = "SELECT y, duckmine.predict('m', t) AS p FROM t WHERE y IS NOT NULL"
    assert con.sql(f"SELECT DISTINCT typeof(p) = typeof(y), p = y FROM ({scored})").fetchall() == [(True, True)]


def test_estimates_of_whole_numbers_are_not_rounded(con):
    with pytest.raises(duckmine.Error, match=r"200 different whole numbers.*set task"):
        tree(con, "i // 2 AS x, i AS y")
    assert tree(con, "i // 2 AS x, i AS y", task="regression", prune=False).predict({"x": 1}) == 2.5


def test_one_class_and_two_rows(con):
    for function in (duckmine.tree, duckmine.forest, duckmine.boost):
        assert function(f"SELECT i, 'only' AS y {ROWS}", "y", con=con).predict({"i": 1}) == "only"
        assert function(f"SELECT i, 1.5 AS y {ROWS} LIMIT 2", "y", con=con).predict({"i": 1}) == 1.5


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ("i AS id, i % 2 AS y", {}, "No column is left.*named like a key"),
        ("1 AS x, i % 2 AS y", {}, "No column is left.*never varies"),
        ("i, NULL::BOOLEAN AS y", {}, "NULL in every row"),
        ("i, i % 2 AS y", {"ignore": ["j"]}, "ignore is 'j'"),
        ("i, i % 2 AS y", {"features": ["y"]}, "names the target"),
        ("i, i % 2 AS y", {"keywords": {"i": ["a"]}}, "column of text"),
        ("i, i % 2 AS y", {"costs": {"2": 5}}, "costs names '2', which is no label"),
        ("if(i = 5, 'NA', (i % 30)::VARCHAR) AS x, i % 2 AS y", {}, "look like numbers.*'NA'"),
        ("i || ',5' AS x, i % 2 AS y", {}, "look like numbers.*'0,5'"),
        ("i, i AS j, i % 2 AS y", {"features": ["i"], "categorical": ["j"]}, "not in features"),
        ("i, 'a' AS y", {"task": "regression"}, "cast it to a number"),
        ("i, i / 2 AS y", {"algorithm": "c45"}, "for classes"),
    ],
)
def test_refusals(con, columns, options, message):
    with pytest.raises(duckmine.Error, match=message):
        tree(con, columns, **options)


@pytest.mark.parametrize(
    "setting", ["arrow_large_buffer_size = true", "arrow_lossless_conversion = true", "threads = 1"]
)
def test_settings_change_nothing(con, setting):
    columns = "i % 2 = 0 AS f, 'w' || i % 3 AS w, f AND i % 3 = 1 AS y"
    before = tree(con, columns)
    con.execute(f"SET {setting}")
    assert tree(con, columns).digest == before.digest
    assert before.evaluate("t").fetchall()[0][1] == 1


def test_rows_match_by_name_and_misfits_are_named(con):
    tree(con, "i AS x, ['yes', 'no', 'maybe'][i % 3 + 1] AS answer, i > 2 AS y", prune=False).save("m")

    def predict(row):
        return con.sql(f"SELECT duckmine.predict('m', {row})").fetchall()[0][0]

    assert [predict(f"{{extra: 1, ANSWER: 'new', X: {x}}}") for x in (2.4, 2.6)] == [False, True]
    for row, message in [
        ("{x: 1}", "needs the column.*'answer'"),
        ("{z: 1}", "none of the model's"),
        ("1", "alias"),
        ("{x: 1, answer: true}", "was text"),
    ]:
        with pytest.raises(duckdb.Error, match=message):
            predict(row)


def test_calendar_parts_equal_duckdbs_over_many_centuries(con):
    moments = (
        con.sql("""
        SELECT t, month(t) - 1, isodow(t) - 1, hour(t), floor(epoch(t))
        FROM (SELECT TIMESTAMP '1600-01-01' + to_hours(i * 23) + to_microseconds(i) AS t FROM range(320000) r(i))
    """)
        .to_arrow_table()
        .combine_chunks()
    )
    features = [Feature("t", kind) for kind in ("month", "weekday", "hour", "moment")]
    found = Encoder(features).encode(moments.select(["t"]).to_struct_array().combine_chunks())
    assert (found == np.column_stack(moments.columns[1:])).all()


@pytest.mark.parametrize("first", [3, 8, 4096])
def test_keywords_are_counted_in_any_slice_of_a_batch(first):
    counts = np.random.default_rng(0).integers(3, size=5000)
    batch = pa.StructArray.from_arrays([pa.array(["Late, " * count + "ok" for count in counts])], ["note"])
    found = Encoder([Feature("note", "keyword", detail="late")]).encode(batch[first:])
    assert (found[:, 0] == counts[first:]).all()
