"""Perceptrons against finite differences, updates worked out in NumPy, and tables whose answer is known."""

import io
import re
import runpy

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from model_tables import INPUT_OPTIONS, mixed
from sklearn.linear_model import LogisticRegression

import duckmine
from duckmine.models import storage
from duckmine.models.networks import mlp
from duckmine.models.networks.descent import Memory, Rule, descend
from duckmine.models.networks.layers import ACTIVATIONS, Coded, Layout

XOR = "SELECT a, b, a <> b AS y FROM (VALUES (0), (1)) s(a), (VALUES (0), (1)) t(b)"


def table(rows, seed=0, noise=0.3):
    chance = np.random.default_rng(seed)
    frame = pd.DataFrame(chance.normal(size=(rows, 3)), columns=["a", "b", "idle"])
    frame["town"] = chance.choice(["x", "y", "z"], rows)
    frame["amount"] = 2 * frame.a - frame.b + 3 * (frame.town == "x") + noise * chance.normal(size=rows)
    return frame


def curve(model, kind):
    return model.describe().filter(f"kind = '{kind}'").df()["value"].to_numpy()


def payload(model):
    return model.relation()["payload"].fetchall()[0][0]


class Small:
    """A random network on random rows, with its loss written out in NumPy."""

    def __init__(self, hidden, activation, classes, rows=70):
        chance = np.random.default_rng(0)
        self.activation, self.classes = activation, classes
        self.layout = Layout(5, 3, [*hidden, classes if classes > 2 else 1])
        slots = chance.integers(5, 8, (rows, 1), np.int32)
        self.coded = Coded(chance.normal(size=(rows, 5)).astype(np.float32), slots)
        self.inputs = np.hstack([self.coded.numbers, slots == np.arange(5, 8)]).astype(np.float64)
        self.target = (chance.integers(0, classes, rows) if classes else chance.normal(size=rows)).astype(np.float32)
        self.memory = Memory.of(self.layout)
        self.matrices = self.layout.matrices(self.memory.weights)
        for matrix in self.matrices:
            matrix[:] = chance.normal(0, len(matrix) ** -0.5, matrix.shape)

    def loss(self, matrices, rows):
        activate = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh, "sigmoid": lambda x: 1 / (1 + np.exp(-x))}
        values, truth = self.inputs[rows], self.target[rows]
        for matrix in matrices:
            scores = values @ matrix[:-1] + matrix[-1]
            values = activate[self.activation](scores)
        if not self.classes:
            return np.mean((scores[:, 0] - truth) ** 2) / 2
        scores = np.hstack([0 * scores, scores]) if self.classes == 2 else scores
        return np.mean(np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(len(scores)), truth.astype(int)])

    def weights(self):
        return np.concatenate([matrix.ravel() for matrix in self.matrices]).astype(np.float64)

    def finite_differences(self, weights, rows=slice(None)):
        def loss(flat):
            pieces = np.split(flat, np.cumsum([matrix.size for matrix in self.matrices])[:-1])
            return self.loss([piece.reshape(m.shape) for piece, m in zip(pieces, self.matrices, strict=True)], rows)

        nudges = np.eye(len(weights)) * 1e-7
        return np.array([loss(weights + nudge) - loss(weights - nudge) for nudge in nudges]) / 2e-7

    def run_epoch(self, rule):
        """In two calls that cut a batch in two."""
        order, activation = np.arange(len(self.target)), ACTIVATIONS.index(self.activation)
        for span in ((0, 3), (3, len(order))):
            problem = (self.layout.table, activation, self.classes > 0, self.coded, self.target)
            descend(*problem, order, *span, self.memory, rule)


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize(
    ("hidden", "activation"), [([], "relu"), ([3, 67], "relu"), ([19, 6], "tanh"), ([7, 2, 33], "sigmoid")]
)
def test_gradients_match_finite_differences(hidden, activation, classes):
    net = Small(hidden, activation, classes)
    before = net.weights()
    net.run_epoch(Rule(False, 70, 1.0, 0.0, 0.0, 1.0, 0))
    assert before - net.weights() == pytest.approx(net.finite_differences(before), abs=2e-6)


@pytest.mark.parametrize(("adam", "batch"), [(False, 1), (False, 4), (True, 4), (True, 10)])
def test_updates_follow_the_textbook(adam, batch):
    net, rate, momentum, l2 = Small([3], "tanh", 2, rows=10), 0.05, 0.7, 0.1
    weights, velocity, squares = net.weights(), 0, 0
    is_weight = np.concatenate([np.arange(m.size) < m[:-1].size for m in net.matrices])
    for step, first in enumerate(range(0, 10, batch), 1):
        gradient = net.finite_differences(weights, slice(first, first + batch)) + l2 * weights * is_weight
        if adam:
            velocity, squares = momentum * velocity + (1 - momentum) * gradient, 0.999 * squares + 0.001 * gradient**2
            weights = weights - rate * velocity / (1 - momentum**step) / np.sqrt(squares / (1 - 0.999**step))
        else:
            velocity = momentum * velocity - rate * gradient
            weights = weights + velocity
    net.run_epoch(Rule(adam, batch, rate, momentum, l2, 1.0, 0))
    assert net.weights() == pytest.approx(weights, abs=1e-5)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "options",
    [{}, {"activation": "tanh"}, {"hidden": [8], "activation": "sigmoid", "optimizer": "sgd", "batch_size": 1}],
)
def test_it_learns_xor(con, options, seed):
    model = duckmine.mlp(XOR, "y", seed=seed, con=con, **options)
    assert model.score(XOR).filter("prediction = y AND confidence > 0.8").shape[0] == 4
    assert "Too few rows" in str(model.notes)


def test_a_single_neuron_is_logistic_regression_and_cannot_learn_xor(con):
    frame = table(300, noise=2).assign(y=lambda f: f.amount > 1)[["a", "b", "y"]]
    options = {"hidden": [], "optimizer": "sgd", "batch_size": 10**6, "epochs": 400, "early_stopping": False}
    expected = LogisticRegression(C=1e9, tol=1e-9).fit(frame[["a", "b"]], frame.y).predict_proba(frame[["a", "b"]])
    model = duckmine.mlp(frame, "y", con=con, **options)
    assert model.probability(frame, True) == pytest.approx(expected[:, 1], abs=1e-4)
    assert duckmine.mlp(XOR, "y", con=con, **options).probability(XOR) == pytest.approx([0.5] * 4, abs=0.01)


def test_tolerance_stops_at_the_first_epoch_that_reaches_it_and_decay_slows_learning(con):
    frame, options = table(400), {"optimizer": "sgd", "learning_rate": 0.002, "early_stopping": False, "con": con}
    model = duckmine.mlp(frame, "amount", tolerance=0.2, **options)
    errors = curve(model, "training_error")
    assert errors[-1] <= 0.2 < errors[:-1].min()
    assert np.mean((model.predict(frame) - frame.amount) ** 2) == pytest.approx(errors[-1], rel=1e-4)
    slowed = duckmine.mlp(frame, "amount", tolerance=0.2, decay=5, epochs=len(errors), **options)
    assert curve(slowed, "training_error")[0] == errors[0] and "did not reach tolerance" in str(slowed.notes)


@pytest.mark.parametrize("hold_out_from", [100, 10_000])
def test_early_stopping_keeps_the_best_epoch(con, monkeypatch, hold_out_from):
    monkeypatch.setattr(mlp, "_HOLD_OUT_FROM", hold_out_from)
    frame, fresh, options = table(200, noise=3), table(2000, 1, noise=3), {"l2": 0, "con": con}
    model = duckmine.mlp(frame, "amount", **options)
    errors = curve(model, "held_out_error")
    best = errors.argmin() + 1
    assert best < len(errors) and f" {best} epochs" in model.summary
    assert (duckmine.mlp(frame, "amount", epochs=best, **options).predict(fresh) == model.predict(fresh)).all()
    overfitted = duckmine.mlp(frame, "amount", epochs=500, early_stopping=False, **options)
    assert model.evaluate(fresh).fetchall()[0][1] < 0.95 * overfitted.evaluate(fresh).fetchall()[0][1]


def test_divergence_is_recovered_or_refused(con):
    frame = table(300)
    model = duckmine.mlp(frame, "amount", optimizer="sgd", learning_rate=50, con=con)
    assert "diverged at learning_rate 50" in str(model.notes)
    assert np.corrcoef(model.predict(frame), frame.amount)[0, 1] > 0.95
    with pytest.raises(duckmine.Error, match="diverged even at"):
        duckmine.mlp(frame.assign(a=frame.a * 1e15), "amount", optimizer="sgd", scale="none", con=con)
    with pytest.raises(duckmine.Error, match="'a' holds numbers too large"):
        duckmine.mlp(frame.assign(a=frame.a * 1e300), "amount", con=con)


def test_estimates_far_worse_than_the_mean_are_noted(con):
    rows = "SELECT DATE '2020-01-01' + range::INT AS day, range / 10 AS y FROM range(200)"
    assert "far worse" in str(duckmine.mlp(rows, "y", scale="none", epochs=20, con=con).notes)
    assert "far worse" not in str(duckmine.mlp(rows, "y", epochs=20, con=con).notes)


def test_a_network_whose_units_all_died_is_trained_again(con):
    frame = table(300).assign(y=lambda f: f.amount > 1).drop(columns="amount")
    model = duckmine.mlp(frame, "y", hidden=[4, 4], learning_rate=3, epochs=20, con=con)
    assert "diverged" in str(model.notes) and model.evaluate(frame).fetchall()[0][1] > 0.9


def test_reasons_add_up_to_the_estimate_and_name_the_columns_that_matter(con):
    frame = table(600)
    model = duckmine.mlp(frame, "amount", con=con)
    totals = [sum(reason["contribution"] for reason in reasons) for reasons in model.reasons(frame, 9)]
    assert np.ptp(model.predict(frame) - totals) < 1e-9
    weights = dict(model.importance().fetchall())
    assert weights["a"] > weights["b"] > 5 * weights["idle"] < weights["town"]
    line = duckmine.mlp(frame, "amount", hidden=[], con=con).reasons({"a": 2, "b": 0, "idle": 0, "town": "x"})
    assert [(r["feature"], round(r["contribution"])) for r in line[:2]] == [("a", 4), ("town", 2)]


def test_unknown_values_are_learned_from_or_taken_as_average(con):
    frame = table(600)
    frame.loc[::4, ["b", "amount"]] = np.nan, 20
    model, row = duckmine.mlp(frame, "amount", con=con), {"a": 0, "b": 0, "idle": 0, "town": "never seen"}
    assert model.predict(row) == pytest.approx(1, abs=0.7)
    assert model.predict(row | {"b": None}) == pytest.approx(20, abs=1)
    assert np.isfinite(model.predict(row | {"a": 1e308}))


def test_many_categories_one_class_and_a_constant_target(con):
    codes = "SELECT (range % 1200)::VARCHAR AS code, range % 2 = 0 AS y, 'a' AS one, 7e0 AS flat FROM range(3600)"
    model = duckmine.mlp(codes, "y", ["code"], hidden=[4], epochs=20, early_stopping=False, con=con)
    assert "all but the 1,000 commonest" in str(model.notes) and model.evaluate(codes).fetchall()[0][1] > 0.9
    assert duckmine.mlp(codes, "one", ["y"], epochs=2, con=con).probability({"y": True}) == 1
    assert duckmine.mlp(codes, "flat", ["y"], epochs=2, con=con).predict({"y": True}) == 7


@pytest.mark.parametrize(("activation", "scale"), [("tanh", "rank"), ("sigmoid", "log")])
def test_sql_agrees_for_each_activation(con, activation, scale):
    options = INPUT_OPTIONS | {"hidden": [5, 3], "epochs": 5, "activation": activation, "scale": scale}
    model = duckmine.mlp(mixed(con, "people", 200), "spend", con=con, **options)
    exported = con.sql(model.to_sql("people", con=con)).order("id").df()["prediction"]
    assert exported.tolist() == pytest.approx(model.predict("people", con=con), rel=1e-9, abs=1e-9)


def test_a_payload_with_a_short_layer_is_refused(con):
    with np.load(io.BytesIO(payload(duckmine.mlp(XOR, "y", epochs=1, con=con)))) as stored:
        np.savez(damaged := io.BytesIO(), **{**stored, "layer_2": stored["layer_2"][:-1]})
    with pytest.raises(duckmine.Error, match="layers are not well formed"):
        storage.load(damaged.getvalue())


@pytest.mark.parametrize(
    ("options", "words"),
    [({"hidden": [8, 0]}, "hidden is 0"), ({"momentum": 1}, "momentum is 1"), ({"hidden": [9999] * 2}, "the limit")],
)
def test_refusals(con, options, words):
    with pytest.raises(duckmine.Error, match=words):
        duckmine.mlp(XOR, "y", con=con, **options)


def test_a_three_way_split_keeps_its_last_part_out_of_the_choice_and_the_model(con):
    frame = table(500).assign(day=np.arange(500), amount=lambda f: f.a * f.b)
    options = {"grid": {"hidden": [[], [16]]}, "split": [0.6, 0.2, 0.2], "time": "day", "con": con}
    model = duckmine.tune(frame, "mlp", "amount", **options)
    assert "-16-1" in model.summary and "on 100 rows after fitting on 300" in str(model.notes)
    reported = re.search(r"On 100 rows that played no part.*?rmse ([\d.]+)", str(model.notes))[1]
    assert float(reported) == pytest.approx(model.evaluate(frame[400:]).fetchall()[0][1], rel=1e-3)
    frame.loc[400:, "amount"] += 100
    spoiled = duckmine.tune(frame, "mlp", "amount", **options)
    assert np.abs(spoiled.predict(frame) - model.predict(frame)).mean() < 0.2
    assert re.search(r"played no part.*?rmse (99|100)", str(spoiled.notes))


def test_a_three_way_split_keeps_groups_whole(con):
    people = "SELECT range // 10 AS person, range // 10 AS x, hash(range // 10) % 2 = 0 AS y FROM range(1000)"
    options = {"grid": {"prune": [False]}, "split": [0.5, 0.3, 0.2], "features": ["x"], "con": con}

    def accuracy(**more):
        return float(
            re.search(r"model: accuracy ([\d.]+)", str(duckmine.tune(people, "tree", "y", **options | more).notes))[1]
        )

    assert accuracy() > 0.95 and accuracy(group="person") < 0.8
    with pytest.raises(duckmine.Error, match="three shares that add up to 1"):
        accuracy(split=[0.5, 0.3])
    with pytest.raises(duckmine.Error, match="leaves a part of these 4 rows empty"):
        duckmine.tune(XOR, "mlp", "y", {"epochs": [1]}, split=[0.8, 0.1, 0.1], con=con)


def test_the_examples_beat_their_baselines(con, monkeypatch):
    monkeypatch.chdir(ROOT)
    for statement in con.extract_statements((ROOT / "examples/tree_then_network.sql").read_text()):
        rows = con.execute(statement).fetchall()
    assert rows[0][1] > 0.8 and 1 < len(con.sql("SELECT features FROM network").fetchall()[0][0]) < 8
    [(stayed,)] = con.sql("SELECT avg((NOT churned)::INT) FROM held_out").fetchall()
    assert runpy.run_path("examples/model_per_segment.py")["accuracy"] > stayed + 0.05
