import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import duckmine


def noisy(rows, seed, cuts):
    chance = np.random.default_rng(seed)
    x = chance.normal(size=rows)
    y = x + chance.normal(size=rows)
    return pd.DataFrame({"x": x, "other": chance.normal(size=rows), "y": y if cuts is None else np.digitize(y, cuts)})


def values(relation, column="value"):
    return dict(relation.aggregate(f"metric, avg({column})", "metric").fetchall())


@pytest.mark.parametrize("cuts", [[1], [-1, 1]])
def test_class_metrics_equal_scikit_learns(cuts):
    model, test = duckmine.tree(noisy(900, 0, cuts), "y", min_leaf=100, max_depth=2), noisy(500, 1, cuts)
    chances = np.column_stack([model.probability(test, label) for label in range(len(cuts) + 1)])
    y, predicted, average = test["y"], model.predict(test), "binary" if len(cuts) == 1 else "macro"
    expected = {
        "accuracy": metrics.accuracy_score(y, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
        "precision": metrics.precision_score(y, predicted, average=average, zero_division=0),
        "recall": metrics.recall_score(y, predicted, average=average),
        "roc_auc": metrics.roc_auc_score(y, chances[:, 1] if len(cuts) == 1 else chances, multi_class="ovr"),
        "log_loss": -np.log(np.maximum(chances[np.arange(500), y], 1e-15)).mean(),
    }
    found, baseline = values(model.evaluate(test)), values(model.evaluate(test), "baseline")
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert (baseline["roc_auc"], baseline["top_decile_lift"]) == pytest.approx((0.5, 1))
    assert [row[2] for row in model.confusion(test).fetchall()] == [
        n for n in metrics.confusion_matrix(y, predicted).flat if n
    ]


def test_top_decile_lift_by_hand():
    """The top leaf holds 20 of 100 rows, of which 10 are positive, among 12 in all: 5 of them fall in the top tenth."""
    frame = pd.DataFrame({"x": [1] * 20 + [0] * 80, "y": [True] * 10 + [False] * 88 + [True] * 2})
    assert values(duckmine.tree(frame, "y", prune=False).evaluate(frame))["top_decile_lift"] == pytest.approx(5 / 1.2)


def test_estimate_metrics_equal_scikit_learns():
    train, test = noisy(500, 0, None), noisy(500, 1, None)
    model = duckmine.tree(train, "y")
    for column, estimates in (("value", model.predict(test)), ("baseline", np.full(500, train["y"].mean()))):
        scorers = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
        expected = {name: scorer(test["y"], estimates) for name, scorer in scorers.items()}
        assert values(model.evaluate(test), column) == pytest.approx(expected)


def test_unseen_labels_are_wrong_and_null_targets_are_skipped():
    model = duckmine.tree("SELECT i AS x, i // 50 AS y FROM range(100) r(i)", "y")
    test = pd.DataFrame({"x": [1, 99, 1, 1], "y": [0, 1, 7, np.nan]})
    assert values(model.evaluate(test))["accuracy"] == pytest.approx(2 / 3)


def test_folds_keep_the_class_shares():
    frame = noisy(200, 0, [1]).assign(y=[1] * 10 + [0] * 190)
    found = duckmine.cross_validate(frame, "tree", "y").filter("metric = 'accuracy'")
    assert found.select("fold, baseline").fetchall() == [(fold, 0.95) for fold in range(1, 11)]


def test_a_group_stays_in_one_fold():
    """Each customer's rows are alike and the label is noise, so only a leak scores well."""
    source = (
        "SELECT i // 10 AS customer, hash(customer) % 9973 AS x, hash(customer, 1) % 7 < 3 AS y FROM range(2000) r(i)"
    )
    call = {"method": "tree", "target": "y", "folds": 5, "options": {"prune": False}}
    assert values(duckmine.cross_validate(source, **call))["accuracy"] > 0.99
    assert values(duckmine.cross_validate(source, **call, group="customer"))["accuracy"] < 0.65


def test_time_folds_learn_only_from_the_past():
    source = "SELECT DATE '2024-01-01' + (i // 10)::INT AS day, i % 2 AS x, (i // 10)::DOUBLE AS y FROM range(50) r(i)"
    found = duckmine.cross_validate(source, "tree", "y", folds=4, time="day").filter("metric = 'mae'")
    assert found.select("fold, value").fetchall() == [(1, 1), (2, 1.5), (3, 2), (4, 2.5)]


def test_tune_refits_the_best_setting():
    frame = noisy(600, 0, [0])
    model = duckmine.tune(frame, "tree", "y", {"max_depth": [None, 2]}, options={"prune": False})
    assert model.digest == duckmine.tree(frame, "y", max_depth=2, prune=False).digest
    expected = values(duckmine.cross_validate(frame, "tree", "y", 5, {"max_depth": 2, "prune": False}))["roc_auc"]
    assert f'{expected:.4g} with {{"max_depth": 2}}' in model.notes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "tre"}, "did you mean 'tree'"),
        ({"options": {"max_dept": 2}}, "did you mean 'max_depth'"),
        ({"grid": {"max_depth": [0]}}, "max_depth is 0"),
        ({"grid": {"max_depth": []}}, "0 settings"),
        ({"metric": "rmse"}, "task is classification"),
        ({"folds": 50}, "only 20 rows"),
        ({"group": "x", "time": "x"}, "only one"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(duckmine.Error, match=message):
        duckmine.tune(noisy(20, 0, [0]), **{"method": "tree", "target": "y", "grid": {"max_depth": [1]}} | arguments)


@pytest.mark.parametrize(
    ("options", "point"),
    [
        *(({}, {"algorithm": algorithm}) for algorithm in ("cba", "negation", "boosted")),
        ({"algorithm": "negation"}, {"max_disjunction": 2}),
    ],
)
def test_a_setting_of_the_grid_brings_its_own_defaults(options, point):
    frame, grid = noisy(300, 0, [0]), {name: [value] for name, value in point.items()}
    model = duckmine.tune(frame, "rule_classifier", "y", grid, folds=2, options=options or None)
    assert model.digest == duckmine.rule_classifier(frame, "y", **options, **point).digest


def test_the_grid_names_columns_in_any_case():
    frame = noisy(100, 0, [0])
    model = duckmine.tune(frame, "knn", "y", {"weights": [{"OTHER": 0.1}]}, folds=2)
    assert model.digest == duckmine.knn(frame, "y", weights={"other": 0.1}).digest


def test_every_fold_judges_the_same_class():
    found = duckmine.cross_validate("SELECT i % 2 AS x, i > 90 AS y, i FROM range(100) t(i)", "tree", "y", 2, time="i")
    assert found.filter("metric = 'recall'")["value"].fetchall() == [(None,), (0,)]
