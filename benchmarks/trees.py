"""Trees against their peers, from table to stored model and from table to table.

python benchmarks/trees.py [tree|forest|boost|scoring|one_row|memory|start|scaling]
"""

import logging
import os
import pickle
import sys
import tempfile
from functools import partial

import lightgbm
import numpy as np
import uci
from harness import extra_peak_megabytes, heading, in_new_process, main, race, row, seconds
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import duckmine

logging.disable(logging.WARNING)
TABLES = {"1M x 16": 1_000_000, "adult": None, "1,000 x 16": 1000}


def numbers(rows, seed):
    """Sixteen normal columns, of which six matter, with interactions and noise."""
    chance = np.random.default_rng(seed)
    x = chance.normal(size=(16, rows))
    signal = x[0] * x[1] + np.sin(2 * x[2]) + x[3] - np.abs(x[4]) + 0.5 * x[5] + 0.8
    return {f"x{n}": column for n, column in enumerate(x)} | {"class": signal + 0.5 * chance.normal(size=rows) > 0}


def load(rows):
    con = duckmine.connect()
    frames = uci.folds(uci.load("adult"), 5)[0] if rows is None else (numbers(rows, 0), numbers(50_000, 1))
    for name, frame in zip(("train", "test"), frames, strict=True):
        con.register("frame", frame)
        con.execute(f"CREATE TABLE {name} AS FROM frame").fetchall()
        con.unregister("frame")
    return con


def ours(con, function, **options):
    arguments = "".join(f", {name} := {value!r}" for name, value in options.items())
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM duckmine.{function}('train', 'class'{arguments})").fetchall()


class Peer:
    """Fetches a table, fits, and stores the pickled model. Text becomes category codes, the cheapest coding."""

    def __init__(self, con, estimator):
        self.con, self.estimator, self.categories = con, estimator, {}

    def inputs(self, frame):
        for column in frame.select_dtypes(exclude="number"):
            known = self.categories.setdefault(column, frame[column].astype("category").dtype)
            frame[column] = frame[column].astype(known)
            if not isinstance(self.estimator, lightgbm.LGBMModel):
                frame[column] = frame[column].cat.codes
        return frame

    def fit(self):
        frame, self.categories = self.con.sql("FROM train").df(), {}
        target = frame.pop("class")
        self.estimator.fit(self.inputs(frame), target)
        self.con.execute(
            "CREATE OR REPLACE TABLE peer AS SELECT ? AS payload", [pickle.dumps(self.estimator)]
        ).fetchall()

    def predict(self, table):
        return self.estimator.predict(self.inputs(self.con.sql(f"SELECT * EXCLUDE (class) FROM {table}").df()))

    def score(self, table):
        self.con.register("answers", {"prediction": self.predict(table)})
        self.con.execute("CREATE OR REPLACE TABLE result AS FROM answers").fetchall()

    def accuracy(self):
        return 100 * np.mean(self.predict("test") == self.con.sql("SELECT class FROM test").df()["class"])


def light(**options):
    return lightgbm.LGBMClassifier(verbose=-1, n_jobs=os.cpu_count(), **options)


def one_light_tree():
    return light(n_estimators=1, learning_rate=1, max_depth=10, num_leaves=1024, min_child_samples=20)


TREE = {"max_depth": 10, "min_leaf": 20, "prune": False}
BOOST = {"trees": 100, "max_leaves": 31, "min_leaf": 20, "early_stopping": False, "max_features": 16}


def forest_size(rows):
    return {"trees": 10, "min_leaf": 20} if rows == 1_000_000 else {"trees": 100, "min_leaf": 1}


def scikit_forest(rows):
    size = forest_size(rows)
    return RandomForestClassifier(size["trees"], min_samples_leaf=size["min_leaf"], n_jobs=-1)


def training(title, function, options_of, peers):
    heading(title, ["table", "duckmine", "% right", *(c for name in peers for c in (name, "% right", "ratio"))])
    for table, rows in TABLES.items():
        con = load(rows)
        rivals = {name: Peer(con, make(rows)) for name, make in peers.items()}
        jobs = {"duckmine": partial(ours, con, function, **options_of(rows))}
        times = race(jobs | {name: peer.fit for name, peer in rivals.items()})
        accuracy = 100 * duckmine.evaluate("model", "test", con=con).fetchall()[0][1]
        cells = [(times[n], f"{p.accuracy():.1f}", f"{times[n] / times['duckmine']:.1f}") for n, p in rivals.items()]
        row(table, times["duckmine"], f"{accuracy:.1f}", *(cell for each in cells for cell in each))


def tree():
    scikit = partial(DecisionTreeClassifier, max_depth=10, min_samples_leaf=20)
    peers = {"LightGBM": lambda _: one_light_tree(), "scikit-learn": lambda _: scikit()}
    training("One tree of depth 10", "tree", lambda _: TREE, peers)


def forest():
    training(
        "Forest: 100 full trees, or on 1M rows 10 with leaves of 20",
        "forest",
        forest_size,
        {"scikit-learn": scikit_forest},
    )


def boost():
    training("Boosting: 100 trees of 31 leaves", "boost", lambda _: BOOST, {"LightGBM": lambda _: light()})


def scoring():
    heading("Scoring 1M rows", ["model", "table", "duckmine", "peer", "ratio"])
    query = "CREATE OR REPLACE TABLE result AS SELECT duckmine.predict('model', r) AS prediction FROM many r"
    for table, rows in (("1M x 16", 100_000), ("adult", None)):
        con = load(rows)
        con.execute("CREATE TABLE many AS SELECT train.* FROM range(30), train ORDER BY range LIMIT 1000000").fetchall()
        for function, options, estimator in (
            ("tree", TREE, DecisionTreeClassifier(max_depth=10, min_samples_leaf=20)),
            ("forest", {"trees": 30, "min_leaf": 20}, RandomForestClassifier(30, min_samples_leaf=20, n_jobs=-1)),
            ("boost", BOOST, light()),
        ):
            ours(con, function, **options)
            (peer := Peer(con, estimator)).fit()
            times = race(
                {"duckmine": lambda con=con: con.execute(query).fetchall(), "peer": partial(peer.score, "many")}, 3
            )
            row(function, table, *times.values(), f"{times['peer'] / times['duckmine']:.1f}")


def one_row():
    heading("One row, with the statement parsed and planned", ["model", "payload, MB", "ms"])
    con = load(None)
    con.execute("CREATE TABLE one AS FROM test LIMIT 1").fetchall()
    for function in ("tree", "boost", "forest"):
        ours(con, function)
        time = race({"": lambda: con.execute("SELECT duckmine.predict('model', o) FROM one o").fetchall()}, 101)[""]
        row(function, con.sql("SELECT octet_length(payload) / 1e6 FROM model").fetchall()[0][0], 1000 * time)


def memory():
    heading("Peak memory of training on 1M x 16, whose columns take 129 MB", ["model", "MB", "times the columns"])
    for function in ("tree", "forest", "boost"):
        peak = float(in_new_process(__file__, "_peak", function))
        row(function, peak, peak / 129)


def _peak(function):
    options = {"tree": TREE, "forest": forest_size(1_000_000), "boost": BOOST}[function]
    ours(load(50_000), function, **options)
    print(extra_peak_megabytes(partial(ours, load(1_000_000), function, **options)))


def start():
    heading("A new process trains on 1,000 rows and scores them, seconds", ["model", "first on a machine", "later"])
    for function in ("tree", "forest", "boost"):
        script = (
            "import duckmine; rows = 'SELECT i, hash(i) % 9 AS x, x > 3 AS y FROM range(1000) r(i)'; "
            f"duckmine.{function}(rows, 'y').score(rows)"
        )
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            job = partial(in_new_process, "-c", script)
            row(function, seconds(job), race({"duckmine": job}, 3)["duckmine"])
    del os.environ["NUMBA_CACHE_DIR"]


def scaling():
    sizes = (10_000, 100_000, 1_000_000)
    heading("Default settings, seconds", ["model", *(f"{rows:,} x 16" for rows in sizes)])
    connections = [load(rows) for rows in sizes]
    for function, options in (("tree", {}), ("tree", {"algorithm": "c45"}), ("forest", {}), ("boost", {})):
        ours(load(100), function, **options)
        row(
            options.get("algorithm", function),
            *(seconds(partial(ours, con, function, **options)) for con in connections),
        )


if __name__ == "__main__":
    sys.exit(main({f.__name__: f for f in (tree, forest, boost, scoring, one_row, memory, _peak, start, scaling)}))
