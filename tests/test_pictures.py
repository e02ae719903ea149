"""What pages hold, against scikit-learn and brute force, and the commands that write them."""

import os
import subprocess
import sys

import duckdb
import numpy as np
import pytest
from model_tables import mixed, train
from scipy.cluster.hierarchy import linkage
from sklearn import metrics

import duckmine
from duckmine.cli.main import main


@pytest.fixture(scope="module")
def con():
    with duckmine.connect() as connection:
        mixed(connection, "people")
        mixed(connection, "others", 3000, seed=1)
        connection.execute("CREATE TABLE sales AS SELECT i // 3 AS basket, i * i % 7 AS item FROM range(300) t(i)")
        yield connection


def figure(page, title):
    [found] = [each for each in page.figures if each.title.startswith(title)]
    return found


def points(page, title, field):
    """The chart's data that has this field. Altair checks the chart against Vega-Lite's schema on the way."""
    return next(rows for rows in figure(page, title).content.to_dict()["datasets"].values() if field in rows[0])


@pytest.mark.parametrize("case", ["cart-left", "boost-left", "forest-tier"])
def test_confusion_roc_and_gains_are_scikit_learns(con, case):
    model = train(con, case)
    page = model.plot("others")
    actual, predicted = (
        np.array([str(each).lower() for each in column])
        for column in (con.table("others").fetchnumpy()[model.target], model.predict("others"))
    )
    labels = sorted(set(actual))
    cells = points(page, "Confusion", "predicted")
    assert [(c["actual"], c["predicted"]) for c in cells] == [(a, p) for a in labels for p in labels]
    assert [c["rows"] for c in cells] == metrics.confusion_matrix(actual, predicted).ravel().tolist()
    assert f"{metrics.accuracy_score(actual, predicted):.1%}" in page.facts.values()

    for label in labels if len(labels) > 2 else ["true"]:
        hits, scores = actual == label, model.probability("others", label)
        curve = [point for point in points(page, "Gains", "caught") if point["class"] == label]
        assert curve[0]["area"] == pytest.approx(metrics.roc_auc_score(hits, scores), abs=1e-12)
        alarms, caught, cutoffs = metrics.roc_curve(hits, scores, drop_intermediate=False)
        places = [0, *(cutoffs.tolist().index(point["cutoff"]) for point in curve[1:])]
        assert len(places) < 410 and places[-1] == len(cutoffs) - 1
        assert [p["false_alarms"] for p in curve] == pytest.approx(alarms[places])
        assert [p["caught"] for p in curve] == pytest.approx(caught[places])
        assert [p["rows_taken"] for p in curve] == pytest.approx([(scores >= cutoffs[at]).mean() for at in places])
        assert metrics.auc(alarms[places], caught[places]) == pytest.approx(curve[0]["area"], abs=1e-3)


def test_labels_spelled_otherwise_unknown_or_missing(con):
    model = train(con, "cart-left")
    respelled = 'SELECT * REPLACE ("left"::INT AS "left"), 1 AS prediction FROM others UNION ALL BY NAME SELECT 1 AS id'
    assert model.plot(respelled).facts == model.plot("others").facts
    assert "area under ROC, for false" in model.plot("others", label=False).facts
    assert "no ROC" in model.plot('FROM others WHERE "left"').notes[-1]
    with pytest.raises(duckmine.Error, match="spell them the same"):
        model.plot("""SELECT * REPLACE (tier AS "left") FROM others""")


def test_a_confusion_of_many_classes_keeps_each_rows_total(con):
    cells = "SELECT 'c' || i AS actual, 'c' || (i + 10) % 40 AS predicted, 100 - i AS count FROM range(40) t(i)"
    shown = points(duckmine.plot(cells, con=con), "Confusion", "predicted")
    totals = [sum(cell["rows"] for cell in shown if cell["actual"] == f"c{i}") for i in range(17)]
    assert totals == [*range(100, 84, -1), 0]


def test_groups_and_times_are_not_shown_as_amounts(con):
    ids = [2**60 + 1, 2**60 + 2, None]
    sets = con.sql(f"SELECT unnest({ids}) AS shop, ['gin'] AS items, 1 AS length, 5 AS count".replace("None", "NULL"))
    rows = figure(duckmine.plot(sets), "The itemsets").content["table"]["rows"]
    assert sorted(row[0] for row in rows) == [str(ids[0]), str(ids[1]), "NULL"]
    years = duckmine.forecast("SELECT i, i AS v FROM range(2000, 2024) t(i)", "i", "v", 1, method="naive", con=con)
    assert figure(years.plot(), "The forecasts").content["table"]["rows"][0][0] == "2024"


def test_a_lift_that_is_not_finite_is_a_blank_cell(con):
    pairs = "FROM (VALUES (1, 2, 5, 2.0), (1, 3, 5, 'inf'::DOUBLE), (2, 3, 5, 'nan')) t(item_a, item_b, count, lift)"
    assert {cell["lift"] for cell in points(duckmine.plot(pairs, con=con), "Which items", "lift")} == {2.0, None}


def test_errors_of_estimates(con):
    model = train(con, "boost-spend")
    page, actual, estimates = model.plot("others"), con.table("others").fetchnumpy()["spend"], model.predict("others")
    assert page.facts["mean absolute error"] == f"{metrics.mean_absolute_error(actual, estimates):.4g}"
    assert page.facts["R², the share of variance explained"] == f"{metrics.r2_score(actual, estimates):.3f}"
    errors, bins = estimates - actual, points(page, "How large", "from")
    assert [b["rows"] for b in bins] == [((b["from"] <= errors) & (errors < b["to"])).sum() for b in bins]
    assert f" {3000 - sum(b['rows'] for b in bins)} extreme" in figure(page, "How large").caption


def test_the_learning_curve_is_lowest_where_boosting_stopped(con):
    model = duckmine.boost("people", "left", features=["order", "it's", "shop"], con=con)
    losses, kept = [p["value"] for p in points(model.plot(), "Learning", "value")], int(model.summary.split()[0])
    assert len(losses) >= kept + 20 and losses[kept - 1] == pytest.approx(min(losses), abs=1e-4)
    assert model.describe().filter("kind = 'held_out_loss'").select("value").fetchall() == [(losses[kept - 1],)]


def test_profiles_and_the_dendrogram(con):
    rows = "SELECT id AS n, spend FROM people"
    model, values = duckmine.hierarchical(rows, k=3, scale="none", con=con), np.array(con.sql(rows).fetchall())
    page, segments = model.plot(), model.predict(rows)
    heights = sorted({line["height"] for line in points(page, "How the groups", "height")})
    assert heights == pytest.approx(linkage(values, "ward")[-31:, 2], rel=1e-4)
    shown = [float(cell["value"]) for cell in points(page, "What sets", "gap") if cell["column"] == "spend"]
    means = [values[:, 1].mean(), *(values[segments == each, 1].mean() for each in (1, 2, 3))]
    assert shown == pytest.approx(means, rel=0.01)


def test_history_is_the_series_that_was_forecast(con):
    rows = "SELECT i // 2 AS t, i AS v, i % 2 = 0 OR i > 5 AS s FROM range(20) r(i) WHERE i NOT IN (16, 17)"
    plain, both = (duckmine.forecast(rows, "t", "v", 2, method="naive", history=n, con=con) for n in (0, 3))
    assert both.select("time, actual").fetchall() == [(7, 29), (8, 0), (9, 37), (10, None), (11, None)]
    assert both.filter("forecast IS NOT NULL").project("* EXCLUDE (actual)").fetchall() == plain.fetchall()
    assert len(duckmine.forecast(rows, "t", "v", 2, "s", method="naive", history=99, con=con)) == 2 * 12
    assert "history := " in plain.plot().figures[0].caption


@pytest.mark.parametrize("case", ["knn-left", "knn-spend", "hierarchical"])
def test_a_page_holds_no_rows(con, case):
    text = train(con, case).plot("others").html
    cells = con.sql('SELECT spend, "order" FROM people UNION ALL SELECT spend, "order" FROM others').fetchall()
    content = text.partition('id="content">')[2].partition("</script>")[0]
    assert content and not [cell for row in cells for cell in row if cell and f"{cell:.12f}"[:-3] in content]


def test_a_result_is_still_a_relation_and_duckdbs_class_is_untouched(con):
    pairs = duckmine.cooccurrence("sales", "basket", "item", con=con)
    assert isinstance(pairs, duckdb.DuckDBPyRelation) and not hasattr(duckdb.DuckDBPyRelation, "plot")
    assert con.sql("SELECT count(*) FROM pairs").fetchall() == [(len(pairs.union(pairs)) / 2,)]
    assert duckmine.plot(pairs.pl()).html == pairs.plot().html
    assert duckmine.plot(pairs.filter("false")).title == "Nothing to show"


def test_refusals(con, tmp_path):
    model, pairs = train(con, "cart-left"), duckmine.cooccurrence("sales", "basket", "item", con=con)
    for words, call in {
        "no picture of a table with the columns 'id'": lambda: duckmine.plot("people", con=con),
        "subject is of type int": lambda: duckmine.plot(3),
        "result of cooccurrence; leave it out": lambda: duckmine.plot(pairs, "people"),
        "curves need rows": lambda: model.plot(label=True),
        "no label of 'left'": lambda: model.plot("others", "maybe"),
        "has no classes": lambda: train(con, "kmeans").plot("others", 1),
        "no row with a value of 'left'": lambda: model.plot("FROM others LIMIT 0"),
        "no row with a value of 'spend'": lambda: train(con, "cart-spend").plot("FROM others LIMIT 0"),
        "'shop', which the rows lack": lambda: model.plot("SELECT * EXCLUDE (shop) FROM others"),
        "ends in .html": lambda: model.plot().save(tmp_path / "shop.duckdb"),
        "does not exist": lambda: model.plot().save(tmp_path / "no" / "page.html"),
    }.items():
        with pytest.raises(duckmine.Error, match=words):
            call()


def test_the_command_replaces_its_file_whole_or_not_at_all(con, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    train(con, "cart-left").relation().write_parquet("model.parquet")
    con.table("others").write_parquet("rows.parquet")
    command = ["report", "model.parquet", "--output", "page.html", "--source"]
    assert main([*command, "rows.parquet"]) == 0
    assert "Gains: finding left = true" in (written := (tmp_path / "page.html").read_text())
    assert main([*command, "missing.parquet"]) == 2

    def full_disk(path, text, **_):
        path.write_bytes(text[:100].encode())
        raise OSError("No space left on device")

    monkeypatch.setattr("pathlib.Path.write_text", full_disk)
    assert main([*command, "rows.parquet"]) == 2 and "No space left" in capsys.readouterr().err
    assert (tmp_path / "page.html").read_text() == written
    assert sorted(os.listdir()) == ["model.parquet", "page.html", "rows.parquet"]


def test_a_source_file_is_read_as_by_any_function(con, tmp_path):
    model, rows = (
        duckmine.tree("people", "tier", features=["spend"], con=con),
        con.sql("SELECT spend, tier FROM others"),
    )
    lines = [f"{spend:.17f};{tier}".replace(".", ",") for spend, tier in rows.fetchall()]
    (tmp_path / "rows.csv").write_text("\n".join(["Spend;Tier", *lines]), encoding="utf-16")
    assert model.plot(tmp_path / "rows.csv").facts == model.plot("others").facts


def test_without_the_extra_the_error_says_what_to_install(tmp_path):
    code = "import sys; sys.modules['altair'] = None; from duckmine.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "report", "x", "--output", "x.html"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2 and "pip install '.[plots]'" in done.stderr
