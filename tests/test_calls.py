"""What holds for every function: sources, arguments, connections and interruption."""

import gc
import inspect
import itertools
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import duckmine
from duckmine.database import custody, runs
from duckmine.functions import FUNCTIONS

ROWS = {"b": [1, 1, 2], "i": ["x", "y", "x"]}
SALES = "SELECT unnest([1, 1, 2]) AS b, unnest(['x', 'y', 'x']) AS i"
EXPECTED = [("x", "y", 1, 0.5, 1.0)]


def pairs(con, source="sales", engine="native", catalog="duckmine"):
    return con.execute(f"FROM {catalog}.cooccurrence('{source}', 'B', 'I', engine := '{engine}')").fetchall()


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, lambda _: duckdb.connect().sql(SALES)])
@pytest.mark.parametrize("own_connection", [False, True])
def test_frames_are_sources(con, make, own_connection):
    assert duckmine.cooccurrence(make(ROWS), "b", "i", con=con if own_connection else None).fetchall() == EXPECTED
    assert con.sql("SHOW ALL TABLES").fetchall() == []


def test_a_call_sees_what_its_query_sees(con, engine, tmp_path):
    con.register("frame", pa.table(ROWS))
    con.sql(SALES).write_parquet(str(tmp_path / "it's.parquet"))
    con.execute(f"ATTACH ':memory:' AS other; CREATE TABLE other.t AS {SALES}; CREATE TEMP TABLE s AS {SALES}")
    con.execute(f"BEGIN; CREATE TABLE uncommitted AS {SALES}")
    for source in ("frame", "other.t", "s", "uncommitted", f"{tmp_path}/it''s.parquet", "-- note\nFROM s;"):
        assert pairs(con, source, engine) == EXPECTED
    assert con.sql(f"WITH f AS ({SALES}) FROM duckmine.cooccurrence('f', 'b', 'i')").fetchall() == EXPECTED


def test_a_schema_in_a_name_wins_over_the_search_path(con):
    con.execute(f"CREATE TABLE sales AS {SALES}; CREATE SCHEMA s; CREATE TABLE s.sales AS FROM sales LIMIT 0")
    con.execute("SET search_path = 's'")
    assert (pairs(con, "main.sales"), pairs(con, "memory.main.sales"), pairs(con)) == (EXPECTED, EXPECTED, [])


def test_calls_nest_and_repeat_in_one_query(con, engine):
    con.execute(f"CREATE TABLE sales AS {SALES}")
    inner = f"FROM duckmine.itemsets('sales', 'b', 'i', engine := '{engine}')"
    assert duckmine.cooccurrence(inner, item="items", engine=engine, con=con).select("count").fetchall() == [(1,)]
    assert con.sql(f"SELECT count(*) FROM ({inner}) a, ({inner}) b").fetchall() == [(9,)]


def test_a_call_works_in_a_correlated_subquery(con, engine):
    con.execute(f"CREATE TABLE sales AS {SALES}")
    inner = f"SELECT count(*) FROM duckmine.itemsets('sales', 'b', 'i', engine := '{engine}') WHERE length = n"
    assert con.sql(f"SELECT n, ({inner}) FROM range(1, 3) r(n) ORDER BY n").fetchall() == [(1, 2), (2, 1)]


def test_runs_that_wait_for_their_turn_to_be_polled_stay_alive(con, monkeypatch):
    compute, begun = runs._Run._compute, []

    def slowly(run, task):
        begun.append(run)
        time.sleep(0.5)
        compute(run, task)

    monkeypatch.setattr(runs._Run, "_compute", slowly)
    monkeypatch.setattr(runs, "_MISSED_POLLS", 4)
    con.execute(f"CREATE TABLE sales AS {SALES}")
    inner = "SELECT count(*) FROM duckmine.itemsets('sales', 'b', 'i', engine := 'native') WHERE length < n"
    assert con.sql(f"SELECT ({inner}) FROM range(3, 13) r(n)").fetchall() == [(3,)] * 10
    assert len(begun) > runs._MISSED_POLLS + 1


def test_a_prepared_statement_mines_anew(con, engine):
    con.execute(f"CREATE TABLE sales AS {SALES}")
    con.execute(f"PREPARE p AS SELECT count FROM duckmine.cooccurrence('sales', 'b', 'i', engine := '{engine}')")
    assert con.execute("EXECUTE p").fetchall() == [(1,)]
    con.execute("INSERT INTO sales VALUES (2, 'y')")
    assert con.execute("EXECUTE p").fetchall() == [(2,)]


def test_arguments_may_be_bound_parameters_or_numpy_values(con):
    assert con.execute("FROM duckmine.cooccurrence(?, ?, item := ?)", [SALES, "b", "i"]).fetchall() == EXPECTED
    assert duckmine.cooccurrence(SALES, "b", "i", min_count=np.int64(1), con=con).fetchall() == EXPECTED


def test_a_python_result_is_computed_once(con):
    con.execute(f"CREATE TABLE sales AS {SALES}")
    result = duckmine.cooccurrence("sales", "b", "i", con=con)
    con.execute("DROP TABLE sales")
    assert result.fetchall() == result.fetchall() == EXPECTED


@pytest.mark.parametrize("source", ["sales; DROP TABLE sales", "FROM sales; DROP TABLE sales", "FROM sales) s --"])
def test_a_source_cannot_smuggle_sql(con, source):
    con.execute(f"CREATE TABLE sales AS {SALES}")
    with pytest.raises(duckmine.Error):
        duckmine.cooccurrence(source, "b", "i", con=con)
    assert pairs(con) == EXPECTED


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"min_support": 10}, "min_support is 10, .*use min_count"),
        ({"min_confidence": float("nan")}, "min_confidence is nan"),
        ({"min_confidence": None}, "min_confidence is NULL"),
        ({"min_count": 1.5}, "min_count is 1.5, .*whole number"),
        ({"engine": "nativ"}, "engine is 'nativ'.*did you mean 'native'"),
        ({"item": "ii"}, "item is 'ii'.*did you mean 'i'"),
        ({"basket": None}, "needs basket"),
        ({"basket": "i"}, "two different columns"),
        ({"source": 5}, "source is 5"),
        ({"source": None}, "needs source"),
    ],
)
def test_bad_arguments_get_the_same_sentence_in_python_and_sql(con, arguments, message):
    arguments = {"source": SALES, "basket": "b", "item": "i"} | arguments
    with pytest.raises(duckmine.Error, match=message) as in_python:
        duckmine.rules(**arguments, con=con)
    with pytest.raises(duckdb.Error) as in_sql:
        call = ", ".join(f"{name} := ${name}" for name in arguments)
        con.execute(f"SELECT count(*) FROM duckmine.rules({call})", arguments).fetchall()
    assert "\n" not in str(in_python.value)
    assert str(in_sql.value).startswith(f"Invalid Input Error: {in_python.value}")


def test_a_misspelled_parameter_gets_the_nearest_name():
    with pytest.raises(duckmine.Error, match="did you mean 'min_support'"):
        duckmine.rules(SALES, min_suport=0.1)


def test_every_declaration_has_its_python_function_and_help(con):
    assert sorted(row[0] for row in duckmine.help(con=con).fetchall()) == sorted(FUNCTIONS)
    for name, function in FUNCTIONS.items():
        assert list(inspect.signature(getattr(duckmine, name)).parameters) == [*function.parameters, "con"]
        assert name in duckmine.__all__


def test_a_read_only_file_works_and_no_file_is_changed(tmp_path):
    path = tmp_path / "shop.duckdb"
    with duckdb.connect(path) as con:
        con.execute(f"CREATE TABLE sales AS {SALES}")
    before = path.read_bytes()
    for read_only in (True, False):
        with duckmine.connect(path, read_only, {"enable_external_access": False}) as con:
            assert pairs(con) == pairs(con.cursor()) == EXPECTED
        assert path.read_bytes() == before


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_connections_to_one_file_close_in_any_order(tmp_path, order):
    connections = {number: duckmine.connect(tmp_path / "shop.duckdb") for number in range(3)}
    connections[0].execute(f"CREATE TABLE sales AS {SALES}").fetchall()
    for number in order:
        assert all(pairs(con) == EXPECTED for con in connections.values())
        connections.pop(number).close()
        gc.collect()


def test_registering_leaves_an_open_transaction_alone():
    con = duckdb.connect()
    con.execute(f"BEGIN; CREATE TABLE sales AS {SALES}")
    assert pairs(duckmine.register(duckmine.register(con))) == EXPECTED
    con.rollback()
    assert con.sql("SHOW TABLES").fetchall() == []
    con.execute(f"CREATE TABLE sales AS {SALES}")
    assert pairs(con) == EXPECTED


def test_a_name_clash_is_explained_and_avoidable(tmp_path):
    with pytest.raises(duckmine.Error, match="catalog="):
        duckmine.connect(tmp_path / "duckmine.duckdb")
    con = duckmine.connect(tmp_path / "duckmine.duckdb", catalog="mine")
    con.execute(f"CREATE TABLE sales AS {SALES}")
    assert pairs(con, catalog="mine") == duckmine.cooccurrence("sales", "b", "i", con=con.cursor()).fetchall()


def test_cursors_mine_at_the_same_time(con):
    def count(size):
        return len(duckmine.itemsets(f"SELECT range({size}) AS i", item="i", engine="native", con=con.cursor()))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(1, 17))) == [2**size - 1 for size in range(1, 17)]


def test_an_interrupt_ends_the_query_and_then_the_task(con, monkeypatch):
    from duckmine.baskets.counting import CountItemsets

    started, stopped = threading.Event(), threading.Event()

    def endless(self, workers):
        started.set()
        try:
            while True:
                workers.map(time.sleep, [0.01])
        finally:
            stopped.set()

    con.execute(f"CREATE TABLE sales AS {SALES}").fetchall()
    threading.Thread(target=lambda: started.wait() and con.interrupt()).start()
    with monkeypatch.context() as patch, pytest.raises(duckdb.InterruptException):
        patch.setattr(CountItemsets, "compute", endless)
        pairs(con)
    held = len(custody.held())
    assert pairs(con) == EXPECTED
    assert stopped.wait(30)
    assert len(custody.held()) < held


def test_auto_loads_the_kernel_only_for_a_large_job():
    script = f"""
import sys, duckmine
con = duckmine.connect()
assert not {{"pyarrow", "pandas", "numba"}} & set(sys.modules)
assert len(duckmine.rules({SALES!r}, "b", "i", con=con)) == 2
assert not {{"pandas", "numba"}} & set(sys.modules)
large = "SELECT range // 20 AS b, range % 20 AS i FROM range(3000000)"
found = duckmine.cooccurrence(large, "b", "i", con=con)
assert found.aggregate("count(*), min(count)").fetchall() == [(190, 150000)]
assert "numba" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
