"""The basket functions under a low memory_limit, and when they are interrupted."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import basket_truth
import duckdb
import numpy as np
import pyarrow as pa
import pytest

import duckmine
from duckmine.baskets import encoding, pacing, ranking, tails
from duckmine.compute import allocating, spill
from duckmine.compute.allowance import DISK, MEMORY, Allowance
from duckmine.compute.workers import Workers
from duckmine.database import custody, runs

SCATTERED = """
SELECT (range * 7919) % ({rows} // 8) AS b, CAST(pow(hash(range) % 1000 / 1000, 3) * 200 AS INTEGER) AS i,
    'item ' || i AS text, i * 1000000007::BIGINT AS far, range % 5 AS day
FROM range({rows})
"""
ONE_LARGE_BASKET = "SELECT 1 AS b, range AS i FROM range({items})"


def limited(folder, memory_limit, **more):
    return duckmine.connect(config={"memory_limit": memory_limit, "temp_directory": str(folder), "threads": 2, **more})


def digest(con, call):
    return con.sql(f"SELECT count(*), sum(hash(r)) FROM duckmine.{call} r").fetchall()[0]


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    path = tmp_path_factory.mktemp("baskets") / "sales.parquet"
    duckdb.connect().sql(SCATTERED.format(rows=400_000)).write_parquet(str(path))
    return path


@pytest.fixture
def cramped(monkeypatch, tmp_path):
    """A connection on which every source is sorted first, and every large array is in a file."""
    monkeypatch.setattr(encoding, "_BYTES_PER_LISTED_ROW", 2**40)
    monkeypatch.setattr(pacing, "WAVE_ROWS", 30_000)
    monkeypatch.setattr(Allowance, "memory", 0)
    with limited(tmp_path, "1GB") as connection:
        yield connection


@pytest.mark.parametrize(
    "call",
    [
        "cooccurrence('{}', 'b', 'i', engine := 'native')",
        "itemsets('{}', 'b', 'far', min_support := 0.002, engine := 'native')",
        "itemsets('{}', 'b', 'text', kind := 'closed')",
        "rules('FROM ''{}''', 'b', 'text', min_confidence := 0.1, engine := 'native')",
        "rules('{}', 'b', 'i', group_by := 'day', min_confidence := 0.1, engine := 'native')",
        "generalized_rules('{}', 'b', 'i', min_support := 0.1, max_exceptions := 3000)",
        "sequence_rules('{}', 'i', 'day', 'b', min_confidence := 0.1)",
    ],
)
def test_sorting_and_spilling_change_no_result(call, sales, request, monkeypatch):
    with duckmine.connect(config={"memory_limit": "64GB"}) as ample:
        expected = digest(ample, call.format(sales))
    files, new_file = [], Allowance.new_file
    monkeypatch.setattr(Allowance, "new_file", lambda self: files.append(1) or new_file(self))
    assert digest(request.getfixturevalue("cramped"), call.format(sales)) == expected
    assert expected[0] > 0
    assert files


def test_a_stream_is_read_once(cramped, engine):
    rows = pa.Table.from_pylist(basket_truth.shop(1))
    expected = duckmine.cooccurrence(rows, "basket", "item", con=duckmine.connect()).fetchall()
    cramped.register("stream", rows.to_reader())
    found = duckmine.cooccurrence("stream", "basket", "item", engine=engine, con=cramped).fetchall()
    assert sorted(found) == sorted(expected) != []


@pytest.mark.parametrize("items", [1, 5, 6, 17])
def test_a_result_crosses_whole_in_slices(con, items):
    found = duckmine.itemsets(ONE_LARGE_BASKET.format(items=items), "b", "i", engine="native", con=con)
    assert found.aggregate("count(*), count(DISTINCT items), sum(length)").fetchall() == [
        (2**items - 1, 2**items - 1, items * 2 ** (items - 1))
    ]


def test_a_kernel_takes_long_arrays_from_the_allowance(tmp_path):
    before = DISK.used
    array = spill.within(Allowance(0, str(tmp_path)), lambda: allocating.zeros(2**20, np.dtype(np.int32)))
    assert DISK.used - before >= array.nbytes
    assert not array.any()
    del array
    assert DISK.used == before


def test_a_disk_that_fills_inside_a_kernel_is_refused_and_leaves_nothing(tmp_path):
    call = f"itemsets('{ONE_LARGE_BASKET.format(items=23)}', 'b', 'i', engine := 'native')"
    before = MEMORY.used, DISK.used
    with limited(tmp_path, "64MB", max_temp_directory_size="1MB") as con:
        with pytest.raises(duckdb.Error, match="max_temp_directory_size"):
            digest(con, call)
        assert before >= (MEMORY.used, DISK.used)
        assert digest(con, call.replace("23", "3"))[0] == 7


def test_too_many_rows_for_the_kernel_are_refused(con, monkeypatch):
    monkeypatch.setattr(ranking, "MOST_ENTRIES", 5)
    with pytest.raises(duckmine.Error, match="come to 6, but the native engine takes 5"):
        duckmine.itemsets(ONE_LARGE_BASKET.format(items=5), "b", "i", engine="native", con=con)


@pytest.mark.parametrize("kind", ["all", "maximal"])
def test_an_interrupt_stops_the_kernel_within_a_branch(con, kind):
    con.execute(
        "CREATE TABLE dense AS SELECT range // 90 b, range % 90 i FROM range(1800000) WHERE hash(range) % 9 > 0"
    )
    duckmine.itemsets(ONE_LARGE_BASKET.format(items=3), "b", "i", kind=kind, engine="native", con=con)
    searching = []

    def interrupt_the_search():
        while not searching:
            time.sleep(0.05)
            held = (run for run in custody.held() if hasattr(run, "workers"))
            searching.extend(run._thread for run in held if "counting" in run.workers.activity)
        con.interrupt()

    threading.Thread(target=interrupt_the_search, daemon=True).start()
    with pytest.raises(duckdb.InterruptException):
        duckmine.itemsets("dense", "b", "i", min_support=0.3, kind=kind, engine="native", max_results=10**12, con=con)
    searching[0].join(2)
    assert not searching[0].is_alive()


def test_the_passes_over_all_baskets_heed_a_stop():
    ranks, heads = np.array([0, 1, tails.END] * 4, np.int32), np.arange(0, 12, 3, dtype=np.int32)
    both, tally, workers = np.arange(2, dtype=np.int32), np.zeros(2, np.int32), Workers()
    for stopped in (0, 1):
        workers.stop[0] = stopped
        _, _, read = tails.frequent_extensions(ranks, heads, 1, tally, np.empty(3, np.uint32), workers.stop)
        assert read == 8 * (1 - stopped)
        assert tails.to_bitmaps(ranks, heads, both, 0, tally, workers.stop)[1:].tolist() == [[15 * (1 - stopped)]] * 2


@pytest.mark.parametrize(
    "call",
    [
        "itemsets('few', 'b', 'far', min_count := 3, engine := 'native')",
        "itemsets('few', 'b', 'i', min_count := 3, kind := 'closed', group_by := 'day')",
        "generalized_rules('few', 'b', 'i', min_count := 3)",
        "sequence_rules('few', 'day', 'i', 'b', max_length := 3)",
    ],
)
def test_a_stop_just_after_any_checkpoint_gives_no_partial_result(call, monkeypatch):
    checkpoint, countdown = runs._Run._checkpoint, [0]

    def stop_afterwards(run):
        checkpoint(run)
        countdown[0] -= 1
        run.workers.stop[0] = countdown[0] == 0

    monkeypatch.setattr(runs._Run, "_checkpoint", stop_afterwards)
    with duckmine.connect(config={"threads": 1}) as con:
        con.execute(f"CREATE TABLE few AS SELECT * REPLACE (i % 4 AS i) FROM ({SCATTERED.format(rows=96)})")
        whole = digest(con, call)
        for step in range(1, -countdown[0] + 1):
            countdown[0] = step
            try:
                assert digest(con, call) == whole
            except duckdb.Error as error:
                assert "abandoned" in str(error)


MEASURE = """
import json, sys, threading, time, duckmine

def anonymous():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("RssAnon")) * 1024

def watch():
    while True:
        seen.append(anonymous())
        time.sleep(0.01)

con = duckmine.connect(config={"memory_limit": "100MB", "temp_directory": sys.argv[1], "threads": 2})
con.execute("SET enable_progress_bar = false")

def run(rows, max_length):
    call = f"itemsets({rows!r}, 'b', 'i', min_count := 1, max_length := {max_length}, engine := 'native')"
    return con.sql(f"SELECT count(*), sum(count) FROM duckmine.{call}").fetchall()[0]

run("SELECT 1 AS b, range AS i FROM range(5)", "NULL")
seen = [anonymous()]
threading.Thread(target=watch, daemon=True).start()
print(json.dumps([run(*sys.argv[2:]), max(seen) - seen[0]]))
"""


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="only Linux reports anonymous memory")
@pytest.mark.parametrize(
    ("rows", "max_length", "expected"),
    [
        # Each of a million baskets holds the items 0 to 9.
        ("SELECT range % 1000000 AS b, range // 1000000 AS i FROM range(10000000)", "2", [55, 55_000_000]),
        (ONE_LARGE_BASKET.format(items=22), "NULL", [2**22 - 1, 2**22 - 1]),
    ],
)
def test_many_rows_or_many_results_stay_near_the_limit(tmp_path, rows, max_length, expected):
    command = [sys.executable, "-c", MEASURE, str(tmp_path / "spill"), rows, max_length]
    found, growth = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert found == expected
    assert growth < 2 * 100e6
