"""k-means, hierarchies and maps, against worked examples, scikit-learn, SciPy and MiniSom."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from minisom import MiniSom
from model_tables import CLUSTERINGS, FEATURES, mixed, train
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

import duckmine
from duckmine.compute.workers import Workers
from duckmine.models import storage
from duckmine.models.clusters.assigning import Assignment, Centres, nearest_centres

EIGHT = pd.DataFrame({"x": [1, 2, 2, 2, 4, 5, 6, 7], "y": [3, 2, 3, 4, 2, 2, 2, 3]})


def blobs(rows, width, groups, apart=3.0):
    chance = np.random.default_rng(0)
    truth = chance.integers(0, groups, rows)
    points = chance.normal(size=(rows, width)) + apart * chance.normal(size=(groups, width))[truth]
    return pd.DataFrame(points).add_prefix("x"), truth


def described(model, kind, column="value"):
    return [row[0] for row in model.describe().filter(f"kind = '{kind}'").select(column).fetchall()]


def centres(model):
    return np.reshape(described(model, "profile"), (-1, len(model.features)))


@pytest.mark.parametrize(
    ("iterations", "expected"),
    [(1, [[27 / 7, 17 / 7], [2, 4]]), (2, [[24 / 5, 11 / 5], [5 / 3, 10 / 3]]), (9, [[5.5, 2.25], [1.75, 3]])],
)
def test_the_worked_example_step_by_step(iterations, expected):
    model = duckmine.kmeans(EIGHT, init=[[2, 2], [2, 4]], scale="none", max_iterations=iterations)
    assert centres(model) == pytest.approx(np.array(expected))
    assert ("still moving" in model.notes) == (iterations < 3)
    if iterations > 2:
        assert model.predict(EIGHT).tolist() == [2, 2, 2, 2, 1, 1, 1, 1]
        assert model.distance({"x": 7, "y": 3}) == pytest.approx(np.hypot(1.5, 0.75))
        assert model.predict({"x": 3.625, "y": 2.625}) == 1  # halfway


@pytest.mark.parametrize(("rows", "width", "k"), [(3000, 2, 5), (70_000, 5, 7), (2000, 37, 40)])
def test_from_the_same_centres_it_ends_where_scikit_learn_does(rows, width, k):
    frame, _ = blobs(rows, width, 9, apart=1.5)
    start = frame.to_numpy()[:k]
    model = duckmine.kmeans(frame, init=start.tolist(), scale="none", tolerance=0)
    peer = KMeans(k, init=start, n_init=1, tol=0).fit(frame)
    assert centres(model) == pytest.approx(peer.cluster_centers_, abs=1e-5)
    assert (model.predict(frame) == peer.labels_ + 1).all()
    assert described(model, "cluster", "count") == np.bincount(peer.labels_).tolist()
    assert model.evaluate(frame).fetchall()[0][1] == pytest.approx(peer.inertia_)


@pytest.mark.parametrize("offset", [0, 3000])
def test_bounds_and_float32_never_change_an_assignment(offset):
    points = (blobs(5000, 6, 12)[0].to_numpy() + offset).astype(np.float32, order="C")
    found, means = Assignment(points, Workers()), points[:45].astype(np.float64)
    for _ in range(30):
        found.move_to(means)
        assert (found.labels == cdist(points, means).argmin(axis=1)).all()
        means = found.means
    assert offset or found.examined < 0.6 * 30 * len(points)
    assert (nearest_centres(points, *Centres.of(means))[0] == cdist(points, means).argmin(axis=1)).all()


def test_an_empty_cluster_is_repaired_and_restarts_help():
    model = duckmine.kmeans(EIGHT, init=[[2, 2], [2, 2], [900, 900]], scale="none")
    assert set(model.predict(EIGHT)) == {1, 2, 3}
    frame, _ = blobs(600, 3, 25)
    once, often = (duckmine.kmeans(frame, 20, restarts=n).evaluate(frame).fetchall()[0][1] for n in (1, 20))
    assert often < once


def test_clusters_are_numbered_by_size_whatever_the_seed():
    frame, _ = blobs(500, 4, 4, apart=8)
    first, second = (duckmine.kmeans(frame, 4, seed=seed).predict(frame) for seed in (1, 2))
    assert (first == second).all() and (np.diff(np.bincount(first)[1:]) <= 0).all()


def test_centres_may_be_given_as_structs_of_any_kind_of_column(con):
    con.execute("""CREATE TABLE t AS SELECT DATE '2020-01-01' + 1000 * (range % 2)::INT + range::INT AS day,
        ['a', 'b'][range % 2 + 1] AS kind FROM range(10)""").fetchall()
    start = "[{kind: 'b', DAY: DATE '2023-01-01'}, {kind: 'a', DAY: DATE '2020-01-01'}]"
    con.execute(f"CREATE TABLE m AS FROM duckmine.kmeans('t', init := {start})").fetchall()
    assert described(duckmine.load("m", con), "profile", "description")[1::2] == [
        "kind = 'b' (100% against 50%)",
        "kind = 'a' (100% against 50%)",
    ]
    listed = duckmine.kmeans(
        "t", features=["kind", "day"], init=[["b", date(2023, 1, 1)], ["a", "2020-01-01"]], con=con
    )
    assert listed.predict("t").tolist() == [2, 1] * 5


@pytest.mark.parametrize("method", ["kmeans", "hierarchical"])
@pytest.mark.parametrize("groups", [2, 5])
def test_the_chosen_k_finds_the_groups_despite_outliers(method, groups):
    frame, truth = blobs(600, 5, groups, apart=6)
    spoiled = pd.concat([frame, frame[:3] * 0 + 90])
    model = getattr(duckmine, method)(spoiled, scale="standard")
    assert adjusted_rand_score(truth, model.predict(frame)) > 0.99 and "Chose k" in model.notes


@pytest.mark.parametrize("method", ["kmeans", "hierarchical"])
def test_choose_k_measures_the_models_that_training_gives(method):
    frame, _ = blobs(300, 3, 4)
    table = duckmine.choose_k(frame, method, max_k=4, scale="none").fetchall()
    assert [row[0] for row in table] == [2, 3, 4]
    for k, *figures in table:
        model = getattr(duckmine, method)(frame, k, scale="none")
        labels = model.predict(frame)
        silhouette = silhouette_score(frame, labels)
        expected = [
            model.distance(frame).mean(),
            pdist(centres(model)).mean(),
            silhouette,
            min(np.bincount(labels)[1:]),
        ]
        assert figures == pytest.approx(expected, rel=1e-5)
        (_, _, baseline), (_, measured, _) = model.evaluate(frame).fetchall()
        assert (baseline, measured) == pytest.approx((frame.var(ddof=0).sum() * 300, silhouette))


@pytest.mark.parametrize("name", ["ward", "single", "complete", "average", "centroid"])
def test_linkages_equal_scipys_even_with_repeated_rows(name):
    frame, _ = blobs(150, 3, 5)
    frame = pd.concat([frame, frame[:40]])
    model, tree = duckmine.hierarchical(frame, 4, linkage=name, scale="none"), linkage(frame, name)
    assert described(model, "merge")[::-1] == pytest.approx(tree[40:, 2], rel=1e-4)
    assert described(model, "merge", "count")[::-1] == tree[40:, 3].tolist()
    assert adjusted_rand_score(fcluster(tree, 4, "maxclust"), model.predict(frame)) == 1


def test_single_linkage_assigns_new_rows_along_its_shapes():
    def rings(angles):
        return pd.DataFrame(
            [(size * np.cos(angle), size * np.sin(angle)) for size in (1, 4) for angle in angles]
        ).add_prefix("x")

    model = duckmine.hierarchical(rings(np.arange(0, 6.3, 0.1)), 2, linkage="single")
    assert adjusted_rand_score(model.predict(rings([0.05, 2.05, 4.05])), [0, 0, 0, 1, 1, 1]) == 1


def test_divisive_clusters_nest_and_split_the_widest_group_first():
    frame, truth = blobs(200, 4, 4, apart=8)
    three, four = (duckmine.hierarchical(frame, k, linkage="divisive", scale="none") for k in (3, 4))
    assert adjusted_rand_score(truth, four.predict(frame)) == 1
    assert len(set(zip(three.predict(frame), four.predict(frame), strict=True))) == 4
    heights = described(four, "merge")
    assert heights == sorted(heights, reverse=True) and len(heights) == 199
    assert heights[0] ** 2 == pytest.approx(frame.var(ddof=0).sum() * 200)


@pytest.mark.parametrize("name", ["ward", "divisive"])
def test_a_large_table_is_summarised_first(name):
    frame, truth = blobs(8000, 6, 4, apart=8)
    model = duckmine.hierarchical(frame, 4, linkage=name)
    assert "1,000 small groups" in model.notes and adjusted_rand_score(truth, model.predict(frame)) > 0.98
    assert described(model, "cluster", "count") == np.bincount(model.predict(frame))[1:].tolist()


def test_a_large_table_with_few_distinct_rows():
    rare = "SELECT CASE WHEN range < 3 THEN range + 5 ELSE range % 2 END AS x FROM range(60000)"
    for method in (duckmine.kmeans, duckmine.hierarchical):
        assert described(method(rare, 5), "cluster", "count") == [29999, 29998, 1, 1, 1]


@pytest.mark.parametrize("side", [4, 8])
def test_a_map_is_in_order_and_fits_as_well_as_minisom(side):
    frame, _ = blobs(300, 4, 6, apart=1)
    model, peer = duckmine.som(frame, width=side, height=side, scale="none"), MiniSom(side, side, 4, random_seed=0)
    peer.random_weights_init(frame.to_numpy())
    peer.train(frame.to_numpy(), 30 * 300, random_order=True)
    assert model.distance(frame).mean() <= peer.quantization_error(frame.to_numpy())
    on_the_grid, in_the_data = pdist([divmod(cell, side) for cell in range(side**2)]), pdist(centres(model))
    assert in_the_data[on_the_grid == 1].mean() < 0.75 * in_the_data.mean()  # 1 if shuffled


def test_a_map_of_categories_counts_its_rows_as_predict_does():
    rows = "SELECT (range % 5)::VARCHAR AS a, (range % 7 % 4)::VARCHAR AS b FROM range(25000)"
    model = duckmine.som(rows, width=5, height=4)
    assert described(model, "cluster", "count") == np.bincount(model.predict(rows), minlength=21)[1:].tolist()


def test_a_number_that_only_null_sets_apart_is_noted():
    model = duckmine.kmeans("SELECT range AS x, CASE WHEN range > 4 THEN 1 END AS y FROM range(9)", 2)
    assert "'y' differs only by being NULL" in model.notes


def test_describe_and_explain_speak_in_the_columns_own_units():
    frame = pd.DataFrame({"spend": [10.0] * 30 + [1000.0] * 10, "town": ["Caen"] * 30 + [None] * 10})
    model = duckmine.kmeans(frame, scale="log")
    assert centres(model)[:, 0] == pytest.approx([10, 1000])
    assert described(model, "cluster", "description")[1].startswith("25.0% of rows: high spend (1000 against ")
    assert "town is unknown (100% against 25%)" in described(model, "cluster", "description")[1]
    assert model.explain({"spend": 1000, "town": None}).startswith(
        "cluster = 2 (100%); what weighed most: spend = 1000"
    )


@pytest.mark.parametrize("case", CLUSTERINGS)
def test_every_function_agrees_on_mixed_columns(con, case):
    mixed(con, "people")
    mixed(con, "others", 100, seed=1, towns=("O'Brien", "never seen"))
    model = train(con, case)
    assert train(con, case, "FROM people ORDER BY id DESC").digest == model.digest
    scored = model.score("others").select("prediction, confidence").fetchall()
    assert scored == list(zip(model.predict("others"), model.probability("others"), strict=True))
    assert all(text.startswith(f"cluster = {k} ") for text, (k, _) in zip(model.explain("others"), scored, strict=True))
    assert model.predict(dict.fromkeys(FEATURES)) >= 1 and len(model.score("FROM others LIMIT 0")) == 0
    assert model.importance().fetchall()[0][0] in [row[0] for row in model.importance("others").fetchall()[:3]]

    folder = Path(__file__).with_name("stored_models")
    found = duckmine.load(folder / f"{case}.parquet", con).score(str(folder / "rows.parquet"))
    answers = [value for row in found.select("prediction, confidence").fetchall() for value in row]
    assert answers == pytest.approx(json.loads((folder / f"{case}.json").read_text()))


@pytest.mark.parametrize("call", ["kmeans('t', k := 6, restarts := 2)", "hierarchical('t', k := 3)", "som('t')"])
def test_threads_and_order_change_nothing_on_a_large_table(call):
    digests = set()
    for threads, order in ((1, "ASC"), (3, "DESC")):
        with duckmine.connect(config={"threads": threads}) as con:
            rows = "SELECT sin(range) AS a, range % 7 AS b, (range % 3)::VARCHAR AS c FROM range(70000)"
            con.execute(f"CREATE TABLE t AS {rows} ORDER BY a {order}").fetchall()
            digests.add(con.sql(f"SELECT digest FROM duckmine.{call}").fetchall()[0])
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("kmeans('t', k := 9)", "k asks for 9 clusters, but source has only 3 distinct"),
        ("hierarchical('t', k := 4)", "k asks for 4 clusters, but source has only 3 distinct"),
        ("choose_k('t')", "max_k asks for 12 clusters"),
        ("choose_k('t', min_k := 3, max_k := 2)", "min_k is 3"),
        ("choose_k('t', linkage := 'ward')", "linkage is given, but method 'kmeans'"),
        ("kmeans('t', k := 3, init := [[1], [2]])", "init has 2 centre"),
        ("kmeans('t', init := [[1, 2]])", "one value for each of 'x'"),
        ("kmeans('t', init := [['a']])", "init gives 'x' the value 'a'"),
        ("kmeans('t', init := [1, 2])", "init is .* lists or structs"),
        ("kmeans('t', weights := {xx: 2})", "did you mean 'x'"),
        ("kmeans('t', weights := {id: 2})", "weights names 'id', which is not learned from"),
        ("kmeans('t', weights := {x: 0})", "weights gives 0 to every"),
        ("kmeans('SELECT x * 1e200 AS x FROM t')", "set scale to 'rank'"),
        ("som('t', width := 50, height := 50)", "2,500 cells"),
        ("som('t')", "25 clusters, but source has only 3 distinct"),
        ("confusion('m', 't')", "confusion is for classification"),
        ("t, (SELECT duckmine.neighbors('m', t) n) WHERE len(n) > 0", "neighbors is for knn"),
    ],
)
def test_refusals(con, call, words):
    con.execute("CREATE TABLE t AS SELECT range AS id, range % 3 AS x FROM range(30)").fetchall()
    duckmine.kmeans("t", 2, con=con).save("m", con)
    with pytest.raises(Exception, match=words):
        con.execute(f"FROM {'' if call.startswith('t,') else 'duckmine.'}{call}").fetchall()


@pytest.mark.parametrize(
    "damage", [{"centres": np.zeros((2, 9))}, {"owners": np.full(8, 5)}, {"merges": np.full((7, 2), 99)}]
)
def test_a_damaged_model_is_refused(damage):
    model = storage.load(duckmine.hierarchical(EIGHT, 2).relation().select("payload").fetchall()[0][0])
    model.predictor.state |= damage
    with pytest.raises(duckmine.Error, match="damaged"):
        storage.load(storage.dump(model))


def test_the_retail_example_gives_usable_segments(con, data):
    con.read_parquet(str(data / "baskets/online_retail.parquet")).to_view("lines")
    segments = np.array(con.execute((ROOT / "examples/rfm.sql").read_text()).fetchall(), float)
    assert len(segments) >= 3 and segments[:, 1].min() > 0.05 * segments[:, 1].sum()
    medians = np.sort(segments[:, 2:], axis=0)
    assert (medians[1:] > 1.5 * medians[:-1]).all()


def test_hierarchical_finds_rare_rows_past_its_sample(con):
    source = "SELECT if(i < 12, 100 + i, i % 3) AS x FROM range(160000) t(i)"
    model = duckmine.hierarchical(source, k=2, linkage="single", scale="none", con=con)
    assert "into 15 small groups" in model.notes
    assert 160000 - 12 in model.describe().fetchall()[0]
