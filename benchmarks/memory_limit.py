"""Tables several times memory_limit: python benchmarks/memory_limit.py [PART] [JOB]...

The parts are models, baskets, text, peers, interrupts and rounds.
Each job runs in a new process, from a Parquet file, to a table. Linux only.
"""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir

import duckdb
from harness import heading, main, row, seconds

LIMIT, LIMIT_BYTES = "1GiB", 2**30
FOLDER = Path(gettempdir()) / "duckmine-benchmark"
CUSTOMERS, PURCHASES = 30_000_000, 200_000_000

_UNIFORM = [f"hash(i, {column}) / 2 ** 64 AS x{column}" for column in range(9)]
TABLES = {
    "customers": f"""
        SELECT *, x0 + x1 * x2 + 0.3 * (region = 'region 3')::INT + hash(x8) / 2 ** 65 > 1.05 AS left_us
        FROM (
            SELECT {", ".join(_UNIFORM)}, nullif(hash(i, 9) % 60, 0)::INT AS months,
                'region ' || hash(i, 10) % 8 AS region
            FROM range($rows) t(i)
        )""",
    # Ten rows a basket, scattered over the file. Items follow a power law, and a third of them come in bundles.
    "purchases": """
        SELECT basket, floor(50000 * (if(slot < 3, hash(basket), hash(basket, slot)) / 2 ** 64) ** 4)::INT
            + (slot < 3)::INT * slot::INT AS item
        FROM (SELECT i * 7919 % ($rows // 10) AS basket, i // ($rows // 10) AS slot FROM range($rows) t(i))""",
}
TABLES["named_purchases"] = f"SELECT basket, 'product number ' || item AS item FROM ({TABLES['purchases']})"
_TARGET = "target := 'left_us'"
_SCORE = "SELECT count(*), bit_xor(hash(x0, confidence)) FROM duckmine.score('model', $)"
MODELS = {
    "tree, depth 10": f"FROM duckmine.tree($, {_TARGET}, max_depth := 10)",
    "forest of 4": f"FROM duckmine.forest($, {_TARGET}, trees := 4)",
    "boost, 20 trees": f"FROM duckmine.boost($, {_TARGET}, trees := 20)",
    "kmeans, k 8": "FROM duckmine.kmeans($, k := 8, max_iterations := 20)",
    "som, 5 by 5": "FROM duckmine.som($, width := 5, height := 5, epochs := 5)",
    "mlp, 1 epoch": f"FROM duckmine.mlp($, {_TARGET}, epochs := 1)",
    "rule_classifier": f"FROM duckmine.rule_classifier($, {_TARGET}, max_length := 2)",
    "score": _SCORE,
}
_BASKETS = "$, 'basket', 'item'"
BASKETS = {
    "itemsets": f"FROM duckmine.itemsets({_BASKETS}, min_support := 0.001)",
    "rules": f"FROM duckmine.rules({_BASKETS}, min_support := 0.001)",
    "cooccurrence": f"FROM duckmine.cooccurrence({_BASKETS}, min_count := 1000)",
}


def file_of(table, rows):
    """Made once, and kept in the system's temporary folder."""
    path = FOLDER / f"{table}-{rows}.parquet"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        duckdb.execute(
            f"COPY ({TABLES[table].replace('$rows', str(rows))}) TO '{path}.draft' (FORMAT parquet)"
        ).complete()
        Path(f"{path}.draft").rename(path)
    return path


def anonymous_bytes(process="self"):
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("RssAnon:")[2].partition("kB")[0] or 0) * 1024


def watched(*arguments):
    """What a new process prints, or None if it fails or passes 1.5 times the limit when `capped`; and its peak."""
    capped, peak = arguments[0] == "_peer", 0
    with subprocess.Popen([sys.executable, __file__, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            peak = max(peak, anonymous_bytes(process.pid))
            if capped and peak > 1.5 * LIMIT_BYTES:
                process.kill()
            time.sleep(0.01)
        return None if process.returncode else json.loads(process.stdout.read()), peak / 2**20


def _warmed_up(query, warm_up, limit):
    """A connection on which the job has run on the file `warm_up`."""
    import duckmine

    con = duckmine.connect(config={"memory_limit": limit, "temp_directory": str(FOLDER / "spill")})
    con.execute("SET enable_progress_bar = false").complete()
    if query == _SCORE:
        con.execute(f"CREATE TABLE model AS FROM duckmine.boost('{warm_up}', {_TARGET}, trees := 20)").complete()
    _run(con, query, warm_up)
    return con


def _run(con, query, path):
    con.execute(f"CREATE OR REPLACE TABLE result AS {query.replace('$', repr(path))}").complete()


def _job(query, path, warm_up, limit):
    con = _warmed_up(query, warm_up, limit)
    taken = seconds(lambda: _run(con, query, path))
    [(digest,)] = con.sql("SELECT sum(hash(r))::VARCHAR FROM result r").fetchall()
    print(json.dumps([taken, digest]))


def _chosen(jobs, names):
    return {name: query for name, query in jobs.items() if not names or name.split()[0].strip(",") in names}


def compare(title, jobs, table, rows, names):
    heading(
        title, ["job", "ample, s", f"{LIMIT}, s", "ratio", "peak ample, MiB", "peak, MiB", "of limit", "same result"]
    )
    files = file_of(table, rows), file_of(table, rows // 100)
    for name, query in _chosen(jobs, names).items():
        ample, most = watched("_job", query, *files, "20GiB")
        bounded, peak = watched("_job", query, *files, LIMIT)
        if not (ample and bounded):
            sys.exit(f"{name} failed.")
        same = "yes" if ample[1] == bounded[1] else "NO"
        row(name, ample[0], bounded[0], bounded[0] / ample[0], most, peak, peak * 2**20 / LIMIT_BYTES, same)


def models(*names):
    compare(f"{CUSTOMERS:,} rows of 12 columns", MODELS, "customers", CUSTOMERS, names)


def baskets(*names):
    compare(f"{PURCHASES:,} basket rows", BASKETS, "purchases", PURCHASES, names)


def text(*names):
    compare(f"{PURCHASES:,} basket rows with text items", BASKETS, "named_purchases", PURCHASES, names)


def _peer(name):
    """Each gets the most compact input that it takes, read a batch at a time."""
    import numpy as np
    import pyarrow.parquet as pq

    start = time.perf_counter()
    if name == "rusket":
        import rusket

        miner = rusket.FPMiner(50_003)
        for batch in pq.ParquetFile(file_of("purchases", PURCHASES)).iter_batches(1_000_000):
            miner.add_chunk(batch["basket"].to_numpy(), batch["item"].to_numpy())
        miner.mine(0.001)
    else:
        from sklearn.cluster import KMeans
        from sklearn.tree import DecisionTreeClassifier

        matrix, target, first = np.empty((CUSTOMERS, 11), np.float32), np.empty(CUSTOMERS, bool), 0
        for batch in pq.ParquetFile(file_of("customers", CUSTOMERS)).iter_batches(100_000):
            rows, first = slice(first, first + len(batch)), first + len(batch)
            numbers = [column.fill_null(0).to_numpy() for column in batch.columns[:10]]
            matrix[rows] = np.column_stack([*numbers, batch["region"].dictionary_encode().indices])
            target[rows] = batch["left_us"].to_numpy(zero_copy_only=False)
        if "KMeans" in name:
            KMeans(8, n_init=1, max_iter=20, copy_x=False).fit(matrix)
        else:
            DecisionTreeClassifier(max_depth=10).fit(matrix, target)
    print(time.perf_counter() - start)


def peers():
    heading("The peers under the same cap", ["peer", "outcome", "peak, MiB"])
    file_of("purchases", PURCHASES), file_of("customers", CUSTOMERS)
    for name in ("rusket", "scikit-learn, KMeans", "scikit-learn, DecisionTreeClassifier"):
        taken, peak = watched("_peer", name)
        if taken is None and peak * 2**20 <= 1.5 * LIMIT_BYTES:
            sys.exit(f"{name} failed for another reason than memory.")
        row(name, "stopped at the cap" if taken is None else f"finished in {taken:.0f} s", peak)


def _last_busy():
    """When the process last used a fifth of a core, once it has not for two seconds."""
    last = time.perf_counter()
    while time.perf_counter() - last < 2:
        used = time.process_time()
        time.sleep(0.1)
        if time.process_time() - used > 0.02:
            last = time.perf_counter()
    return last


def _interrupted(query, path, warm_up):
    con, delays = _warmed_up(query, warm_up, LIMIT), []
    whole = seconds(lambda: _run(con, query, path))
    for share in (0.1, 0.25, 0.4, 0.55, 0.7, 0.85):
        due, timer = time.perf_counter() + share * whole, threading.Timer(share * whole, con.interrupt)
        timer.start()
        with suppress(duckdb.InterruptException):
            _run(con, query, path)
        timer.cancel()
        if (ended := time.perf_counter()) > due:
            delays.append((ended - due, _last_busy() - due))
    print(json.dumps([len(delays), *map(max, zip(*delays, strict=True))]))


def interrupts(*names):
    heading("After an interrupt", ["job", "interrupts", "the query ends, s", "the process is idle, s"])
    for jobs, table, rows in ((MODELS, "customers", CUSTOMERS), (BASKETS, "purchases", PURCHASES)):
        for name, query in _chosen(jobs, names).items():
            delays, _ = watched("_interrupted", query, file_of(table, rows), file_of(table, rows // 100))
            row(name, *delays or sys.exit(f"{name} failed."))


def rounds():
    """Each round trains another model, so that no cache can spare it."""
    import duckmine

    heading("Training and scoring again and again", ["after round", "anonymous memory, MiB", "threads", "open files"])
    con = duckmine.connect(config={"memory_limit": "64MiB"})
    con.execute(f"CREATE TABLE t AS FROM '{file_of('customers', CUSTOMERS // 100)}' LIMIT 3000").complete()
    calls = [
        f"tree('t', {_TARGET}",
        "kmeans('t', 4",
        f"boost('t', {_TARGET}, trees := 5",
        f"knn('t', {_TARGET}, k := 3",
    ]
    for number in range(1, 2501):
        con.execute(f"CREATE OR REPLACE TABLE m AS FROM duckmine.{calls[number % 4]}, seed := {number})").complete()
        con.sql("SELECT count(DISTINCT prediction) FROM duckmine.score('m', 't')").fetchall()
        if number in (100, 500, 1000, 1500, 2000, 2500):
            files = len(list(Path("/proc/self/fd").iterdir()))
            row(number, anonymous_bytes() / 2**20, threading.active_count(), files)


if __name__ == "__main__":
    main(
        {part.__name__: part for part in (models, baskets, text, peers, interrupts, rounds, _job, _peer, _interrupted)}
    )
