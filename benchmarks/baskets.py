"""Basket mining against its peers: python benchmarks/baskets.py [itemsets|rules|pairs|sql|memory|recommend|start]"""

import statistics
import sys
from functools import partial

import basket_peers as peers
from harness import data_folder, extra_peak_megabytes, heading, in_new_process, main, race, row

import duckmine

THRESHOLDS = {
    "groceries": (50, 5),
    "retail": (88, 18),
    "T10I4D100K": (500, 50),
    "online_retail": (259, 130),
    "mushroom": (1625, 813),
    "chess": (2237, 1918),
    "connect": (62153, 59451),
    "generated": (10_000, 1000),
}
SPARSE = ("groceries", "retail", "T10I4D100K", "online_retail")

# 2 million baskets of 10 rows. Half of the rows follow a skewed popularity over 20,000 items; the others come
# from one of 2,000 themes of 8 items.
GENERATED = """
    SELECT CAST(i // 10 AS INTEGER) AS basket, CAST(CASE
        WHEN i % 2 = 0 THEN 20000 * pow(hash(i) / pow(2, 64), 3)
        ELSE hash(floor(2000 * pow(hash(i // 10, 1) / pow(2, 64), 2)), hash(i) % 8) % 20000
    END AS INTEGER) AS item FROM range(20000000) t(i)
"""


def load(name):
    con = duckmine.connect()
    if name == "generated":
        con.execute(f"CREATE TABLE sales AS {GENERATED}")
    else:
        columns = "InvoiceNo AS basket, StockCode AS item" if name == "online_retail" else "basket, item"
        con.execute(f"CREATE TABLE sales AS SELECT {columns} FROM '{data_folder('baskets') / name}.parquet'")
    duckmine.itemsets("SELECT [1] AS item", item="item", engine="native", con=con)
    return con


def ours(con, function, **options):
    arguments = "".join(f", {name} := {value!r}" for name, value in options.items())
    con.execute(f"CREATE OR REPLACE TABLE result AS FROM duckmine.{function}('sales', 'basket', 'item'{arguments})")
    con.fetchall()


def race_counting(con, jobs, runs=5):
    """Median seconds of each job, and the number of rows that it stored."""
    sizes = {}

    def counted(name):
        jobs[name]()
        sizes[name] = len(con.table("result"))

    return race({name: partial(counted, name) for name in jobs}, runs), sizes


def agreeing(sizes, name, other):
    # pyfim leaves out an item that is in every basket, as a lone itemset.
    assert sizes[name] - sizes[other] in (0, int(other.startswith("pyfim"))), sizes


def cases(names):
    for name in names or THRESHOLDS:
        con = load(name)
        for min_count in THRESHOLDS[name]:
            yield name, con, min_count


def summary(ratios, aim=None):
    mean, verdict = statistics.geometric_mean(ratios), ""
    if aim:
        met = mean >= aim and min(ratios) >= 1
        verdict = f" The aim, {aim}x on average and never slower, is {'met' if met else '**not met**'}."
    print(f"\nGeometric mean {mean:.1f}x, least {min(ratios):.1f}x.{verdict}")


def itemset_peers(con, min_count):
    return {
        "rusket FPMiner": partial(peers.rusket_itemsets, peers.rusket_fpminer, con, min_count),
        "rusket fpgrowth": partial(peers.rusket_itemsets, peers.rusket_fpgrowth, con, min_count),
        "pyfim fpgrowth": partial(peers.pyfim_itemsets, "fpgrowth", con, min_count),
        "pyfim eclat": partial(peers.pyfim_itemsets, "eclat", con, min_count),
    }


def race_itemsets(con, rivals, labels, runs=5, **options):
    """Prints a row, and gives the best rival's time over ours."""
    times, sizes = race_counting(con, {"duckmine": partial(ours, con, "itemsets", **options)} | rivals, runs)
    for rival in rivals:
        agreeing(sizes, "duckmine", rival)
    ratio = min(times[rival] for rival in rivals) / times["duckmine"]
    row(*labels, sizes["duckmine"], *times.values(), f"{ratio:.1f}")
    return ratio


def itemsets(*names):
    heading("Itemsets", ["data", "min_count", "itemsets", "duckmine", *itemset_peers(None, 0), "ratio"])
    ratios = []
    for name, con, min_count in cases(names):
        ratios.append(race_itemsets(con, itemset_peers(con, min_count), (name, min_count), min_count=min_count))
    summary(ratios, aim=2)


def rules(*names):
    """pyfim makes only one-item consequents and rusket only all of them, so we run both jobs."""
    columns = ["rules", "duckmine", "pyfim", "rules, any consequent", "duckmine", "rusket", "lower ratio"]
    heading("Rules", ["data", "min_count", *columns])
    ratios = []
    for name, con, min_count in cases(names):
        limits = (con, min_count, 4, 0.5)
        times, sizes = race_counting(
            con,
            {
                "duckmine one": partial(ours, con, "rules", min_count=min_count),
                "pyfim fpgrowth": partial(peers.pyfim_rules, "fpgrowth", *limits),
                "pyfim eclat": partial(peers.pyfim_rules, "eclat", *limits),
                "duckmine any": partial(ours, con, "rules", min_count=min_count, max_consequent=3),
                "FPMiner": partial(peers.rusket_rules, peers.rusket_fpminer, *limits),
                "fpgrowth": partial(peers.rusket_rules, peers.rusket_fpgrowth, *limits),
            },
        )
        agreeing(sizes, "duckmine one", "pyfim fpgrowth")
        agreeing(sizes, "duckmine any", "FPMiner")
        pyfim = min(times["pyfim fpgrowth"], times["pyfim eclat"])
        rusket = min(times["FPMiner"], times["fpgrowth"])
        ratios.append(min(pyfim / times["duckmine one"], rusket / times["duckmine any"]))
        one = sizes["duckmine one"], times["duckmine one"], pyfim
        row(name, min_count, *one, sizes["duckmine any"], times["duckmine any"], rusket, f"{ratios[-1]:.1f}")
    summary(ratios, aim=2)


def pairs(*names):
    heading("Co-occurrence", ["data", "pairs", "duckmine", "fastapriori", "ratio"])
    ratios = []
    for name in names or THRESHOLDS:
        con = load(name)
        jobs = {"duckmine": partial(ours, con, "cooccurrence"), "peer": partial(peers.fastapriori_pairs, con)}
        times, sizes = race_counting(con, jobs)
        assert sizes["peer"] == 2 * sizes["duckmine"], sizes  # It lists each pair both ways.
        ratios.append(times["peer"] / times["duckmine"])
        row(name, sizes["duckmine"], *times.values(), f"{ratios[-1]:.1f}")
    summary(ratios)


def sql(*names):
    heading("The SQL engine", ["data", "min_count", "itemsets", "duckmine", "mlxtend", "ratio"])
    for name, con, min_count in cases(names or [name for name in THRESHOLDS if name != "generated"]):
        jobs = {"duckmine": partial(ours, con, "itemsets", min_count=min_count, engine="sql")}
        if name in SPARSE:
            jobs["mlxtend"] = partial(peers.mlxtend_itemsets, con, min_count)
        times, sizes = race_counting(con, jobs)
        assert len(set(sizes.values())) == 1, sizes
        versus = [times["mlxtend"], f"{times['mlxtend'] / times['duckmine']:.1f}"] if name in SPARSE else ["", ""]
        row(name, min_count, sizes["duckmine"], times["duckmine"], *versus)


def memory():
    heading("Peak memory on the generated table", ["miner", "MB above the loaded table"])
    for miner in ["duckmine", *itemset_peers(None, 0)]:
        row(miner, float(in_new_process(__file__, "_peak", miner)))


def _peak(miner):
    con, min_count = load("generated"), THRESHOLDS["generated"][1]
    jobs = {"duckmine": partial(ours, con, "itemsets", min_count=min_count)} | itemset_peers(con, min_count)
    print(extra_peak_megabytes(jobs[miner]))


def recommend():
    heading("Recommending five items from 10,000 rules", ["data", "carts", "seconds", "carts a second"])
    for name, min_count in (("retail", 30), ("groceries", 5), ("online_retail", 130)):
        con = load(name)
        ours(con, "rules", min_count=min_count, min_confidence=0.2)
        con.execute("CREATE TABLE offers AS FROM result ORDER BY count DESC, rule LIMIT 10000")
        con.execute("CREATE TABLE once AS SELECT basket, list(item) AS items FROM sales GROUP BY basket")
        con.execute("CREATE TABLE carts AS SELECT once.* FROM range(200), once ORDER BY range LIMIT 1000000")
        assert len(con.table("offers")) == 10_000
        query = "CREATE OR REPLACE TABLE result AS SELECT basket, duckmine.recommend('offers', items) FROM carts"
        time = race({"duckmine": lambda con=con, query=query: con.execute(query).fetchall()})["duckmine"]
        row(name, len(con.table("carts")), time, len(con.table("carts")) / time)


def start():
    heading("Import and connect, in a new process", ["duckdb", "duckmine", "difference", "of which NumPy"])
    timed = "from time import perf_counter as now; t = now(); import {} as m; m.connect(); print(now() - t)"
    imports = ("duckdb", "duckmine", "numpy, duckdb")
    runs = [[float(in_new_process("-c", timed.format(each))) for each in imports] for _ in range(15)]
    plain, with_ours, with_numpy = (statistics.median(times) for times in zip(*runs, strict=True))
    row(plain, with_ours, with_ours - plain, with_numpy - plain)


if __name__ == "__main__":
    sys.exit(main({f.__name__: f for f in (itemsets, rules, pairs, sql, memory, _peak, recommend, start)}))
