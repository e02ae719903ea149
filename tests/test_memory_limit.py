"""Tables larger than memory_limit. How much memory the process takes is measured in benchmarks/memory_limit.py."""

import gc
import os
import resource
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import numpy as np
import pytest

import duckmine
from duckmine.compute import spill
from duckmine.compute.allowance import DISK, MEMORY, Allowance
from duckmine.compute.workers import Workers
from duckmine.database import custody, progress, runs
from duckmine.models import loading
from duckmine.models.trees.grower import Grower

LIMIT = "24MB"
CALLS = {
    "tree": "tree($, target := 'tier', ignore := ['spend'], max_depth := 9)",
    "c45": "tree($, target := 'tier', ignore := ['spend'], algorithm := 'c45', min_leaf := 50)",
    "forest": "forest($, target := 'spend', ignore := ['tier'], trees := 2, max_depth := 8)",
    "boost": "boost($, target := 'tier', ignore := ['spend'], trees := 3)",
    "mlp": "mlp($, target := 'spend', hidden := [4], epochs := 1)",
    "cba": "rule_classifier($, target := 'tier', ignore := ['spend'], algorithm := 'cba', max_length := 2)",
    "kmeans": "kmeans($, k := 3, scale := 'range', max_iterations := 5)",
    "som": "som($, width := 2, height := 2, epochs := 3)",
}


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """About 30 MB in Arrow."""
    path = tmp_path_factory.mktemp("large") / "people.parquet"
    duckdb.execute(f"""
        COPY (
            SELECT *, CASE WHEN spend < 0.8 THEN 'low' WHEN spend < 1.4 THEN 'mid' ELSE 'top' END AS tier
            FROM (
                SELECT hash(i) / 2 ** 64 AS a, nullif(hash(i, 1) % 50, 7) AS b, 'town ' || hash(i, 2) % 9 AS town,
                    DATE '2020-01-01' + (hash(i, 3) % 999)::INT AS joined,
                    a + coalesce(b / 99, 1) + hash(i, 4) / 2 ** 65 + (town = 'town 3')::INT AS spend
                FROM range(450000) t(i)
            )
        ) TO '{path}' (ROW_GROUP_SIZE 20000)
    """).fetchall()
    return f"'{path}'"


@pytest.fixture
def small(tmp_path):
    gc.collect()
    before = MEMORY.used, DISK.used
    with duckmine.connect(config={"memory_limit": LIMIT, "temp_directory": str(tmp_path / "spill")}) as con:
        yield con
    assert eventually(lambda: (MEMORY.used, DISK.used) <= before and not files_in_use(tmp_path))


def eventually(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds()


def files_in_use(folder):
    """Open or mapped, with or without a name."""
    names = Path("/proc/self/maps").read_text().splitlines()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            names.append(os.readlink(descriptor))
    return [name for name in names if str(folder) in name]


def digest(con, call, source):
    return con.sql(f"SELECT digest FROM duckmine.{call.replace('$', source)}").fetchall()


@pytest.mark.parametrize("method", CALLS)
def test_a_model_is_the_same_under_a_small_limit(con, small, people, monkeypatch, method):
    ample, files, new_file = digest(con, CALLS[method], people), [], Allowance.new_file
    monkeypatch.setattr(Allowance, "new_file", lambda self: files.append(MEMORY.used) or new_file(self))
    assert digest(small, CALLS[method], people) == ample
    assert len(files) > 3
    assert max(files) <= 24e6 / 4


def test_scoring_and_evaluating_are_the_same_under_a_small_limit(con, small, people):
    results = []
    for each in (con, small):
        each.execute(f"CREATE TABLE m AS FROM duckmine.{CALLS['boost'].replace('$', people)}").complete()
        scored = each.sql(f"SELECT bit_xor(hash(a, prediction, confidence)) FROM duckmine.score('m', {people})")
        results.append((scored.fetchall(), each.sql(f"FROM duckmine.evaluate('m', {people})").fetchall()))
    assert results[0] == results[1]


def test_knn_is_refused_with_the_size_that_it_needs(small, people, monkeypatch):
    monkeypatch.setattr(loading, "keep", lambda *_: None)  # The model would rightly stay in memory.
    with pytest.raises(duckmine.Error, match=r"knn keeps all 450,000 rows, which needs \d+MiB") as refusal:
        duckmine.knn(people.strip("'"), "tier", k=1, con=small)
    with pytest.raises(duckmine.Error, match=r"condense compares all 450,000 rows, which needs \d+MiB"):
        duckmine.knn(people.strip("'"), "tier", condense=True, con=small)
    enough = str(refusal.value).partition("raise it to ")[2].partition(",")[0]
    small.execute(f"SET memory_limit = '{enough}'").complete()
    assert duckmine.knn(people.strip("'"), "tier", k=1, con=small).rows == 450_000


def test_knn_is_refused_if_condensing_leaves_too_many_rows(con):
    inputs = ", ".join(f"'v' || hash(range, {n}) % 150 AS x{n}" for n in range(4))
    con.execute(f"CREATE TABLE noise AS SELECT {inputs}, 'c' || hash(range) % 10 AS y FROM range(3000)").complete()
    con.execute("SET memory_limit = '80MiB'").complete()
    with pytest.raises(duckmine.Error, match=r"condense still keeps 2,\d+ rows, which needs \d+MiB"):
        duckmine.knn("noise", "y", condense=True, con=con)


@contextmanager
def disk_full_at(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def keeps_the_earlier_model(con, people):
    con.execute(f"CREATE TABLE m AS FROM duckmine.tree('FROM {people.replace(chr(39), chr(39) * 2)} LIMIT 99', 'tier')")
    con.complete()
    earlier = con.sql("FROM m").fetchall()
    return lambda: con.sql("FROM m").fetchall() == earlier


@pytest.mark.parametrize("size", [5_000_000, 32_000_000], ids=["while gathering", "while computing"])
def test_a_full_disk_is_a_clear_error_and_leaves_nothing(small, people, size):
    intact = keeps_the_earlier_model(small, people)
    digest(small, CALLS["kmeans"], people)  # So that no kernel is saved while the disk is full.
    with disk_full_at(size), pytest.raises(duckdb.Error, match=r"temp_directory .* cannot take the rest \(File too"):
        small.execute(
            f"CREATE OR REPLACE TABLE m AS FROM duckmine.kmeans({people}, 3, categorical := ['b'])"
        ).complete()
    assert intact()


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("temp_directory = ''", "temp_directory is empty"),
        ("temp_file_encryption = true", "temp_file_encryption forbids plain files"),
        ("max_temp_directory_size = '8MB'", "more disk than max_temp_directory_size allows"),
        ("max_temp_directory_size = '0B'", "more disk than max_temp_directory_size allows"),
    ],
)
def test_settings_that_forbid_files_are_obeyed(small, people, setting, cause):
    small.execute(f"SET {setting}").complete()
    with pytest.raises(duckmine.Error, match=cause):
        duckmine.kmeans(people.strip("'"), 3, con=small)


def test_an_interrupted_query_frees_its_run_without_another_call(small, people):
    intact, before = keeps_the_earlier_model(small, people), DISK.used

    def growing():
        return "growing" in runs.activity()

    threading.Thread(target=lambda: eventually(growing) and small.interrupt()).start()
    with pytest.raises(duckdb.InterruptException):
        small.execute(f"CREATE OR REPLACE TABLE m AS FROM duckmine.forest({people}, 'tier', trees := 5000)").complete()
    assert eventually(lambda: DISK.used <= before)
    assert intact()


def test_a_source_that_fails_late_leaves_nothing(small, people):
    source = f"SELECT *, if(row_number() OVER () > 440000, error('late'), 1) AS one FROM {people}"
    before = DISK.used, len(custody.held())
    with pytest.raises(duckmine.Error, match="late"):
        duckmine.kmeans(source, 3, con=small)
    assert (DISK.used, len(custody.held())) <= before


def test_arrays_in_files_behave_as_any_other(tmp_path):
    def work():
        zeros, grown = np.zeros(500_000), np.fromiter(range(400_000), np.int64)
        with pytest.raises(IndexError):
            np.ones(500_000)[500_000]  # It is freed while the error is on its way.
        mapped = Workers(2).map(lambda _: (np.ones(500_000), time.sleep(0.05))[0], range(2))
        return zeros, grown, mapped

    before = DISK.used
    zeros, grown, mapped = spill.within(Allowance(1e6, str(tmp_path)), work)
    assert not zeros.any()
    assert (grown == np.arange(400_000)).all()
    assert DISK.used - before >= zeros.nbytes + grown.nbytes + sum(each.nbytes for each in mapped)
    assert files_in_use(tmp_path)
    assert not list(tmp_path.iterdir())
    del zeros, grown, mapped
    assert not files_in_use(tmp_path)


def test_a_refusal_is_reported_though_the_work_goes_on():
    def work():
        with suppress(MemoryError):
            np.ones(500_000)

    with pytest.raises(duckmine.Error, match="temp_directory is empty"):
        spill.within(Allowance(1e6), work)


def test_progress_follows_duckdbs_setting(con, people, capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    for shown in (False, True):
        con.execute(f"SET enable_progress_bar = {shown}").complete()
        digest(con, CALLS["kmeans"], people)
        said = capsys.readouterr().err
        assert ("duckmine: reading, " in said and said.endswith(" \r")) == shown


def test_boosting_stops_within_a_round(con, monkeypatch):
    grow, grown = Grower.grow, []

    def grow_and_give_up(*arguments):
        grown.append(grow(*arguments))
        for run in custody.held():
            if isinstance(run, runs._Run):
                run.abandon()
        return grown[-1]

    monkeypatch.setattr(Grower, "grow", grow_and_give_up)
    with pytest.raises(duckmine.Error, match="abandoned"):
        duckmine.boost("SELECT i, i // 10 AS y FROM range(90) t(i)", "y", trees=1, early_stopping=False, con=con)
    assert len(grown) == 1
