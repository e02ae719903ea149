"""Rule classifiers: accuracy beside the published figures, and speed. Name a part, or run them all.

accuracy: published, further, best_of_18, negation, tuned (each takes names of data sets, to run only those)
speed: folds, adult, million, scoring, peers, wide
"""

import itertools
import logging

import fim
import numpy as np
import pandas as pd
import uci
from harness import extra_peak_megabytes, heading, main, race, row, seconds

import duckmine

ALGORITHMS = ("cba", "cmar", "negation", "boosted")
# CBA and CMAR from Li, Han and Pei (2001); negation from Rioult, Zanuttini and Crémilleux (2008).
PUBLISHED = {
    "cba": "97.9 84.9 78.3 96.3 82.8 84.7 73.4 73.9 81.9 81.8 82.1 98.9 92.3 94.7 77.8 72.9 77.5 "
    "86.3 71.9 97.0 99.6 68.7 80.0 95.0 96.8",
    "cmar": "97.3 86.1 78.1 96.4 82.2 84.9 74.9 70.1 82.2 80.5 82.6 98.4 91.5 94.0 83.1 75.1 79.4 "
    "89.7 72.5 97.5 99.2 68.8 83.2 95.0 97.1",
    "negation": "93.5 87.5 81.2 94.7 83.8 86.5 74.6 66.3 84.0 82.5 83.7 94.7 92.6 95.1 83.7 74.3 80.7",
}
SHAPES = [{"max_disjunction": 1, "max_exceptions": n} for n in range(4)] + [{"max_disjunction": n} for n in (2, 3)]


def paper(algorithm, name):
    figures = dict(zip(uci.SEVENTEEN + uci.FURTHER, map(float, PUBLISHED[algorithm].split()), strict=False))
    return figures.get(name, np.nan)


def table(title, columns, names, measure):
    heading(title, ["data", *columns])

    def show(name, figures):
        row(name, *("" if np.isnan(figure) else f"{figure:.1f}" for figure in figures))
        return figures

    show("**mean**", np.mean([show(name, measure(name, uci.load(name))) for name in names], axis=0))


def accuracy(frame, **options):
    """By duckmine's own ten stratified folds, which spare each fit its trip through SQL."""
    folds = duckmine.cross_validate(frame, "rule_classifier", "class", options=options)
    return 100 * folds.filter("metric = 'accuracy'").mean("value").fetchall()[0][0]


def beside_the_papers(title, names):
    def measure(name, frame):
        ours = {each: uci.accuracy(frame, uci.ours("rule_classifier", algorithm=each)) for each in ALGORITHMS}
        return [*(figure for each in PUBLISHED for figure in (ours[each], paper(each, name))), ours["boosted"]]

    table(title, [*(column for each in PUBLISHED for column in (each, "published")), "boosted"], names, measure)


def published(*names):
    beside_the_papers("Accuracy at the default settings, %", names or uci.SEVENTEEN)


def further(*names):
    beside_the_papers("Accuracy on the further sets, %", names or uci.FURTHER)


def best_of_18(*names):
    def measure(name, frame):
        settings = itertools.product((0.01, 0.02, 0.05), SHAPES)
        best = max(accuracy(frame, algorithm="negation", min_support=share, **shape) for share, shape in settings)
        return [best, paper("negation", name)]

    title = "The best of 18 settings as judged on the test folds (optimistic), %"
    table(title, ["negation", "published"], names or uci.SEVENTEEN, measure)


def negation(*names):
    settings = {
        "exact prescriptions": {"polarity": "prescribe", "max_exceptions": 0},
        "with negated items": {"polarity": "prescribe", "max_disjunction": 2},
        "and exclusions": {"max_disjunction": 2},
        "3 exceptions": {"polarity": "prescribe"},
        "with exclusions": {},
    }

    def measure(name, frame):
        return [accuracy(frame, algorithm="negation", **options) for options in settings.values()]

    table("What negation adds, %", settings, names or uci.SEVENTEEN, measure)


def tuned(*names):
    """Settings are chosen by three folds of each training set."""

    def classify(train, test):
        options, grid = {"algorithm": "boosted"}, {"max_length": [1, 2, 4]}
        model = duckmine.tune(train, "rule_classifier", "class", grid, folds=3, metric="log_loss", options=options)
        return model.predict(test)

    def measure(name, frame):
        return [uci.accuracy(frame, classify)]

    table("Boosted rules, tuned inside the training folds, %", ["accuracy"], names or uci.SEVENTEEN, measure)


def fit(source, algorithm, **options):
    return duckmine.rule_classifier(source, "class", algorithm=algorithm, **options)


def warm_up():
    for algorithm in ALGORITHMS:
        fit(uci.load("iris"), algorithm).predict(uci.load("iris"))


def folds(*algorithms):
    warm_up()
    frames = [uci.load(name) for name in uci.SEVENTEEN]
    heading("17 sets x 10 folds (target: 60 s each)", ["algorithm", "seconds"])
    for algorithm in algorithms or ALGORITHMS:
        row(algorithm, seconds(lambda each=algorithm: [accuracy(frame, algorithm=each) for frame in frames]))


def time_training(title, source, algorithms, con=None):
    warm_up()
    heading(title, ["algorithm", "seconds"])
    for algorithm in algorithms or ALGORITHMS:
        row(algorithm, seconds(lambda each=algorithm: fit(source, each, con=con)))


def adult(*algorithms):
    time_training("Training on adult (target: 2 s)", uci.load("adult"), algorithms)


def many_adults(rows):
    """Adult's rows drawn again and again, in the table `adults`."""
    con = duckmine.connect()
    con.register("frame", uci.load("adult").sample(rows, replace=True, random_state=0))
    con.execute("CREATE TABLE adults AS FROM frame").fetchall()
    return con


def million(*algorithms):
    time_training("Training on 1M rows (target: 30 s)", "adults", algorithms or ["cmar"], many_adults(10**6))


def scoring():
    con, rows = many_adults(10**6), 10**6
    heading("Scoring (target: 2M rows a second with 500 rules)", ["algorithm", "model", "million rows a second"])
    for algorithm, options in {"cba": {}, "cmar": {"coverage": 1}, "boosted": {"max_rules": 500}}.items():
        model = fit(uci.load("adult"), algorithm, con=con, **options)
        model.save(algorithm, con)
        query = f"SELECT count(DISTINCT duckmine.predict('{algorithm}', a)) FROM adults a"
        taken = race({"duckmine": lambda query=query: con.sql(query).fetchall()}, runs=3)["duckmine"]
        row(algorithm, model.summary, rows / taken / 1e6)


def peers():
    """All get the same items. pyfim only mines the rules; duckmine and pyarc also build the classifier."""
    try:
        from pyarc import CBA, TransactionDB
    except ImportError:
        CBA = None
        print("pyarc is left out: install it with --no-deps.")
    heading("CBA with up to 4 conditions, seconds (target: 2x faster)", ["data", "duckmine", "pyfim", "pyarc"])
    for name in ("german", "hypo", "vehicle", "adult"):
        frame = uci.load(name)
        for column in frame.select_dtypes("number"):
            frame[column] = pd.qcut(frame[column], 4, labels=False, duplicates="drop").astype(str)
        frame = frame.fillna("?")
        baskets = (frame.columns + "=" + frame).to_numpy().tolist()
        sides = {None: "a"} | {f"class={label}": "c" for label in frame["class"].unique()}
        jobs = {
            "duckmine": lambda frame=frame: fit(frame, "cba", max_length=4),
            "pyfim": lambda b=baskets, s=sides: fim.fpgrowth(b, "r", supp=1, conf=50, zmax=5, appear=s, mode="o"),
        }
        if CBA and name == "german":  # It is too slow for the others.
            jobs["pyarc"] = lambda frame=frame: CBA(0.01, 0.5, maxlen=5).fit(TransactionDB.from_DataFrame(frame))
        times = race(jobs, runs=1)
        row(name, *(times.get(contender, "") for contender in ("duckmine", "pyfim", "pyarc")))


def wide():
    warm_up()
    heading("Extra memory on wide data, MB", ["data", *ALGORITHMS])
    for name in ("sonar", "iono", "anneal", "hypo"):
        frame = uci.load(name)
        row(name, *(extra_peak_megabytes(lambda f=frame, a=algorithm: fit(f, a)) for algorithm in ALGORITHMS))


if __name__ == "__main__":
    logging.getLogger("duckmine").setLevel(logging.ERROR)
    parts = (published, further, best_of_18, negation, tuned, folds, adult, million, scoring, peers, wide)
    main({part.__name__: part for part in parts})
