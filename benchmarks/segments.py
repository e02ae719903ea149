"""Segmentation and nearest neighbours against their peers: python benchmarks/segments.py [part] [arguments]

Speed: kmeans, assign, knn, som, hierarchical. Each takes a share of its full size and a list of widths, as in
`kmeans 0.1 4,16`. Times are from table to table. Quality: accuracy, rfm, quantisation.
"""

import itertools
import logging
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa
import uci
from harness import data_folder, heading, main, race, row, seconds
from minisom import MiniSom
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier

import duckmine

WIDTHS = "4,16,128"
CLUSTERS, ITERATIONS, NEIGHBORS = 32, 30, 5

logging.getLogger("duckmine").setLevel(logging.ERROR)


def blobs(rows, width):
    """Overlapping groups, more of them than clusters, so that k-means takes all its iterations."""
    chance = np.random.default_rng(0)
    groups = chance.integers(0, 100, rows)
    return chance.standard_normal((rows, width), np.float32) + chance.normal(size=(100, width)).astype("f")[
        groups
    ], groups


def store(con, name, points, **more):
    con.from_arrow(pa.table({f"x{place}": column for place, column in enumerate(points.T)} | more)).to_table(name)


def fetch(con, name):
    return np.column_stack(list(con.sql(f"SELECT COLUMNS('^x') FROM {name}").fetchnumpy().values()))


def write(con, **columns):
    con.register("answers", pa.table(columns))
    con.execute("CREATE OR REPLACE TABLE result AS FROM answers").fetchall()


def sizes(share, widths, rows):
    """The widest tables also come with a quarter of the rows, where the cost of each column weighs more."""
    for width in map(int, widths.split(",")):
        for part in (0.25, 1) if width > 64 else (1,):
            with duckmine.connect() as con:
                yield con, int(float(share) * rows * part), width


def compare(rows, width, jobs):
    ours, *peers = race(jobs, runs=3).values()
    row(rows, width, ours, *peers, min(peers) / ours)


def kmeans(share=1, widths=WIDTHS):
    title = f"k-means, {CLUSTERS} given centres, {ITERATIONS} iterations: seconds (target 2x)"
    heading(title, ["rows", "columns", "duckmine", "scikit-learn", "faiss", "speed-up"])
    for size in sizes(share, widths, 1_000_000):
        _kmeans(*size)


def _kmeans(con, rows, width):
    points, _ = blobs(rows, width)
    store(con, "t", points)
    start = points[:CLUSTERS].copy()
    options = {"init": start.tolist(), "max_iterations": ITERATIONS, "tolerance": 0, "scale": "none"}

    def scikit():
        model = KMeans(CLUSTERS, init=start, n_init=1, max_iter=ITERATIONS, tol=0).fit(fetch(con, "t"))
        write(con, centre=model.cluster_centers_.tolist())

    def flat():
        model = faiss.Kmeans(width, CLUSTERS, niter=ITERATIONS, max_points_per_centroid=rows)
        model.train(fetch(con, "t"), init_centroids=start)
        write(con, centre=model.centroids.tolist())

    jobs = {
        "duckmine": lambda: duckmine.kmeans("t", **options, con=con).save("m", con),
        "scikit": scikit,
        "faiss": flat,
    }
    compare(rows, width, jobs)


def predicting(con, source):
    query = f"CREATE OR REPLACE TABLE result AS SELECT duckmine.predict('m', r) FROM {source} r"
    return lambda: con.execute(query).fetchall()


def assign(share=1, widths=WIDTHS):
    heading("Assigning rows: seconds (target 1.5x)", ["rows", "columns", "duckmine", "scikit-learn", "speed-up"])
    for size in sizes(share, widths, 2_000_000):
        _assign(*size)


def _assign(con, rows, width):
    points, _ = blobs(rows, width)
    store(con, "t", points)
    duckmine.kmeans("FROM t LIMIT 5000", CLUSTERS, restarts=1, con=con).save("m", con)
    peer = KMeans(CLUSTERS, n_init=1, random_state=0).fit(points[:5000])
    jobs = {"duckmine": predicting(con, "t"), "scikit": lambda: write(con, cluster=peer.predict(fetch(con, "t")))}
    compare(rows, width, jobs)


def knn(share=1, widths=WIDTHS):
    title = f"Training, then {NEIGHBORS} neighbours for a fifth as many queries: seconds (target 2x)"
    heading(title, ["rows", "columns", "duckmine", "scikit-learn", "faiss", "speed-up"])
    for size in sizes(share, widths, 100_000):
        _knn(*size)


def _knn(con, rows, width):
    points, groups = blobs(rows + rows // 5, width)
    store(con, "t", points[:rows], y=groups[:rows] % 2)
    store(con, "q", points[rows:])

    seeds = itertools.count()  # The same model again would be found loaded and indexed.

    def labels():
        return con.sql("SELECT y FROM t").fetchnumpy()["y"]

    def ours():
        options = f"k := {NEIGHBORS}, scale := 'none', seed := {next(seeds)}"
        con.execute(f"CREATE OR REPLACE TABLE m AS FROM duckmine.knn('t', 'y', {options})").fetchall()
        predicting(con, "q")()

    def scikit():
        write(con, y=KNeighborsClassifier(NEIGHBORS, n_jobs=-1).fit(fetch(con, "t"), labels()).predict(fetch(con, "q")))

    def flat():
        index = faiss.IndexFlatL2(width)
        index.add(fetch(con, "t"))
        write(con, y=labels()[index.search(fetch(con, "q"), NEIGHBORS)[1]].mean(axis=1) > 0.5)

    compare(rows, width, {"duckmine": ours, "scikit": scikit, "faiss": flat})


def minisom(points, side, steps):
    peer = MiniSom(side, side, points.shape[1], random_seed=0)
    peer.random_weights_init(points)
    peer.train(points, steps, random_order=True)
    return peer


def som(share=1, widths=WIDTHS):
    heading("A 10 by 10 map, 10 epochs: seconds (target 10x)", ["rows", "columns", "duckmine", "MiniSom", "speed-up"])
    for size in sizes(share, widths, 10_000):
        _som(*size)


def _som(con, rows, width):
    store(con, "t", blobs(rows, width)[0])

    def ours():
        duckmine.som("t", width=10, height=10, epochs=10, scale="none", con=con).save("m", con)

    theirs = seconds(lambda: write(con, cell=minisom(fetch(con, "t"), 10, 10 * rows).get_weights().tolist()))
    taken = race({"duckmine": ours})["duckmine"]
    row(rows, width, taken, theirs, theirs / taken)


def hierarchical(share=1, widths=WIDTHS):
    heading("Ward's hierarchy: seconds (target 10 for a million rows)", ["rows", "columns", "duckmine"])
    duckmine.hierarchical("SELECT range AS x FROM range(6000)", 2)
    for con, rows, width in sizes(share, widths, 1_000_000):
        store(con, "t", blobs(rows, width)[0])
        row(rows, width, seconds(lambda con=con: duckmine.hierarchical("t", 8, con=con).save("m", con)))


def accuracy():
    heading("Default knn, 10-fold accuracy in %", ["data", "duckmine", "scikit-learn"])
    figures = []
    for name in uci.SEVENTEEN:
        frame = uci.load(name)
        figures.append([uci.accuracy(frame, each) for each in (uci.ours("knn"), uci.scikit(KNeighborsClassifier()))])
        row(name, *figures[-1])
    row("mean", *np.mean(figures, axis=0).tolist())


def rfm():
    heading("Default kmeans on Online Retail: medians", ["segment", "customers", "recency", "frequency", "spend"])
    con = duckmine.connect()
    con.read_parquet(str(data_folder("baskets") / "online_retail.parquet")).to_view("lines")
    for segment in con.execute((Path(__file__).parent.parent / "examples/rfm.sql").read_text()).fetchall():
        row(*segment)


def quantisation():
    heading("Mean distance to the nearest cell, on standardised columns", ["data", "map", "duckmine", "MiniSom"])
    for name in ("iris", "wine", "pima", "vehicle"):
        frame = uci.load(name).drop(columns="class")
        frame = (frame - frame.mean()) / frame.std()
        for side in (5, 10):
            ours = duckmine.som(frame, width=side, height=side, scale="none").distance(frame).mean()
            theirs = minisom(frame.to_numpy(), side, 30 * len(frame)).quantization_error(frame.to_numpy())
            row(name, f"{side} by {side}", float(ours), float(theirs))


if __name__ == "__main__":
    main({part.__name__: part for part in (kmeans, assign, knn, som, hierarchical, accuracy, rfm, quantisation)})
