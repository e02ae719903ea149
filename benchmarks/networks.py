"""Networks and forecasts against their targets: python benchmarks/networks.py [PART [SIZE]].

Speed, where SIZE is the rows or series: training, scoring, many_series.
Quality: accuracy [DATA SETS], peer_accuracy [DATA SETS], forecasts [METHOD], sales [METHOD].
"""

import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd
import series
import uci
from harness import heading, main, race, row
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import duckmine

warnings.simplefilter("ignore", ConvergenceWarning)

COLUMNS = [f"x{number}" for number in range(16)]
HIDDEN, BATCH, EPOCHS, RATE = [64, 32], 200, 10, 0.001
OURS = (
    f"FROM duckmine.mlp('train', 'y', hidden := {HIDDEN}, batch_size := {BATCH}, epochs := {EPOCHS}, "
    f"learning_rate := {RATE}, early_stopping := false)"
)


def make_table(con, name, rows, seed):
    chance = np.random.default_rng(seed)
    x = chance.normal(size=(rows, len(COLUMNS)))
    score = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + np.abs(x[:, 3]) - 0.8 + 0.3 * x[:, 4:10].sum(axis=1)
    con.from_df(pd.DataFrame(x, columns=COLUMNS).assign(y=score + 0.3 * chance.normal(size=rows) > 0)).to_table(name)


def fetch(con, table):
    """In single precision, in which the peers are fastest."""
    columns = con.table(table).fetchnumpy()
    return np.stack([columns[name] for name in COLUMNS], axis=1, dtype=np.float32), columns["y"]


def scikit_network(x, y):
    network = MLPClassifier(HIDDEN, batch_size=BATCH, max_iter=EPOCHS, learning_rate_init=RATE, random_state=0)
    return make_pipeline(StandardScaler(), network).fit(x, y).predict


def torch_network(x, y):
    import torch
    from torch import nn

    torch.manual_seed(0)
    scale = StandardScaler().fit(x).transform
    inputs, truth = torch.from_numpy(scale(x)), torch.from_numpy(y.astype(np.float32))[:, None]
    first, second = HIDDEN
    network = nn.Sequential(
        nn.Linear(len(COLUMNS), first), nn.ReLU(), nn.Linear(first, second), nn.ReLU(), nn.Linear(second, 1)
    )
    optimizer = torch.optim.Adam(network.parameters(), RATE, fused=True)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(inputs)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(network(inputs[batch]), truth[batch]).backward()
            optimizer.step()
    return lambda rows: network(torch.from_numpy(scale(rows))).detach().numpy()[:, 0] > 0


def training(rows=200_000):
    con, fitted = duckmine.connect(), {}
    make_table(con, "train", int(rows), 0)
    make_table(con, "test", 20_000, 1)
    peers = {"scikit-learn": scikit_network}
    if find_spec("torch"):
        peers["PyTorch"] = torch_network
    else:
        print("Skipped PyTorch: it is not installed.")
    jobs = {"duckmine": lambda: con.execute(f"CREATE OR REPLACE TABLE m AS {OURS}").fetchall()}
    for name, train in peers.items():
        jobs[name] = lambda name=name, train=train: fitted.update({name: train(*fetch(con, "train"))})
    times, (x, y) = race(jobs, runs=3), fetch(con, "test")
    answers = {"duckmine": duckmine.predict("m", "test", con=con)} | {name: fitted[name](x) for name in peers}
    heading(f"Training on {int(rows):,} rows (targets: 3x scikit-learn, 2x PyTorch)", ["", "s", "ratio", "% right"])
    for name, taken in times.items():
        row(name, taken, taken / times["duckmine"], 100 * float(np.mean(answers[name] == y)))


def scoring(rows=2_000_000):
    con = duckmine.connect()
    make_table(con, "train", min(20_000, int(rows)), 0)
    make_table(con, "test", int(rows), 1)
    con.execute(f"CREATE TABLE m AS {OURS}").fetchall()
    predict = scikit_network(*fetch(con, "train"))

    def ours():
        con.execute("CREATE OR REPLACE TABLE ours AS SELECT y, duckmine.predict('m', t) AS p FROM test t").fetchall()

    def theirs():
        x, y = fetch(con, "test")
        con.register("answers", pd.DataFrame({"y": y, "p": predict(x)}))
        con.execute("CREATE OR REPLACE TABLE theirs AS FROM answers").fetchall()

    times = race({"duckmine": ours, "fetch, scikit-learn, write": theirs}, runs=3)
    heading(f"Scoring {int(rows):,} rows (target: 2x)", ["", "s", "ratio", "% right"])
    for (name, taken), table in zip(times.items(), ("ours", "theirs"), strict=True):
        [(right,)] = con.sql(f"SELECT 100 * avg((y = p)::INT) FROM {table}").fetchall()
        row(name, taken, taken / times["duckmine"], right)


def many_series(count=1000):
    con, chance, weeks = duckmine.connect(), np.random.default_rng(0), np.arange(156)
    shape = (int(count), 1)
    waves = np.sin(2 * np.pi * (weeks / 52 + chance.random(shape))) + chance.normal(0, 0.01, shape) * weeks
    values = chance.lognormal(3, 1, shape) * (6 + waves + chance.normal(0, 0.4, waves.shape))
    times = np.tile(pd.date_range("2021-01-04", periods=len(weeks), freq="7D"), len(values))
    frame = pd.DataFrame({"product": np.arange(len(values)).repeat(len(weeks)), "week": times, "sold": values.ravel()})
    con.from_df(frame).to_table("history")
    query = "CREATE OR REPLACE TABLE future AS FROM duckmine.forecast('history', 'week', 'sold', 13, 'product')"
    heading(f"{len(values):,} series of 156 weeks, 13 ahead (target: 1,000 in 10 s)", ["", "s"])
    row("duckmine", race({"duckmine": lambda: con.execute(query).fetchall()}, runs=3)["duckmine"])


def compare_on_uci(name, classify, sets):
    heading("Percent right in 10 folds, default settings", ["data", name])
    results = {}
    for data in sets or uci.SEVENTEEN + uci.FURTHER:
        results[data] = uci.accuracy(uci.load(data), classify)
        row(data, results[data])
    for title, group in (("the 17", uci.SEVENTEEN), ("the others", uci.FURTHER)):
        if set(group) <= set(results):
            row(f"mean of {title}", f"{np.mean([results[data] for data in group]):.2f}")


def accuracy(*sets):
    compare_on_uci("duckmine", uci.ours("mlp"), sets)


def peer_accuracy(*sets):
    compare_on_uci("scikit-learn", uci.scikit(MLPClassifier(random_state=0)), sets)


def hold_out(frame, horizon, season, method, cuts):
    """Over the last `cuts` horizons: the absolute error as a share of seasonal naive's, and the percent covered."""
    times, scored = np.sort(frame["time"].unique()), []
    for end in len(times) - horizon * np.arange(1, cuts + 1):
        past = frame[frame["time"] < times[end]]
        found = duckmine.forecast(past, "time", "value", horizon, "series", method).df()
        last_season = past.pivot(index="time", columns="series", values="value").ffill().iloc[-season:]
        naive = last_season.iloc[np.arange(horizon) % season].set_axis(pd.Index(times[end:][:horizon], name="time"))
        scored.append(found.merge(frame.dropna()).merge(naive.stack().rename("naive").reset_index()))
    rows = pd.concat(scored)
    share = (rows["value"] - rows["forecast"]).abs().sum() / (rows["value"] - rows["naive"]).abs().sum()
    return float(share), 100 * float(rows["value"].between(rows["lower"], rows["upper"]).mean())


QUALITY_COLUMNS = ["data", "error / seasonal naive's", "% inside the 90% interval"]


def forecasts(method="auto"):
    heading(f"Series from statsmodels, method {method}, the last 5 horizons", QUALITY_COLUMNS)
    results = []
    for name, frame, horizon, season in series.from_statsmodels():
        results.append(hold_out(frame, horizon, season, method, 5))
        row(name, *results[-1])
    row("mean", *np.mean(results, axis=0).tolist())


def sales(method="auto"):
    """With one year of weeks there is no season to repeat, so seasonal naive repeats the last week."""
    heading(f"Online retail, method {method}, the last 4 horizons", QUALITY_COLUMNS)
    row("1,000 products, 4 weeks ahead", *hold_out(series.retail("week"), 4, 1, method, 4))
    row("100 products, 14 days ahead", *hold_out(series.retail("day", 100), 14, 7, method, 4))


if __name__ == "__main__":
    parts = (training, scoring, many_series, accuracy, peer_accuracy, forecasts, sales)
    main({part.__name__: part for part in parts})
