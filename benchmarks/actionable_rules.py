"""python benchmarks/actionable_rules.py [closed|sequences|constraints|groups|plain|hits] [ARGUMENT...]

The arguments of a part are data sets, except that `plain` takes the folder of another checkout to compare with.
"""

import statistics
import sys
from functools import partial
from pathlib import Path

import basket_peers as peers
import numpy as np
import scipy.sparse
from baskets import THRESHOLDS, agreeing, load, ours, race_counting, race_itemsets, summary
from harness import data_folder, heading, in_new_process, main, race, row

import duckmine
from duckmine.baskets.encoding import through_dictionary
from duckmine.baskets.recommending import trials
from duckmine.database.text import with_clauses


def closed(*names):
    miners = ("fpgrowth", "eclat")
    heading("Closed and maximal", ["data", "kind", "itemsets", "duckmine", *(f"pyfim {m}" for m in miners), "ratio"])
    ratios = []
    for name in names or ("retail", "T10I4D100K", "mushroom", "chess"):
        con, min_count = load(name), THRESHOLDS[name][1]
        for kind in ("closed", "maximal"):
            rivals = {f"pyfim {m}": partial(peers.pyfim_itemsets, m, con, min_count, kind[0]) for m in miners}
            ratios.append(race_itemsets(con, rivals, (name, kind), runs=2, min_count=min_count, kind=kind))
    summary(ratios)


def sequences(*names):
    """PrefixSpan knows no simultaneous items, so each row has a time of its own. A customer is five baskets."""
    heading("Sequences of two items", ["data", "min_count", "patterns", "duckmine", "rusket PrefixSpan", "ratio"])
    for name in names or ("retail", "T10I4D100K"):
        con, min_count = load(name), THRESHOLDS[name][0] // 5
        con.execute("""CREATE TABLE events AS SELECT basket // 5 AS customer, item,
            row_number() OVER (ORDER BY basket, hash(basket, item)) AS time FROM sales""")
        query = f"""CREATE OR REPLACE TABLE result AS FROM duckmine.sequence_rules(
            'events', 'customer', 'item', 'time', min_count := {min_count}, min_confidence := 0)"""
        jobs = {
            "duckmine": lambda con=con, query=query: con.execute(query).fetchall(),
            "rusket": partial(peers.rusket_sequences, con, min_count),
        }
        times, sizes = race_counting(con, jobs, runs=2)
        agreeing(sizes, "duckmine", "rusket")
        row(name, min_count, sizes["duckmine"], *times.values(), f"{times['rusket'] / times['duckmine']:.1f}")


def constraints(*names):
    lists = ("consequent_in", "antecedent_in", "ignore_items")
    heading("Constraints", ["data", "three items", "everything", *lists, "worst, as a share of everything"])
    for name in names or ("retail", "T10I4D100K", "mushroom"):
        con, min_count = load(name), THRESHOLDS[name][1]
        frequent = f"SELECT item FROM sales GROUP BY item HAVING count(*) >= {min_count} ORDER BY count(*), item"
        items = [item for (item,) in con.sql(frequent).fetchall()]
        everything = partial(ours, con, "rules", min_count=min_count)
        for label, chosen in (("commonest", items[-3:]), ("middling", items[len(items) // 2 :][:3])):
            times = race({"everything": everything} | {n: partial(everything, **{n: chosen}) for n in lists}, runs=2)
            row(name, label, *times.values(), f"{max(times[n] for n in lists) / times['everything']:.2f}")


def groups(*names):
    """Both runs have the same support; a store's rules also need the default count of 5."""
    heading("1,000 stores", ["data", "min_support", "rules", "one run", "rules", "group_by", "ratio"])
    for name in names or ("retail", "T10I4D100K"):
        con = load(name)
        con.execute(
            "CREATE OR REPLACE TABLE sales AS SELECT *, CAST(hash(basket) % 1000 AS INTEGER) AS store FROM sales"
        )
        for support in (0.01, 0.001):
            whole = partial(ours, con, "rules", min_support=support)
            times, sizes = race_counting(con, {"whole": whole, "apart": partial(whole, group_by="store")}, runs=2)
            cells = (each[job] for job in times for each in (sizes, times))
            row(name, support, *cells, f"{times['apart'] / times['whole']:.1f}")


# Puts a checkout, and its templates, in the place of the installed package.
_TIME_CHECKOUT = """
import importlib.util, sys
benchmarks, folder, name = sys.argv[1:]
sys.path[:0] = [folder, benchmarks]
templates = importlib.util.spec_from_file_location("duckmine.sql", folder + "/sql/__init__.py")
sys.modules["duckmine.sql"] = importlib.util.module_from_spec(templates)
from baskets import THRESHOLDS, duckmine, load, ours, race
assert duckmine.__file__.startswith(folder)
con = load(name)
print(race({"duckmine": lambda: ours(con, "rules", min_count=THRESHOLDS[name][1])}, 9)["duckmine"])
"""


def plain(*checkouts):
    here = Path(__file__).resolve().parent
    folders = [str(Path(folder).resolve()) for folder in (here.parent, *checkouts)]
    heading("Rules with no option", ["data", "this checkout", *checkouts])
    for name in ("groceries", "retail"):
        outputs = (in_new_process("-c", _TIME_CHECKOUT, str(here), folder, name) for folder in folders)
        row(name, *(float(output.split()[-1]) for output in outputs))  # DuckDB's progress bar may come first.


def cosine_hit_rate(con, seed, n=5):
    """Each item scores the sum of its cosines with the cart's items, on the carts that `hit_rate` tries."""
    baskets, items = (
        con.sql("""SELECT dense_rank() OVER (ORDER BY basket) - 1, dense_rank() OVER (ORDER BY item) - 1
        FROM (SELECT DISTINCT basket, item FROM earlier)""")
        .fetchnumpy()
        .values()
    )
    number = {item: at for at, (item,) in enumerate(con.sql("SELECT DISTINCT item FROM earlier ORDER BY 1").fetchall())}
    held = scipy.sparse.csr_matrix((np.ones(len(items), np.float32), (baskets, items)))
    together = (held.T @ held).toarray()
    cosines = together / np.sqrt(np.outer(together.diagonal(), together.diagonal()))
    hiding = trials(through_dictionary("SELECT basket, item FROM later", "VARCHAR"), seed)
    found = []
    for hidden, cart in con.sql(with_clauses(hiding, select="SELECT hidden, cart FROM __dm_trials")).fetchall():
        known = [number[item] for item in cart if item in number]
        scores = cosines[known].sum(axis=0)
        scores[known] = -1
        found.append(number.get(hidden) in np.argpartition(-scores, n)[:n].tolist())
    return statistics.mean(found)


def hits():
    heading("Top-five hit rate on online_retail, from October 2011", ["seed", "recommender", "best sellers", "cosine"])
    con = duckmine.connect()
    invoices = (
        f"SELECT InvoiceNo AS basket, StockCode AS item, Quantity FROM '{data_folder('baskets')}/online_retail.parquet'"
    )
    for table, comparison in (("earlier", "<"), ("later", ">=")):
        con.execute(f"CREATE TABLE {table} AS {invoices} WHERE InvoiceDate {comparison} '2011-10-01' AND Quantity > 0")
    offers = duckmine.recommender("earlier", "basket", "item", con=con)
    for seed in range(3):
        rates = duckmine.hit_rate(offers, "later", "basket", "item", seed=seed, con=con).fetchall()
        row(seed, *(rate[1] for rate in rates), float(cosine_hit_rate(con, seed)))


if __name__ == "__main__":
    sys.exit(main({f.__name__: f for f in (closed, sequences, constraints, groups, plain, hits)}))
