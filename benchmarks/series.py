"""Real series to forecast, each as a frame of `series, time, value` with its horizon and its natural season."""

from importlib import import_module

import duckdb
import pandas as pd
from harness import data_folder


def from_statsmodels():
    def load(name):
        return import_module(f"statsmodels.datasets.{name}").load_pandas().data

    def frame(values, start, frequency):
        times = pd.date_range(start, periods=len(values), freq=frequency)
        return pd.DataFrame({"series": 1, "time": times, "value": list(values)})

    co2, macro = load("co2")["co2"], load("macrodata")
    yield "co2, monthly", frame(co2.resample("MS").mean(), "1958-03", "MS"), 12, 12
    yield "co2, weekly", frame(co2, "1958-03-29", "7D"), 26, 52
    yield "elnino", frame(load("elnino").drop(columns="YEAR").to_numpy().ravel(), "1950", "MS"), 12, 12
    yield "elec_equip", frame(load("elec_equip").iloc[:, 0], "1995", "MS"), 12, 12
    yield "nile", frame(load("nile")["volume"], "1871", "YS"), 5, 1
    yield "sunspots", frame(load("sunspots")["SUNACTIVITY"], "1700", "YS"), 11, 11
    for column in ("realgdp", "realcons", "realinv", "realgovt", "cpi", "m1", "tbilrate", "unemp", "infl"):
        yield column, frame(macro[column], "1959", "QS"), 8, 4


def retail(step, products=1000):
    """Units sold of the products that sold on the most days of the first half year, over whole weeks."""
    path = data_folder("baskets") / "online_retail.parquet"
    query = f"""
        WITH sales AS (
            SELECT StockCode AS series, InvoiceDate, Quantity FROM read_parquet($path)
            WHERE Quantity > 0 AND InvoiceDate >= '2010-12-06' AND InvoiceDate < '2011-12-05'
        ), best AS (
            SELECT series FROM sales WHERE InvoiceDate < '2011-06-01'
            GROUP BY series ORDER BY count(DISTINCT InvoiceDate::DATE) DESC, series LIMIT {products}
        ), sums AS (
            SELECT series, date_trunc('{step}', InvoiceDate) AS time, sum(Quantity) AS value FROM sales GROUP BY ALL
        )
        SELECT series, time, coalesce(value, 0)::DOUBLE AS value
        FROM best CROSS JOIN range(TIMESTAMP '2010-12-06', TIMESTAMP '2011-12-05', INTERVAL 1 {step}) t(time)
        LEFT JOIN sums USING (series, time)
    """
    return duckdb.execute(query, {"path": str(path)}).df()
