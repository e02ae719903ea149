"""Models on two executors against DuckDB, row for row: through the kernels, and as exported SQL."""

import pytest
from model_tables import CASES, CLUSTERINGS, EXPORTED, mixed, train

import duckmine
from duckmine.spark import frames

AWKWARD = ["O'Brien", "x\\", "a`b", 'c"d', "${env:HOME}", "line\nbreak", "\\u0041%", "é", "É"]


@pytest.fixture(scope="module")
def con():
    with duckmine.connect() as connection:
        mixed(connection, "people")
        mixed(connection, "others", 200, seed=1, towns=("O'Brien", "x\\y", "Zürich", "never seen"))
        connection.execute("""UPDATE others SET "order" = ['nan', 'inf', '-inf'][id + 1]::FLOAT WHERE id < 3""")
        yield connection


def on_spark(spark, con, table):
    frame = frames.from_arrow(spark, con.table(table).to_arrow_table()).repartition(2).cache()
    frame.createOrReplaceTempView(table)
    return frame


@pytest.fixture(scope="module")
def others(spark, con):
    frame = on_spark(spark, con, "others")
    yield frame
    frame.unpersist()


def assert_same(found, expected, columns=3):
    """Of their last columns, with rows matched by `id`."""
    assert found.columns == expected.columns
    ours, theirs = (each.sort_by("id") for each in (found.toArrow(), expected.to_arrow_table()))
    assert len(ours) == len(theirs) > 0
    for name in found.columns[-columns:]:
        values = theirs[name].to_pylist()
        close = [pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(value, float) else value for value in values]
        assert ours[name].to_pylist() == close


@pytest.mark.parametrize("case", CASES | CLUSTERINGS)
def test_every_method(spark, con, others, case):
    model, label = train(con, case), "top" if case.endswith("tier") else None
    scored, expected = model.score(others, label), model.score("others", label)
    assert_same(scored, expected)
    if case in EXPORTED:
        exported = spark.sql(model.to_sql("others", label, "spark"))
        assert_same(exported, expected)
        assert exported.dtypes == scored.dtypes


@pytest.mark.parametrize(
    ("function", "case", "options"),
    [
        ("predict", "cart-tier", {}),
        ("probability", "cart-tier", {"label": "it's mid"}),
        ("explain", "cart-tier", {}),
        ("reasons", "cart-spend", {"n": 2}),
        ("distance", "kmeans", {}),
        ("neighbors", "knn-left", {}),
    ],
)
def test_row_functions_add_a_column(con, others, function, case, options):
    model = train(con, case)
    model.save("stored")
    arguments = "".join(f", {name} := ${name}" for name in options)
    query = f"SELECT o.*, duckmine.{function}('stored', o{arguments}) AS {function} FROM others o"
    found = getattr(duckmine, function)("stored", others, **options, con=con)
    assert_same(found, con.sql(query, params=options), columns=1)


def test_confusion(con, others):
    model = train(con, "cart-tier")
    assert list(map(tuple, model.confusion(others).collect())) == model.confusion("others").fetchall()


def test_long_partitions_keep_their_rows_in_step(spark, con):
    model = duckmine.tree("SELECT range % 10 AS x, range % 10 > 6 AS y FROM range(1000)", "y", con=con)
    rows = spark.range(0, 300_000, 1, 3).where("id >= 100000").selectExpr("id % 10 AS X", "parse_json('1') AS other")
    scored = model.explain(model.predict(rows))
    assert scored.where("predict = (X > 6) AND explain LIKE '%' || predict || '%'").count() == 200_000


@pytest.mark.parametrize("escaped", ["false", "true"])
def test_awkward_names_and_values(spark, con, escaped):
    name, quoted = "a`b.'c\"\\", '"a`b.\'c""\\"'
    con.execute(
        f"CREATE OR REPLACE TABLE odd AS SELECT range AS id, $words[range % 9 + 1] AS {quoted}, "
        "CAST(range / 7 AS DECIMAL(9, 3)) AS price, $words[(range % 9 + range // 300) % 9 + 1] AS y FROM range(600)",
        {"words": AWKWARD},
    )
    model = duckmine.tree("odd", "y", [name, "price"], con=con)
    rows = frames.from_arrow(spark, con.table("odd").to_arrow_table())
    rows.createOrReplaceTempView("`odd ``view`")
    spark.conf.set("spark.sql.parser.escapedStringLiterals", escaped)
    try:
        assert_same(spark.sql(model.to_sql("`odd ``view`", dialect="spark", con=spark)), model.score("odd"))
    finally:
        spark.conf.unset("spark.sql.parser.escapedStringLiterals")
    assert_same(model.score(rows), model.score("odd"))
    assert [row.prediction for row in model.score(rows).head(9)] == AWKWARD


@pytest.mark.parametrize("column_type", ["TIMESTAMP", "TIMESTAMPTZ", "DATE"])
def test_times_around_a_change_of_the_clocks(spark, con, column_type):
    moment = "TIMESTAMP '2024-03-09' + to_minutes(range * 37) - to_years(range % 2 * 60) + INTERVAL 1 MILLISECOND"
    con.execute(
        f"CREATE OR REPLACE TABLE times AS SELECT range AS id, CAST({moment} AS {column_type}) AS seen, "
        "sin(range / 9) AS y FROM range(600)"
    )
    model = duckmine.mlp("times", "y", epochs=3, con=con)
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    try:
        rows = frames.from_arrow(spark, con.table("times").to_arrow_table())
        rows.createOrReplaceTempView("times")
        assert_same(model.score(rows), model.score("times"))
        assert_same(spark.sql(model.to_sql("times", dialect="spark")), model.score("times"))
        if column_type == "TIMESTAMP":
            zoned = rows.where("id < 40").withColumn("seen", rows.seen.cast("timestamp_ltz"))
            assert_same(model.score(zoned), model.score("FROM times WHERE id < 40"))
    finally:
        spark.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")


def test_a_very_deep_tree_and_hundreds_of_trees(spark, con, others):
    stripes = 'SELECT range AS "a.b", range % 2 = 0 AS y FROM range(-550, 550)'
    deep = duckmine.tree(stripes, "y", prune=False, con=con)
    many = duckmine.boost("people", "left", ["order"], trees=450, max_leaves=2, early_stopping=False, con=con)
    for model in (deep, many):
        assert_same(spark.sql(model.to_sql("SELECT * FROM others;", dialect="spark")), model.score("others"))


@pytest.mark.parametrize(
    "label",
    [
        "CAST(tier AS ENUM('top', 'low', 'it''s mid'))",
        'CAST("left" AS UTINYINT)',
        "CAST(md5(tier) AS UUID)",
        'CAST("left" AS HUGEINT)',
        "TIMESTAMPTZ '2024-01-01 00:00:00+02' + to_days(len(tier))",
    ],
)
def test_models_move_both_ways(spark, con, others, tmp_path, label):
    source = f"SELECT *, {label} AS y, CAST(seen AS TIMESTAMPTZ) AS zoned FROM people"
    model = duckmine.tree(source, "y", ["order", "it's", "opens", "seen", "zoned", "vector"], con=con)
    model.relation(spark).write.parquet(path := str(tmp_path / "model.parquet"))
    back = duckmine.load(path, con=spark)
    assert back.relation(con).types == model.relation(con).types
    assert back.relation(con).to_arrow_table() == model.relation(con).to_arrow_table()
    scored = back.score(others.withColumn("zoned", others.seen))
    assert scored.where("prediction IS NOT NULL").count() == 200


def test_models_in_sparks_tables(spark, con, others):
    first, second = train(con, "cart-left"), train(con, "kmeans")
    first.save("kept", spark)
    second.save("kept", spark)
    assert duckmine.load("kept", spark).digest == duckmine.load(spark.table("kept")).digest == second.digest
    assert_same(duckmine.score("kept", "others", con=spark), second.score("others"))
    assert duckmine.describe("kept", con=spark).fetchall() == second.describe().fetchall()
    spark.range(3).write.saveAsTable("precious")
    with pytest.raises(duckmine.Error, match="exists"):
        first.save("precious", spark)
    with pytest.raises(duckmine.Error, match="holds no model"):
        duckmine.load("precious", spark)
    first.save("precious", spark, replace=True)
    with pytest.raises(duckmine.Error, match="several rows"):
        duckmine.load("SELECT * FROM precious UNION ALL SELECT * FROM precious", spark)
    with pytest.raises(duckmine.Error, match="cannot be found"):
        duckmine.load("absent", spark)


def test_parquet_files_pass_between_the_two(spark, con, tmp_path):
    model = duckmine.tree("people", "tier", ["order", "it's", "born", "vector"], con=con)
    model.relation().write_parquet(file := str(tmp_path / "duckdb.parquet"))
    duckmine.load(file, spark).relation().write.parquet(folder := str(tmp_path / "spark"))
    back = duckmine.load(f"{folder}/*.parquet", con)
    ours, theirs = (each.score("others").select("prediction, confidence").fetchall() for each in (model, back))
    assert ours == theirs


@pytest.mark.parametrize("time", ["opens", "CAST(seen AS TIMESTAMPTZ)"])
def test_duckdb_refuses_a_model_whose_times_spark_wrote_as_text(spark, con, tmp_path, time):
    duckmine.tree(f"SELECT tier, {time} AS time FROM people", "tier", con=con).relation(spark).write.parquet(
        str(tmp_path / "m")
    )
    with pytest.raises(duckmine.Error, match="con=spark"):
        duckmine.load(f"{tmp_path}/m/*.parquet", con)


def test_refusals_come_before_any_job(spark, con, others):
    model = train(con, "cart-tier")
    for call, message in [
        (lambda: model.score(others.drop("shop")), "needs the column.*'shop'"),
        (lambda: model.score(others.select("id")), "none of the model's columns"),
        (lambda: model.score(model.score(others)), "already has a column 'prediction'"),
        (lambda: model.probability(others, "middle"), "middle"),
        (lambda: model.distance(others), "is for clustering"),
        (lambda: model.evaluate(others), "evaluate is not distributed"),
        (lambda: model.to_sql(others, dialect="spark"), "pass a table name or a query"),
        (lambda: model.to_sql('SELECT *, 1 AS "${a}" FROM others', dialect="spark"), "cannot quote"),
    ]:
        with pytest.raises(duckmine.Error, match=message):
            call()
