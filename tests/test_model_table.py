"""Storing, moving, damaging and applying a model table."""

import hashlib
import io
import pickle

import duckdb
import numpy as np
import pandas as pd
import pytest

import duckmine
from duckmine.cli.main import main

TABLE = "SELECT i AS x, (CASE WHEN i < 50 THEN 'low' ELSE '<b>' END)::ENUM('low', '<b>') AS y FROM range(100) r(i)"


@pytest.fixture
def con(tmp_path):
    with duckmine.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute(f"CREATE TABLE t AS {TABLE}; CREATE TABLE m AS FROM duckmine.tree('t', target := 'y')")
        yield connection


def predict(con, model="m"):
    return con.execute("SELECT duckmine.predict(?, {x: 1}), duckmine.predict(?, {x: 99})", [model, model]).fetchall()


def test_it_survives_reopening_export_attach_and_parquet(con, tmp_path):
    con.execute(f"COPY m TO '{tmp_path}/m.parquet'; EXPORT DATABASE '{tmp_path}/all' (FORMAT parquet)")
    con.execute(f"EXPORT DATABASE '{tmp_path}/text'").fetchall()
    con.close()
    for folder in ("all", "text"):
        with duckmine.connect() as other:
            other.execute(f"IMPORT DATABASE '{tmp_path}/{folder}'; ATTACH '{tmp_path}/shop.duckdb' AS old (READ_ONLY)")
            for model in ("m", "old.m", f"{tmp_path}/m.parquet"):
                assert predict(other, model) == [("low", "<b>")]


def test_a_replaced_model_is_used_at_once_and_a_rollback_restores_the_old(con):
    con.execute("PREPARE p AS SELECT duckmine.predict('m', {x: 1})")
    con.execute("BEGIN; DELETE FROM m; INSERT INTO m FROM duckmine.tree('SELECT 99 - x AS x, y FROM t', 'y')")
    assert predict(con) == [("<b>", "low")] and con.execute("EXECUTE p").fetchall() == [("<b>",)]
    con.rollback()
    assert predict(con) == [("low", "<b>")]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("t", "holds no model"),
        ("FROM m WHERE false", "no row"),
        ("FROM m UNION ALL FROM m", "several rows"),
        ("SELECT * EXCLUDE (labels) FROM m", "lacks the column"),
        ("SELECT * REPLACE (2 AS format_version) FROM m", "newer duckmine"),
        ("SELECT * REPLACE (payload[:200] AS payload) FROM m", "does not match its digest"),
        ("SELECT * REPLACE (NULL::BLOB AS payload, 'x' AS digest) FROM m", "payload is NULL"),
        ("SELECT * REPLACE (labels[:1] AS labels) FROM m", "labels or inputs"),
        ("SELECT * REPLACE (list_reverse(labels) AS labels) FROM m", "labels or inputs"),
        ("SELECT COLUMNS(*)::VARCHAR FROM m", "lost its column types"),
    ],
)
def test_what_is_no_sound_model_is_refused(con, model, message):
    predict(con)
    with pytest.raises(duckdb.Error, match=f"^Invalid Input Error: (This )?model.*{message}"):
        predict(con, model)
    with pytest.raises(duckmine.Error, match=message):
        duckmine.describe(model, con=con)


def test_a_forged_payload_runs_no_code_and_crashes_nothing(con, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (tmp_path / "ran", "w")

    arrays = dict(np.load(io.BytesIO(con.sql("SELECT payload FROM m").fetchall()[0][0])))
    payloads = [pickle.dumps(Trap())]
    for nodes in (np.array([Trap()]), arrays["nodes"] * 100):
        np.savez(buffer := io.BytesIO(), **arrays | {"nodes": nodes})
        payloads.append(buffer.getvalue())
    for payload in payloads:
        con.execute("UPDATE m SET payload = ?, digest = ?", [payload, hashlib.sha256(payload).hexdigest()])
        with pytest.raises(duckmine.Error, match="damaged"):
            duckmine.load("m", con)
    assert not (tmp_path / "ran").exists()


def test_predict_keeps_row_order_and_works_anywhere(con):
    x = np.random.default_rng(0).integers(0, 100, 300_000)
    assert (duckmine.predict("m", pd.DataFrame({"x": x}), con=con) == np.where(x < 50, "low", "<b>")).all()
    for query in (
        "SELECT count(*) FROM t WHERE duckmine.predict('m', t) = 'low'",
        "SELECT count(*) FROM t GROUP BY duckmine.predict('m', t) LIMIT 1",
        "SELECT count(*) FROM t, unnest(duckmine.reasons('m', t)) WHERE y = 'low'",
        "SELECT count(*) FROM t WHERE duckmine.predict('m', {x: 100 * duckmine.probability('m', t, 'low')}) = 'low'",
        "SELECT count(*) FROM t WHERE duckmine.probability('m', t, y) = (x < 50)::INT",
    ):
        assert con.sql(query).fetchall() == [(50,)]


def test_score_refuses_to_hide_a_column_and_an_unknown_label(con):
    with pytest.raises(duckmine.Error, match="already has a column 'Confidence'"):
        duckmine.score("m", "SELECT x, 1 AS Confidence FROM t", con=con)
    with pytest.raises(duckmine.Error, match="did you mean 'low'"):
        duckmine.score("m", "t", "lo", con=con)


def test_a_python_model_outlives_its_connection_and_saves_safely(con):
    model = duckmine.load("m", con)
    model.save("m")
    with pytest.raises(duckmine.Error, match="replace=True"):
        model.save("t")
    con.close()
    assert pickle.loads(pickle.dumps(model)).predict(pd.DataFrame({"x": [1], "z": [pd.NA]}).iloc[0]) == "low"
    assert model.predict({"x": 1}) == "low" and "2 leaves" in repr(model)
    assert "&lt;b&gt;" in model._repr_html_()
    with duckmine.connect() as other:
        model.save("copy", other)
        assert other.sql("SELECT typeof(labels) FROM copy").fetchall() == [("ENUM('low', '<b>')[]",)]


def test_the_shell_trains_shows_notes_and_scores(tmp_path, capsys):
    duckdb.sql(f"SELECT x AS id, * FROM ({TABLE})").write_csv(rows := str(tmp_path / "rows.csv"))
    database = ["--db", str(tmp_path / "new.duckdb")]
    assert main(["tree", rows, "--target", "y", "--prune", "false", *database, "--save", "m"]) == 0
    assert "Left out 'id'" in capsys.readouterr().out
    assert main(["predict", "m", rows, *database, "--output", "-"]) == 0
    assert capsys.readouterr().out.splitlines()[:2] == ["id,x,y,predict", "0,0,low,low"]
    assert main(["explain", "m", '{"x": 70}', *database]) == 0
    assert capsys.readouterr().out == "y = <b> (100%) because x > 49.5 (50 training rows).\n"


def test_a_file_whose_text_happens_to_be_all_numbers_is_not_misread(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.csv").write_text(rows := "version,y\n" + "1.10,no\n2.50,yes\n" * 5)
    (tmp_path / "old.csv").write_text(rows + "none,maybe\n" * 5)
    assert main(["tree", "old.csv", "--target", "y", "--output", "m.parquet"]) == 0
    assert main(["confusion", "m.parquet", "new.csv", "--output", "-"]) == 0
    assert capsys.readouterr().out.splitlines()[-2:] == ["no,no,5", "yes,yes,5"]
    with pytest.raises(duckmine.Error, match=r"was text in training, such as '1\.10'"):
        duckmine.score("m.parquet", "FROM 'new.csv'")
