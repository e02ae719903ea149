"""The distance and nearest neighbours, against worked examples, brute force and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import skew
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import duckmine
from duckmine.features.scaling import Scale
from duckmine.models.neighbors.kd_tree import KdTree
from duckmine.models.neighbors.searching import Index

THREE = pd.DataFrame(
    {
        "id": [*"xyz"],
        "age": [30, 40, 45],
        "home": ["owner", "tenant", "owner"],
        "pays": [1000, 2200, 4000],
        "y": [*"abc"],
    }
)


def cloud(rows, seed=0):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 3)), columns=[*"abc"])
    return frame, frame.a + 2 * frame.b - frame.c


def distances(model, row):
    return {found["id"]: found["distance"] for found in model.neighbors(row)}


@pytest.mark.parametrize(
    ("metric", "expected"), [("euclidean", {"y": 1.267, "z": 1.414}), ("manhattan", {"z": 2, "y": 2.067})]
)
def test_the_worked_example(metric, expected):
    model = duckmine.knn(THREE, "y", k=2, id="id", metric=metric, scale="range")
    found = distances(model, {"id": "x", "age": 30, "home": "owner", "pays": 1000})
    assert list(found) == list(expected) and found == pytest.approx(expected, abs=1e-3)


def test_weights_nulls_and_new_categories():
    model = duckmine.knn(THREE, "y", k=3, id="id", metric="manhattan", scale="range", weights={"HOME": 5, "pays": 0})
    found = distances(model, {"age": None, "home": "lodger", "pays": 9})
    assert found == pytest.approx(
        {name: 5 + abs(age - 115 / 3) / 15 for name, age in zip("xyz", THREE.age, strict=True)}
    )


def test_on_categories_alone_the_distance_counts_differences():
    frame = pd.DataFrame(np.random.default_rng(0).choice(["p", "q", "r", None], (60, 5)), columns=[*"abcde"])
    model = duckmine.knn(frame.assign(id=range(60), y=np.arange(60) % 2), "y", k=60, id="id", metric="manhattan")
    cells = frame.fillna("unknown").to_numpy()
    first = {column: None if cell == "unknown" else cell for column, cell in zip(frame, cells[0], strict=True)}
    assert distances(model, first) == dict(enumerate((cells != cells[0]).sum(axis=1)))


def test_rare_categories_are_pooled_with_a_note():
    model = duckmine.knn("SELECT 'c' || range % 300 AS shop, range % 7 = 0 AS y FROM range(900)", "y", k=1)
    assert "'shop' has 300 values" in model.notes and model.predict({"shop": "c99"}) is not None


@pytest.mark.parametrize("how", ["auto", "range", "standard", "log", "rank", "none"])
def test_a_scale_keeps_the_order_and_can_be_undone(how):
    values = np.sort(np.random.default_rng(0).lognormal(0, 2, 500))
    scale = Scale.learn(np.append(values, np.nan), how)
    assert (np.diff(scale.apply(values)) > 0).all() and scale.undo(scale.apply(values)) == pytest.approx(values)
    assert (skew(scale.apply(values)) < 1) == (how in ("auto", "log", "rank"))


@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize(
    ("rows", "width", "kind"),
    [
        (1, 1, "plain"),
        (3001, 17, "plain"),
        (700, 130, "far"),
        (900, 3, "tied"),
        (20_500, 2, "plain"),
        (20_500, 4, "tied"),
    ],
)
def test_the_search_equals_brute_force(summed, rows, width, kind):
    points = np.random.default_rng(0).normal(size=(rows + 37, width))
    points = {"plain": points, "far": 1e4 + points / 100, "tied": np.round(points * 2)}[kind]
    queries, points = points[:37], points[37:]
    everything = cdist(queries, points, "cityblock" if summed else "euclidean")
    expected = np.argsort(everything, axis=1, kind="stable")[:, :7]
    places, found = Index(points, summed).nearest(queries, 7)
    assert (places == expected).all() and found == pytest.approx(np.take_along_axis(everything, expected, axis=1))


@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_the_tree_equals_brute_force_among_ties_and_repeats(summed, seed):
    chance = np.random.default_rng(seed)
    width, k = 1 + seed % 5, (1, 7, 40)[seed % 3]
    points = np.round(chance.exponential(size=(2060, width)) * chance.choice([0.2, 1, 4, 1000], width))
    queries, points = points[:60] + chance.integers(2, size=(60, width)) / 2, points[60:]
    places, measures = np.zeros((60, k), np.int64), np.full((60, k), np.inf)
    assert KdTree(points).search(queries, summed, places, measures)
    everything = cdist(queries, points, "cityblock" if summed else "sqeuclidean")
    assert (places == np.argsort(everything, axis=1, kind="stable")[:, :k]).all()
    assert (measures == np.sort(everything, axis=1)[:, :k]).all()


@pytest.mark.parametrize(("vote", "weights"), [("majority", "uniform"), ("distance", "distance")])
def test_votes_and_means_equal_scikit_learns(vote, weights):
    (frame, y), (others, _) = cloud(400), cloud(100, 1)
    others, labels = pd.concat([others, frame[:5]]), np.digitize(y, [-1, 1])
    model = duckmine.knn(frame.assign(y=labels), "y", k=6, vote=vote, scale="none")
    peer = KNeighborsClassifier(6, weights=weights).fit(frame, labels)
    assert (model.predict(others) == peer.predict(others)).all()
    assert model.probability(others) == pytest.approx(peer.predict_proba(others).max(axis=1))
    estimates = duckmine.knn(frame.assign(y=y), "y", k=6, vote=vote, scale="none").predict(others)
    assert estimates == pytest.approx(KNeighborsRegressor(6, weights=weights).fit(frame, y).predict(others))


def test_a_local_plane_follows_a_slope_and_survives_too_few_neighbors():
    (frame, y), (others, truth) = cloud(300), cloud(50, 1)

    def error(**options):
        return np.abs(duckmine.knn(frame.assign(y=y), "y", **options).predict(others) - truth).mean()

    assert error(estimate="linear") < 0.01 < 0.2 < error()
    assert error(estimate="linear", k=2) < 1.2 * error(k=2) and error(estimate="linear", k=1) == error(k=1)


def test_k_is_chosen_by_leave_one_out():
    frame, y = cloud(300)
    noisy = y + 3 * np.random.default_rng(5).normal(size=300)
    model = duckmine.knn(frame.assign(y=noisy), "y", scale="none")
    trials = dict(model.describe().filter("kind = 'trial'").select("number, value").fetchall())
    for k, rmse in trials.items():
        assert rmse == pytest.approx(np.std(KNeighborsRegressor(k).fit(frame, noisy).predict(None) - noisy), rel=0.01)
    assert f"Chose k = {min(trials, key=trials.get)} " in model.notes


def test_condensing_keeps_few_cases_and_every_answer():
    frame, y = cloud(1500)
    model = duckmine.knn(frame.assign(y=y > 0), "y", condense=True)
    assert (model.predict(frame) == (y > 0)).all() and model.describe().fetchall()[0][4] < 300


def test_ties_do_not_depend_on_the_row_order():
    frame = pd.DataFrame({"id": range(90), "x": np.arange(90) % 3, "y": np.arange(90) % 2})
    one, other = (duckmine.knn(rows, "y", k=4, id="id").neighbors({"x": 1}) for rows in (frame, frame[::-1]))
    assert one == other and len(one) == 4


@pytest.mark.parametrize("key", ["range", "'n''' || range", "DATE '2020-01-01' + range::INT", "range // 2"])
def test_neighbors_keeps_types_and_leaves_out_the_rows_own_id(con, key):
    con.execute(f"CREATE TABLE t AS SELECT {key} AS who, range * 1e0 AS x, range > 4 AS y FROM range(10)").fetchall()
    duckmine.knn("t", "y", k=3, id="WHO", con=con).save("m", con)
    found = con.sql("SELECT who AS own, unnest(duckmine.neighbors('m', t), recursive := true) FROM t")
    assert found.types[1:] == [found.types[0], "BOOLEAN", "DOUBLE"]
    assert len(found.fetchall()) == 30 and all(own != other for own, other, *_ in found.fetchall())
    assert "the most similar cases: who " in duckmine.explain("m", {"x": 3}, con=con)


@pytest.mark.parametrize(("trained", "asked"), [("BIGINT", "DOUBLE"), ("DOUBLE", "INT"), ("INT", "DECIMAL(9, 2)")])
def test_a_row_is_not_its_own_neighbor_when_its_id_is_another_type_of_number(con, trained, asked):
    cases = f"SELECT range::{trained} AS id, range * range AS x, range > 4 AS y FROM range(10)"
    duckmine.knn(cases, "y", k=1, id="id", con=con).save("m", con)
    rows = f"SELECT unnest([3, 3.25, 30])::{asked} AS id, 9 AS x"
    found = dict(con.sql(f"SELECT id, duckmine.neighbors('m', r)[1].id FROM ({rows}) r").fetchall())
    assert found.pop(3) == 2 and set(found.values()) == {3}


def test_threads_do_not_change_a_search():
    points = np.random.default_rng(0).normal(size=(5000, 20))
    alone, shared = (Index(points, False).nearest(points[:700], 3, threads) for threads in (1, 3))
    assert np.array_equal(alone, shared) and (alone[0][:, 0] == np.arange(700)).all()


def test_it_can_be_tuned():
    frame, y = cloud(200)
    model = duckmine.tune(frame.assign(y=y, n=range(200)), "knn", "y", grid={"k": [3, 100]}, options={"id": "n"})
    assert len(model.neighbors({"a": 0, "b": 0, "c": 0})) == 3 and model.features == [*"abc"]


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda: duckmine.knn(THREE, "y", k=4), "k is 4, but source has only 3"),
        (lambda: duckmine.knn(THREE, "y", estimate="linear"), "the task is classification"),
        (lambda: duckmine.knn(THREE, "age", task="regression", condense=True), "condense is true"),
        (lambda: duckmine.knn(THREE, "y", id="y"), "id names 'y'"),
        (lambda: duckmine.knn(THREE, "y").distance(THREE), "distance is for clustering"),
        (lambda: duckmine.knn(THREE, "y").to_sql("SELECT 1 age, 'a' home, 1 pays"), "cannot export a knn"),
    ],
)
def test_refusals(use, words):
    with pytest.raises(duckmine.Error, match=words):
        use()
