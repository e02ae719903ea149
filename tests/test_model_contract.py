"""What every supervised method must do."""

import json
from pathlib import Path

import pytest
from model_tables import CASES, FEATURES, mixed, train

import duckmine

STORED = Path(__file__).with_name("stored_models")

pytestmark = pytest.mark.parametrize("case", CASES)


@pytest.fixture(scope="module")
def con():
    with duckmine.connect() as connection:
        mixed(connection, "people")
        mixed(connection, "others", 300, seed=1, towns=("O'Brien", 'a"b', "never seen"))
        yield connection


def test_it_learns_and_every_function_agrees_with_predict(con, case):
    train(con, case).save("m", con)
    metric, value, baseline = duckmine.evaluate("m", "others", con=con).fetchall()[0]
    assert value > baseline + 0.12 if metric == "accuracy" else value < 0.7 * baseline

    scored = duckmine.score("m", "others", con=con)
    assert scored.columns == [*con.table("others").columns, "prediction", "confidence", "probability"]
    assert scored["prediction"].types == con.table("others")[CASES[case][2]].types
    query = "SELECT duckmine.predict('m', o), duckmine.explain('m', o), duckmine.reasons('m', o, n := 4) FROM others o"
    rows = con.sql(query).fetchall()
    assert [(row[0],) for row in rows] == scored["prediction"].fetchall()
    for prediction, sentence, reasons in rows:
        assert (f"{prediction:.6g}" if isinstance(prediction, float) else str(prediction).lower()) in sentence
        sizes = [abs(reason["contribution"]) for reason in reasons]
        assert len(sizes) <= 4 and sizes == sorted(sizes, reverse=True)
    assert {"order"} <= {reason["feature"] for row in rows for reason in row[2]} <= set(FEATURES)

    for source in (None, "others"):
        assert "order" in [row[0] for row in duckmine.importance("m", source, con=con).fetchall()[:2]]
    assert all(row[0] for row in duckmine.describe("m", con=con)["description"].fetchall())
    if metric == "accuracy":
        right = duckmine.confusion("m", "others", con=con).filter("actual = predicted").sum("count").fetchall()
        assert right[0][0] / 300 == pytest.approx(value)
        labels = con.sql("SELECT labels FROM m").fetchall()[0][0]
        assert sum(duckmine.probability("m", "others", label, con=con) for label in labels) == pytest.approx(
            1, abs=1e-6
        )


def test_row_order_and_threads_change_nothing(con, case):
    with duckmine.connect(config={"threads": 1}) as alone:
        mixed(alone, "people")
        assert train(alone, case, "FROM people ORDER BY id DESC").digest == train(con, case).digest


def test_a_row_of_nulls_and_an_empty_table_get_answers(con, case):
    model = train(con, case)
    nothing = dict.fromkeys(FEATURES)
    assert model.predict(nothing) is not None and model.explain(nothing)
    assert len(model.score("FROM others LIMIT 0")) == 0


def test_a_model_stored_by_format_1_still_gives_its_answers(con, case):
    """New cases are added by `python tests/stored_models/add_missing.py`. Never rewrite an old one."""
    expected = json.loads((STORED / f"{case}.json").read_text())
    found = duckmine.load(STORED / f"{case}.parquet", con).score(str(STORED / "rows.parquet"))
    assert [value for row in found.select("prediction, confidence").fetchall() for value in row] == pytest.approx(
        expected
    )
