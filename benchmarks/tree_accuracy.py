"""Default trees against their peers on the same folds: python benchmarks/tree_accuracy.py [table [COLUMN...]]"""

import logging
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import uci
from harness import heading, main, row
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier

WEKA = Path("/usr/share/java/weka.jar")  # Debian's package weka


def as_categories(train, test):
    """Both frames' inputs, with text as categories, under names that any peer accepts."""
    inputs = pd.concat([train.drop(columns="class"), test])
    inputs = inputs.astype(dict.fromkeys(inputs.select_dtypes(exclude="number"), "category"))
    inputs.columns = [f"c{place}" for place in range(inputs.shape[1])]
    return inputs[: len(train)], inputs[len(train) :]


def lightgbm_default(train, test):
    known, unknown = as_categories(train, test)
    return lightgbm.LGBMClassifier(verbose=-1).fit(known, train["class"]).predict(unknown)


def j48(train, test):
    labels = sorted(set(train["class"]))
    with tempfile.TemporaryDirectory() as folder:
        for name, frame, classes in zip(
            "ab", as_categories(train, test), (train["class"].map(labels.index), "?"), strict=True
        ):
            header, cells = ["@relation r"], frame.copy()
            for column in frame:
                kind = "numeric"
                if frame[column].dtype == "category":
                    kind = "{" + ",".join(map(str, range(len(frame[column].cat.categories) or 1))) + "}"
                    cells[column] = frame[column].cat.codes.astype("Int64").replace(-1, pd.NA)
                header.append(f"@attribute {column} {kind}")
            header += [f"@attribute class {{{','.join(map(str, range(len(labels))))}}}", "@data", ""]
            rows = cells.assign(label=classes).to_csv(header=False, index=False, na_rep="?")
            Path(folder, f"{name}.arff").write_text("\n".join(header) + rows)
        command = ["java", "-cp", WEKA, "weka.classifiers.trees.J48", "-t", "a.arff", "-T", "b.arff", "-p", "0"]
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    lines = [line.split() for line in printed.splitlines()]
    return [labels[int(words[2].partition(":")[0]) - 1] for words in lines if words and words[0].isdigit()]


PRUNED = GridSearchCV(
    DecisionTreeClassifier(random_state=0),
    {"ccp_alpha": np.geomspace(1e-4, 0.05, 7)},
    cv=KFold(5, shuffle=True, random_state=0),
)
COLUMNS = {
    "tree": uci.ours("tree"),
    "pruned scikit-learn": uci.scikit(PRUNED),
    "C4.5": uci.ours("tree", algorithm="c45"),
    "C4.5 rules": uci.ours("tree", algorithm="c45", rule_set=True),
    "J48": j48,
    "forest": uci.ours("forest"),
    "scikit-learn forest": uci.scikit(RandomForestClassifier(random_state=0)),
    "boost": uci.ours("boost"),
    "LightGBM": lightgbm_default,
}


def table(*columns):
    logging.disable(logging.WARNING)
    columns = list(columns or COLUMNS)
    if "J48" in columns and not WEKA.exists():
        print(f"Skipped J48: {WEKA} is missing.")
        columns.remove("J48")
    heading("Accuracy, %", ["data", *columns])
    results = {}
    for name in uci.SEVENTEEN + uci.FURTHER:
        results[name] = [uci.accuracy(uci.load(name), COLUMNS[column]) for column in columns]
        row(name, *(f"{value:.1f}" for value in results[name]))
    for title, names in (("mean of the first 17", uci.SEVENTEEN), ("mean of all", results)):
        row(f"**{title}**", *(f"{statistics.mean(each):.2f}" for each in zip(*map(results.get, names), strict=True)))


if __name__ == "__main__":
    sys.exit(main({"table": table}))
