"""The grower against brute force, the worked example and scikit-learn."""

import itertools
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import duckmine
from duckmine.models.trees.pruning import pessimistic_errors

IMPURITIES = {
    "gini": lambda y: 1 - sum((n / len(y)) ** 2 for n in Counter(y).values()),
    "entropy": lambda y: -sum(n / len(y) * math.log(n / len(y)) for n in Counter(y).values()),
    None: np.var,
}


def rules(model):
    return [row[0] for row in model.describe()["description"].fetchall()]


def impurity_left(y, sides, impurity):
    return sum(len(y[sides == side]) * impurity(y[sides == side]) for side in set(sides)) / len(y)


def test_worked_example():
    a = ["p"] * 30 + ["q"] * 30 + ["p"] * 10 + ["q"] * 5 + ["r"] * 25
    b = ["u", "u", "v"] * 20 + ["u", "v"] * 20
    frame = pd.DataFrame({"b": b, "a": a, "y": [0] * 60 + [1] * 40})

    def mix(**options):
        model = duckmine.tree(frame, "y", algorithm="c45", criterion="gini", prune=False, max_depth=1, **options)
        return sum(n / 100 * 4 * p * (1 - p) for n, p in model.describe().select("count, confidence").fetchall())

    assert (mix(min_leaf=100), mix(), mix(features=["b"])) == pytest.approx((0.96, 0.471, 0.933), abs=5e-4)


@pytest.mark.parametrize("criterion", IMPURITIES)
@pytest.mark.parametrize("seed", range(8))
def test_the_first_split_is_the_best_of_all(seed, criterion):
    """Over every threshold, every group of categories and both ways for NULLs."""
    chance = np.random.default_rng(seed)
    x = np.where(chance.random(80) < 0.2, np.nan, chance.integers(0, 12, 80))
    colour = chance.choice(["a", "b", "c", "d", "e", None], 80)
    y = chance.normal(size=80) if criterion is None else chance.integers(0, 2, 80)
    frame = pd.DataFrame({"x": x, "colour": colour, "y": y})
    tests = [(x <= cut) | (np.isnan(x) & with_nulls) for cut in range(-1, 12) for with_nulls in (True, False)]
    tests += [np.isin(colour, group) for size in (1, 2, 3) for group in itertools.combinations(set(colour), size)]
    model = duckmine.tree(frame, "y", criterion=criterion, max_depth=1, prune=False)
    sides = model.predict(frame) if criterion is None else model.probability(frame, 1)
    best = min(impurity_left(y, test, IMPURITIES[criterion]) for test in tests)
    assert impurity_left(y, sides, IMPURITIES[criterion]) == pytest.approx(best)


def numbers(rows, seed=0, columns=5, levels=None):
    chance = np.random.default_rng(seed)
    x = (
        chance.normal(size=(rows, columns))
        if levels is None
        else chance.integers(0, levels, (rows, columns)) / levels * 3 - 1.5
    )
    frame = pd.DataFrame(x.astype(np.float32), columns=[f"x{n}" for n in range(columns)])
    return frame, x[:, 0] * x[:, 1] + x[:, 2] + 0.5 * chance.normal(size=rows)


@pytest.mark.parametrize(
    ("criterion", "cuts"), [("gini", [0]), ("gini", [-1, 0, 1]), ("entropy", [-1, 1]), (None, None)]
)
def test_small_tables_give_scikit_learns_tree(criterion, cuts):
    frame, y = numbers(3000)
    y = y if cuts is None else np.digitize(y, cuts)
    model = duckmine.tree(frame.assign(y=y), "y", criterion=criterion, max_depth=5, min_leaf=40, prune=False)
    if cuts is None:
        assert model.predict(frame) == pytest.approx(
            DecisionTreeRegressor(max_depth=5, min_samples_leaf=40).fit(frame, y).predict(frame)
        )
    else:
        peer = DecisionTreeClassifier(criterion=criterion, max_depth=5, min_samples_leaf=40).fit(frame, y)
        # Splits that tie may differ, but they leave the same impurity.
        leaves = np.unique([model.probability(frame, label) for label in set(y)], axis=1, return_inverse=True)[1]
        ours, theirs = (impurity_left(y, sides, IMPURITIES[criterion]) for sides in (leaves, peer.apply(frame)))
        assert ours == pytest.approx(theirs)


def test_boosting_takes_the_same_steps_as_scikit_learn():
    """With few distinct values neither bins anything away. The table is large enough for a team of threads."""
    frame, y = numbers(40_000, levels=20)
    ours = {"trees": 10, "max_leaves": 12, "min_leaf": 20, "early_stopping": False}
    theirs = {"max_iter": 10, "max_leaf_nodes": 12, "early_stopping": False}
    expected = HistGradientBoostingRegressor(**theirs).fit(frame, y).predict(frame)
    assert duckmine.boost(frame.assign(y=y), "y", **ours).predict(frame) == pytest.approx(expected, abs=1e-4)
    for classes in (np.digitize(y, [0]), np.digitize(y, [-1, 1])):
        expected = (
            HistGradientBoostingClassifier(l2_regularization=1, **theirs).fit(frame, classes).predict_proba(frame)
        )
        found = duckmine.boost(frame.assign(y=classes), "y", **ours).probability(frame, 1)
        assert found == pytest.approx(expected[:, 1], abs=1e-4)


@pytest.mark.parametrize(("function", "options"), [("tree", {}), ("forest", {"trees": 4}), ("boost", {"trees": 8})])
def test_large_tables_do_not_depend_on_threads_or_order(function, options):
    frame, y = numbers(60_000)
    digests = set()
    for threads, step in ((1, 1), (3, -1)):
        with duckmine.connect(config={"threads": threads}) as con:
            digests.add(getattr(duckmine, function)(frame.assign(y=y)[::step], "y", **options, con=con).digest)
    assert len(digests) == 1


@pytest.mark.parametrize("rare", ["x > 4.1", "x < -4", "x = 1e6", "code = 17"])
def test_binning_does_not_hide_a_handful_of_rows(con, rare):
    x = np.random.default_rng(0).normal(size=300_000)
    x[:40] = 1e6
    code = np.random.default_rng(1).integers(0, 20, len(x)) * 2
    code[100:103] = 17
    con.register("raw", pd.DataFrame({"x": x, "code": code}))
    source = f"SELECT x, code, {rare} AS y FROM raw"
    wrong = duckmine.tree(source, "y", con=con).confusion(source).filter("actual <> predicted").fetchall()
    assert wrong == []


def test_pruning_removes_noise_but_keeps_a_rare_class():
    frame, _ = numbers(6000)
    chance = np.random.default_rng(1).random(6000)
    assert len(duckmine.tree(frame.assign(y=chance < 0.3), "y").describe()) <= 3
    frame["y"] = chance < np.where(frame["x0"] > 1.3, 0.25, 0.005)
    model = duckmine.tree(frame[:4000], "y")
    assert {row[0]: row[1] for row in model.evaluate(frame[4000:]).fetchall()}["top_decile_lift"] > 7
    assert not model.predict({"x0": 2, "x1": 0, "x2": 0, "x3": 0, "x4": 0})
    costly = duckmine.tree(frame[:4000], "y", costs={True: 10})
    assert {row[0]: row[1] for row in costly.evaluate(frame[4000:]).fetchall()}["recall"] > 0.7


def test_a_validation_source_decides_the_pruning():
    frame, y = numbers(500)
    frame["y"] = y > 0
    assert (duckmine.tree(frame, "y", validation=frame).predict(frame) == frame["y"]).all()
    assert duckmine.tree(frame, "y", validation=frame.assign(y=y <= 0)).summary == "1 leaf"


def test_exclusive_or_is_learned():
    frame = pd.DataFrame([(a, b, a != b) for a in (0, 1) for b in (0, 1)] * 20, columns=["a", "b", "y"])
    assert (duckmine.tree(frame, "y").predict(frame) == frame["y"]).all()


WEATHER = pd.DataFrame(
    {
        "outlook": [
            "sun",
            "sun",
            "cloud",
            "rain",
            "rain",
            "rain",
            "cloud",
            "sun",
            "sun",
            "rain",
            "sun",
            "cloud",
            "cloud",
            "rain",
        ],
        "humidity": [85, 90, 86, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 91],
        "windy": [bool(int(flag)) for flag in "01000110001101"],
        "play": [bool(int(flag)) for flag in "00111010111110"],
    }
)


def test_c45_grows_quinlans_weather_tree_and_shares_unknown_values():
    model = duckmine.tree(WEATHER, "play", algorithm="c45")
    assert rules(model) == [
        "outlook = 'cloud' => true",
        "outlook = 'rain' and not windy => true",
        "outlook = 'rain' and windy => false",
        "outlook = 'sun' and humidity <= 78 => true",
        "outlook = 'sun' and humidity > 78 => false",
    ]
    row = {"outlook": None, "humidity": 90, "windy": False}
    assert model.probability(row, True) == model.probability(row | {"outlook": "snow"}, True) == pytest.approx(9 / 14)
    assert "outlook is unknown" in model.explain(row)


def test_c45_shares_training_rows_by_the_known_ones():
    frame = pd.DataFrame({"x": ["a"] * 30 + ["b"] * 10 + [None] * 8, "y": [1] * 30 + [0] * 18})
    found = duckmine.tree(frame, "y", algorithm="c45").describe().select("count, confidence").fetchall()
    assert found == [(36, pytest.approx(30 / 36)), (12, 1)]


def test_pessimistic_errors_are_those_of_quinlans_book():
    rates = pessimistic_errors(np.zeros(3), np.array([6.0, 9, 1])) / [6, 9, 1]
    assert rates == pytest.approx([0.206, 0.143, 0.750], abs=5e-4)


def test_rule_sets_drop_conditions_that_the_tree_had_to_repeat():
    frame = pd.DataFrame(list(itertools.product([False, True], repeat=4)) * 20, columns=list("abcd"))
    frame["y"] = (frame["a"] & frame["b"]) | (frame["c"] & frame["d"])
    model = duckmine.tree(frame, "y", algorithm="c45", rule_set=True)
    assert (model.predict(frame) == frame["y"]).all()
    assert max(rule.count(" and ") for rule in rules(model)) == 1


@pytest.mark.parametrize(
    ("options", "leaves"),
    [({}, 2), ({"group_values": False}, 4), ({"algorithm": "c45"}, 6), ({"algorithm": "c45", "group_values": True}, 2)],
)
def test_grouping_of_values(options, leaves):
    frame = pd.DataFrame({"x": list("abcdef") * 20, "y": [0, 1] * 60})
    assert duckmine.tree(frame, "y", **options).summary == f"{leaves} leaves"


def test_out_of_bag_error_is_near_the_error_on_new_rows():
    frame, y = numbers(6000)
    frame["y"] = y > 0
    model = duckmine.forest(frame[:2000], "y", trees=60)
    [(estimate,)] = model.describe().filter("kind = 'out_of_bag_error'")["value"].fetchall()
    assert estimate == pytest.approx(np.mean(model.predict(frame[2000:]) != frame["y"][2000:]), abs=0.03)


def test_early_stopping_stops_on_noise_and_goes_on_with_signal():
    frame, y = numbers(1000)
    rounds = [len(duckmine.boost(frame.assign(y=each), "y").describe()) for each in (y[::-1], y)]
    assert rounds[0] < 15 < 30 < rounds[1] < 1000


def test_contributions_add_up_to_the_estimate():
    frame, y = numbers(500)
    model = duckmine.boost(frame.assign(y=y), "y", trees=20, early_stopping=False)
    totals = np.array([sum(reason["contribution"] for reason in row) for row in model.reasons(frame, 9)])
    assert model.predict(frame) - totals == pytest.approx(y.mean(), abs=1e-6)
