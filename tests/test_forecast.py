"""Forecasts of series whose future is known."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

import duckmine
from duckmine.compute.workers import Workers
from duckmine.forecasting import classic
from duckmine.forecasting.history import History
from duckmine.forecasting.lagged import Lagged
from duckmine.forecasting.timeline import Timeline
from duckmine.functions.forecasting import Forecast
from duckmine.functions.training import supervised_methods


def waves(count, length, season=12, seed=0):
    """Series of very different sizes, each a trend, a season and noise."""
    chance, steps = np.random.default_rng(seed), np.arange(length)
    shape = 30 + 0.4 * steps + 6 * np.sin(2 * np.pi * (steps / season + chance.random((count, 1))))
    return (shape + chance.normal(size=shape.shape)) * chance.lognormal(0, 2, (count, 1))


def frame(values, frequency="MS"):
    count, length = values.shape
    times = pd.date_range("2015-01-01", periods=length, freq=frequency) if frequency else np.arange(length)
    return pd.DataFrame({"s": np.arange(count).repeat(length), "t": np.tile(times, count), "v": values.ravel()})


def forecast(con, source, horizon=2, method="naive", **options):
    return duckmine.forecast(source, "t", "v", horizon, method=method, con=con, **options)


def estimators():
    """Those that take a regression."""
    for name in supervised_methods():
        try:
            yield name, Forecast(source="s", time="t", value="v", horizon=1, method=name)._estimator()
        except duckmine.Error:
            continue


@pytest.mark.parametrize("method", ["auto", "smoothing", *dict(estimators())])
def test_it_follows_trend_and_season_better_than_seasonal_naive(con, method):
    values = waves(3, 102)
    past, future = values[:, :96], values[:, 96:]
    options = {"forest": {"trees": 20}, "boost": {"trees": 60}, "mlp": {"epochs": 15}}.get(method)
    found = forecast(con, frame(past), 6, method, series="s", options=options).df()
    misses = np.abs(found["forecast"].to_numpy().reshape(3, 6) - future).mean(axis=1)
    assert (misses < 0.6 * np.abs(past[:, -12:-6] - future).mean(axis=1)).all()
    assert set(found["notes"]) == {"Step 1 month, season 12."}


def test_auto_chooses_for_each_series_and_seasonal_naive_can_win(con):
    repeating = np.tile([5.0, 0, 9, 1, 1, 30, 2], 12)
    found = forecast(con, frame(repeating[None], "D"), 7, "auto").df()
    assert found["forecast"].tolist() == repeating[:7].tolist() and set(found["method"]) == {"seasonal_naive"}
    both = forecast(con, frame(np.vstack([repeating, waves(1, 84, 7)]), "D"), 1, "auto", series="s").df()
    assert both["method"][0] == "seasonal_naive" != both["method"][1]


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_what_they_claim_and_widen_on_a_random_walk(con, level):
    values = 1000 + np.random.default_rng(0).normal(size=(400, 69)).cumsum(axis=1)
    found = forecast(con, frame(values[:, :60]), 9, "smoothing", series="s", level=level).df()
    assert pd.Series(values[:, 60:].ravel()).between(found["lower"], found["upper"]).mean() == pytest.approx(
        level, abs=0.05
    )
    widths = (found["upper"] - found["lower"]).to_numpy().reshape(400, 9).mean(axis=0)
    assert widths[8] / widths[0] == pytest.approx(3, abs=0.5)


def test_a_flat_series_that_just_jumped_gets_no_interval_of_zero_width(con):
    found = forecast(con, "SELECT range AS t, if(range < 27, 0, 500) AS v FROM range(30)", 1, "auto")
    [(*numbers, notes)] = found.select("forecast, lower, upper, notes").fetchall()
    assert numbers == [500, None, None] and "Too little history" in notes


@pytest.mark.parametrize("method", ["seasonal_naive", "smoothing", "tree"])
def test_no_later_value_reaches_a_forecast(method):
    values, origins = waves(4, 70), np.array([40, 41, 45, 50, 60, 70])
    values[:, 38:43] = values[0, :20] = np.nan
    changed = values.copy()
    changed[:, 45:] = waves(4, 70, 5, seed=1)[:, 45:]

    def paths(grid):
        history = History(grid, Timeline(True, True, 0, 1), 12)
        if method == "tree":
            return Lagged(dict(estimators())["tree"], history).forecasts(origins, 8, Workers())
        return getattr(classic, method)(history, origins, 8, Workers())

    before, after = paths(values), paths(changed)
    assert (before[:, :3] == after[:, :3]).all() and (before[:, 3:] != after[:, 3:]).any()


@pytest.mark.parametrize(
    ("times", "following", "step"),
    [
        ("[DATE '2024-01-31', '2024-02-29', '2024-04-30']", [date(2024, 5, 31), date(2024, 6, 30)], "1 month"),
        ("[DATE '1960-01-15', '1960-04-15', '1960-07-15']", [date(1960, 10, 15), date(1961, 1, 15)], "1 quarter"),
        ("[DATE '2024-01-03', '2024-01-17', '2024-01-31']", [date(2024, 2, 14), date(2024, 2, 28)], "2 weeks"),
        (
            "[TIMESTAMP '2024-01-01 23:15', '2024-01-01 23:30']",
            [datetime(2024, 1, 1, 23, 45), datetime(2024, 1, 2)],
            "15 minutes",
        ),
        ("[1990, 1995, 2005]", [2010, 2015], "5"),
        ("[202411, 202412, 202413]", [202414, 202415], "1"),
    ],
)
def test_it_finds_the_step(con, times, following, step):
    found = forecast(con, f"SELECT unnest({times}) AS t, 1 AS v").select("time, notes").fetchall()
    assert [time for time, _ in found] == following and found[0][1].startswith(f"Step {step},")


@pytest.mark.parametrize(("frequency", "season"), [("D", 7), ("h", 24), ("QS", 4), (None, 9), ("MS", 5)])
def test_it_finds_the_season(con, frequency, season):
    assert f"season {season}." in forecast(con, frame(waves(1, 120, season), frequency)).df()["notes"][0]
    walk = np.random.default_rng(0).normal(size=(5, 120)).cumsum(axis=1)
    assert "no season" in forecast(con, frame(walk, frequency), series="s").df()["notes"][0]


def test_repeats_gaps_and_nulls_are_settled_and_noted(con):
    rows = "FROM (VALUES (1, 4), (2, 5), (4, 1), (4, 2), (4, NULL), (NULL, 9)) r(t, v)"

    def last_three(**options):
        found = forecast(con, rows, 3, "seasonal_naive", season=3, **options).df()
        return found["forecast"].tolist(), found["notes"][0]

    values, notes = last_three()
    assert values == [5, 0, 3]
    assert "Left out 2 row(s)" in notes and "Summed the rows of 1 " in notes and "1 missing time(s) as zero" in notes
    assert last_three(repeats="mean")[0] == [5, 5, 1.5]
    assert last_three(gaps="unknown")[0] == [5, 5, 3]


def test_step_gathers_events_into_weeks_that_start_on_monday(con):
    events = "SELECT TIMESTAMPTZ '2024-01-01 00:00+00' + to_minutes(range * range) AS t, 1 AS v FROM range(200)"
    with pytest.raises(duckmine.Error, match="follow no regular step; set step"):
        forecast(con, events)
    found = forecast(con, events, 1, step="week").select("time = TIMESTAMPTZ '2024-01-29 00:00+00', forecast")
    assert found.fetchall() == [(True, sum(minute * minute >= 3 * 7 * 1440 for minute in range(200)))]


@pytest.mark.parametrize("days", [20, 76, 91])
def test_an_unfinished_last_period_is_noted(con, days):
    rows = f"SELECT DATE '2024-01-01' + range::INT AS t, 1 AS v FROM range({days})"
    [(notes,)] = forecast(con, rows, 1, "auto", step="month")["notes"].fetchall()
    assert ("unfinished" in notes) == (days == 76) and ("Too little history" in notes) == (days == 20)


@pytest.mark.parametrize("method", ["auto", "tree"])
def test_every_series_gets_its_rows_under_its_own_name(con, method):
    con.execute("""
        CREATE TEMP TABLE h AS
        SELECT 'O''Brien' AS "a.b", range AS t, greatest(0, 60 - range + hash(range) % 3) AS v FROM range(60)
        UNION ALL SELECT NULL, range, 7 FROM range(60) UNION ALL VALUES ('new', 59, 3), ('void', 3, NULL)
    """).fetchall()
    found = forecast(con, "h", 20, method, series="A.B")
    assert found.columns == ["a.b", "time", "forecast", "lower", "upper", "method", "notes"]
    last = {row[0]: row[2:5] for row in found.filter("time = 79").fetchall()}
    assert last["O'Brien"][:2] == (0, 0) and last[None] == pytest.approx((7, 7, 7))
    assert last["new"] == (pytest.approx(3), None, None) and last["void"] == (None, None, None)


def test_weekly_sales_from_raw_invoices_beat_the_last_week(con, data):
    con.read_parquet(str(data / "baskets/online_retail.parquet")).to_view("invoices")
    con.execute("""
        CREATE TABLE sold AS SELECT StockCode AS s, InvoiceDate AS t, Quantity AS v FROM invoices
        WHERE v > 0 AND t < '2011-09-05' QUALIFY count(*) FILTER (t < '2011-03-01') OVER (PARTITION BY s) > 120
    """).fetchall()
    actual = con.sql("SELECT s, date_trunc('week', t) AS time, sum(v) AS v FROM sold GROUP BY ALL").df()
    ours, naive = (
        forecast(con, "FROM sold WHERE t < '2011-08-08'", 4, method, series="s", step="week")
        .df()
        .merge(actual, "left")
        .fillna(0)
        for method in ("auto", "naive")
    )
    assert (ours.forecast - ours.v).abs().mean() < 0.95 * (naive.forecast - naive.v).abs().mean()
    assert ours.v.between(ours.lower, ours.upper).mean() == pytest.approx(0.9, abs=0.05)


def test_row_order_and_threads_change_nothing(con):
    rows = pd.concat([frame(waves(3, 50, seed=seed)) for seed in range(3)])
    with duckmine.connect(config={"threads": 1}) as alone:
        shuffled = forecast(alone, rows.sample(frac=1, random_state=0), 3, "auto", series="s").fetchall()
    assert shuffled == forecast(con, rows, 3, "auto", series="s").fetchall()


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("SELECT 1 t, 1 v", {}, "only one value"),
        ("SELECT 1 t, 1 v LIMIT 0", {}, "no rows"),
        ("SELECT 1 t, NULL::INT v", {}, "no row with both"),
        ("SELECT 'a' t, 1 v", {}, "time names 't', which is VARCHAR"),
        ("SELECT unnest([20240227, 20240228, 20240229]) t, 1 v", {}, "read as dates.*'%Y%m%d'"),
        ("SELECT 202401 + range t, 1 v FROM range(12)", {}, "read as dates.*'%Y%m'"),
        ("SELECT 1 t, 'a' v", {}, "value names 'v'"),
        ("SELECT 1 t, 1 v", {"method": "boots"}, "did you mean 'boost'"),
        ("SELECT 1 t, 1 v", {"method": "tree", "options": {"algorithm": "c45"}}, "for classes"),
        ("SELECT 1 t, 1 v", {"method": "rule_classifier"}, "cannot forecast; use one of (?!.*rule_classifier)"),
        ("SELECT 1 t, 1 v", {"options": {"trees": 3}}, "takes none"),
        ("SELECT 1 t, 1 v", {"step": "day"}, "plain numbers"),
        ("SELECT 1 t, 1 v, 1 AS lower", {"series": "lower"}, "also a column of the result"),
        ("SELECT range t, 1 v FROM range(5)", {"season": 9}, "season is 9"),
        ("SELECT range t, 1 v, range s FROM range(9000)", {"series": "s"}, "past the limit"),
    ],
)
def test_refusals(con, source, options, words):
    with pytest.raises(duckmine.Error, match=words):
        forecast(con, source, **options)


def test_one_duplicate_row_does_not_turn_gaps_into_zeros(con):
    days = "SELECT DATE '2024-01-01' + i::INT AS day, 100 AS sold FROM range(90) t(i) WHERE i < 70 OR i = 89"
    found = duckmine.forecast(f"{days} UNION ALL SELECT DATE '2024-01-02', 0", "day", "sold", 3, con=con)
    assert [row[0] for row in found["forecast"].fetchall()] == pytest.approx([100] * 3, abs=1)
    assert "as unknown" in found["notes"].fetchall()[0][0]
