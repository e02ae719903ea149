"""The UCI data sets, and one set of folds that duckmine and every peer share."""

import json

import numpy as np
import pandas as pd
from harness import data_folder
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import duckmine

SEVENTEEN = (  # noqa: SIM905
    "anneal australian auto breast-w cleve crx german glass heart hepatitis horse hypo iono iris lymph pima sonar"
).split()
FURTHER = ["labor", "led7", "sick", "tic-tac-toe", "vehicle", "waveform", "wine", "zoo", "adult"]


def load(name):
    """Nominal columns and `class` as text, the others as doubles."""
    folder = data_folder("uci")
    nominal = [*json.loads((folder / "nominal.json").read_text())[name], "class"]
    frame = pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False, na_values=[""])
    return frame.astype({column: float for column in frame if column not in nominal})


def folds(frame, count=10):
    """Shuffled and stratified: a pair of frames, to train on and to test on, for each fold."""
    shuffled = frame.sample(frac=1, random_state=0).sort_values("class", kind="stable")
    fold_of = pd.Series(np.arange(len(frame)) % count, shuffled.index).sort_index()
    return [(frame[fold_of != fold], frame[fold_of == fold]) for fold in range(count)]


def accuracy(frame, classify):
    """Percent right over all folds. `classify(train, test)` gives a label for each row of `test`."""
    right = sum(
        np.sum(np.asarray(classify(train, test.drop(columns="class"))) == test["class"].to_numpy())
        for train, test in folds(frame)
    )
    return 100 * float(right) / len(frame)


def ours(function, **options):
    return lambda train, test: getattr(duckmine, function)(train, target="class", **options).predict(test)


def encoder():
    """What scikit-learn needs before a model: imputing, scaling and one-hot coding."""
    numbers = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (categories, make_column_selector(dtype_exclude="number")),
    )


def scikit(estimator):
    return lambda train, test: (
        make_pipeline(encoder(), estimator).fit(train.drop(columns="class"), train["class"]).predict(test)
    )
