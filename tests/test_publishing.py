"""Published models and the dbt plugin, seen from processes that never import duckmine."""

import os
import shutil
import subprocess
import sys

import duckdb
import pytest
from model_tables import EXPORTED, mixed, train

import duckmine
from duckmine.cli.main import main
from duckmine.publishing import publish as publish_on


@pytest.fixture
def shop(shop_file, tmp_path):
    return str(shutil.copy(shop_file, tmp_path))


def publish(shop, *flags, model="churn", source="prospects"):
    return main(["publish", model, "--db", shop, "--source", source, *flags])


def without_duckmine(file, *queries):
    script = (
        "import sys, duckdb; c = duckdb.connect(sys.argv[1]); [print(c.execute(q).fetchall()) for q in sys.argv[2:]]"
    )
    script += "; assert 'duckmine' not in sys.modules"
    return subprocess.check_output([sys.executable, "-c", script, file, *queries], text=True).splitlines()


def rounded(rows):
    return f"SELECT * REPLACE (round(confidence, 9) AS confidence, round(probability, 9) AS probability) FROM {rows}"


def scores(shop, source):
    with duckmine.connect(shop) as con:
        return str(con.execute(rounded(f"duckmine.score('churn', '{source}')") + " ORDER BY id").fetchall())


def test_publishing_again_and_exporting(shop, tmp_path):
    queries = [rounded(rows) + " ORDER BY id" for rows in ("churn_scores", "churn_scores('customers')")]
    assert publish(shop) == 0
    first = [scores(shop, "prospects"), scores(shop, "customers")]
    assert without_duckmine(shop, *queries) == first

    assert main(["boost", "customers", "--db", shop, "--target", "churned", "--trees", "5", "--save", "churn"]) == 0
    assert publish(shop) == 0
    second = [scores(shop, "prospects"), scores(shop, "customers")]
    assert without_duckmine(shop, *queries, f"EXPORT DATABASE '{tmp_path}/out' (FORMAT parquet)")[:2] == second != first
    copy = str(tmp_path / "copy.duckdb")
    assert without_duckmine(copy, f"IMPORT DATABASE '{tmp_path}/out'", *queries)[1:] == second
    assert publish(copy) == 0
    attached = [f"ATTACH '{shop}' AS other", queries[0].replace("churn_scores", "other.churn_scores")]
    assert without_duckmine(":memory:", *attached)[1] == second[0]


@pytest.mark.parametrize("case", EXPORTED)
def test_every_method(con, case):
    model = train(con, case, mixed(con, "people", 150))
    model.save("model", con=con)
    view = publish_on(con, "model", "people", None, None, replace=False)
    expected = model.score("people", con=con).order("id").fetchall()
    for ours, theirs in zip(con.sql(f"FROM {view} ORDER BY id").fetchall(), expected, strict=True):
        assert ours[:-3] == theirs[:-3] and ours[-3:] == pytest.approx(theirs[-3:])


def test_names_stay_names(shop):
    with duckdb.connect(shop) as con:
        con.execute(
            """CREATE TABLE reports."O'Brien; a.b" AS SELECT *, {'x': 1} AS "order" FROM prospects"""
        ).complete()
    assert publish(shop, "--name", 'reports."a.b"', source='reports."O\'Brien; a.b"') == 0
    assert without_duckmine(shop, 'SELECT sum("order".x), count(prediction) FROM reports."a.b"') == ["[(20, 20)]"]


def test_a_view_in_another_schema_scores_the_source_that_was_named(shop):
    with duckdb.connect(shop) as con:
        con.execute("CREATE TABLE reports.prospects AS FROM prospects LIMIT 3").complete()
    assert publish(shop, "--name", "reports.risk") == 0
    counts = [f"SELECT count(*) FROM {rows}" for rows in ("reports.risk", "reports.risk('prospects')")]
    assert without_duckmine(shop, *counts) == ["[(20,)]"] * 2
    elsewhere = ["CREATE TABLE prospects AS SELECT 1", f"ATTACH '{shop}' AS other"]
    assert without_duckmine(":memory:", *elsewhere, "SELECT count(*) FROM other.reports.risk")[-1] == "[(20,)]"


def test_nothing_else_is_replaced_unasked(shop, capsys):
    assert publish(shop, "--name", "reports.regions") == 2
    assert "--replace" in capsys.readouterr().err
    assert publish(shop, "--name", "sales", "--replace") == 2
    assert publish(shop, source="sales") == 2
    assert publish(shop, source="FROM prospects") == 2
    with duckdb.connect(shop) as con:
        assert con.sql("FROM reports.regions").columns == ["region", "customers"]
        assert not con.sql("FROM duckdb_functions() WHERE database_name = 'shop'").fetchall()
    assert publish(shop, "--name", "reports.regions", "--replace") == 0


@pytest.mark.parametrize("source", ["leads", "main.leads", "warm_leads"])
def test_a_view_that_the_source_reads_is_not_replaced(shop, source):
    with duckdb.connect(shop) as con:
        con.execute("CREATE VIEW leads AS FROM prospects; CREATE VIEW warm_leads AS FROM leads").complete()
    assert publish(shop, "--name", "main.leads", "--replace", source=source) == 2
    assert without_duckmine(shop, "SELECT count(*) FROM leads") == ["[(20,)]"]


def test_dbt_run(shop, tmp_path):
    dbt = shutil.which("dbt") or pytest.skip("dbt is not installed; .ci/run shows how to add it")
    files = {
        "dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
        "profiles.yml": "shop: {target: a, outputs: {a: "
        "{type: duckdb, path: shop.duckdb, threads: 2, plugins: [{module: duckmine.dbt}]}}}",
        "models/purchases.sql": "FROM sales",
        "models/cross_sell.sql": "{{ config(materialized='table') }}\n"
        "FROM duckmine.rules('{{ ref('purchases') }}', basket := 'receipt', item := 'product')",
        "models/risk.sql": "{{ config(materialized='table') }} FROM duckmine.tree('customers', target := 'churned')",
        "models/at_risk.sql": "{{ config(materialized='table') }}\n"
        "FROM duckmine.score('{{ ref('risk') }}', 'prospects')",
    }
    (tmp_path / "models").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    environment = os.environ | {"DO_NOT_TRACK": "1"}
    done = subprocess.run([dbt, "run"], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    with duckmine.connect(shop) as con:
        rules = duckmine.rules("sales", basket="receipt", item="product", con=con)
        assert sorted(con.sql("FROM cross_sell").fetchall()) == sorted(rules.fetchall()) != []
        assert con.sql("SELECT count(prediction) FROM at_risk").fetchall() == [(20,)]
