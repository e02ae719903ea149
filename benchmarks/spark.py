"""duckmine against MLlib on one cluster: python benchmarks/spark.py [itemsets|kmeans|tree|shuffle] [scale]

The cluster is two local executors of one core each, or else SPARK_MASTER. Every contender reads the same cached
DataFrame and writes its result to a Parquet table. `scale` multiplies the number of rows.
"""

import atexit
import math
import os
import shutil
import sys
import tempfile
from functools import cache, partial

from harness import heading, main, race, row
from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.fpm import FPGrowth
from pyspark.sql import SparkSession
from pyspark.sql import functions as f

import duckmine

# The JVM speeds up over its first runs, so even a slow contender is warmed up and timed again.
RUNS, SLOW = 3, math.inf
BASKET_ROWS, MODEL_ROWS = 10_000_000, 2_000_000
FEATURES = [f"x{place}" for place in range(12)]
CLUSTERS, ITERATIONS, DEPTH = 10, 20, 10
KMEANS_OPTIONS = {"features": FEATURES, "scale": "none", "restarts": 1, "max_iterations": ITERATIONS, "tolerance": 0}
SUPPORT = 0.001


@cache
def spark():
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    master = os.environ.get("SPARK_MASTER", "local-cluster[2,1,4096]")
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings = {
        "spark.driver.memory": "2g",
        "spark.executor.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": "8",  # The default of 200 would slow every contender on so few cores.
    }
    if master.startswith("local"):
        settings["spark.sql.warehouse.dir"] = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, settings["spark.sql.warehouse.dir"])
    session = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    atexit.register(session.stop)
    return session


def cached(rows, *columns):
    spark().catalog.clearCache()
    frame = spark().range(0, int(rows), 1, 4).selectExpr(*columns).cache()
    frame.count()
    return frame


def share(*keys):
    """SQL for a number from 0 to 1 that looks random."""
    return f"(pmod(xxhash64({', '.join(map(str, keys))}), 1000000007) / 1000000007)"


def sales(scale):
    """Baskets of 10 rows. Half follow a skewed popularity over 20,000 items; half come from 2,000 themes of 8."""
    theme = f"floor(2000 * pow({share('id div 10', 1)}, 2))"
    item = f"IF(id % 2 = 0, 20000 * pow({share('id')}, 3), pmod(xxhash64({theme}, pmod(xxhash64(id), 8)), 20000))"
    return cached(BASKET_ROWS * float(scale), "id div 10 AS basket", f"CAST({item} AS INT) AS item")


def cases(scale):
    """Overlapping blobs, and a label that takes several of the columns to tell."""
    columns = (f"3 * {share('id % 25', at)} + randn({at}) AS {name}" for at, name in enumerate(FEATURES))
    label = "CAST(sin(x0) + sin(x1) * x2 / 2 + abs(x3 - x4) / 2 + randn(99) / 4 > 1.8 AS INT) AS label"
    return cached(MODEL_ROWS * float(scale), *columns, label)


def store(frame, name):
    frame.write.saveAsTable(f"duckmine_benchmark_{name}", mode="overwrite")


def stored(name):
    return spark().table(f"duckmine_benchmark_{name}")


def fp_growth(frame, support):
    baskets = frame.groupBy("basket").agg(f.collect_set("item").alias("items")).select("items").cache()
    model = FPGrowth(itemsCol="items", minSupport=support).fit(baskets)
    store(model.freqItemsets, "mllib")
    baskets.unpersist()


def sql_by_levels(frame, support):
    """Apriori in Spark's SQL. Each occurrence of an itemset carries the later items of its basket, so that only
    partial counts are shuffled after the first grouping."""
    baskets = frame.groupBy("basket").agg(f.sort_array(f.collect_set("item")).alias("tail")).select("tail").cache()
    least, kept, levels = support * baskets.count(), [baskets], []
    occurrences = baskets.select(f.array().cast("array<int>").alias("items"), "tail")
    while True:
        grown = occurrences.select("items", "tail", f.posexplode("tail")).selectExpr(
            "array_append(items, col) AS items", "slice(tail, pos + 2, size(tail)) AS tail"
        )
        level = grown.groupBy("items").count().where(f.col("count") >= least).cache()
        kept.append(level)
        if not level.count():
            break
        if not levels:  # Rare items are dropped from the tails once.
            common = {each.items[0] for each in level.collect()}
            frequent = f.expr(f"filter(tail, x -> x IN ({', '.join(map(str, common))}))")
            grown = baskets.select(frequent.alias("tail")).select("tail", f.posexplode("tail"))
            grown = grown.selectExpr("array(col) AS items", "slice(tail, pos + 2, size(tail)) AS tail")
        levels.append(level)
        occurrences = grown.where("size(tail) > 0").join(f.broadcast(level), "items", "semi").cache()
        kept.append(occurrences)
    for each in levels:
        level = level.union(each)
    store(level, "sql")
    for each in kept:
        each.unpersist()


def ours(function, frame, **options):
    store(function(frame, basket="basket", item="item", **options), "duckmine")


def itemsets(scale=1, support=SUPPORT):
    heading("Itemsets, seconds", ["support", "itemsets", "duckmine", "FPGrowth", "SQL by levels", "ratio to FPGrowth"])
    frame, support = sales(scale), float(support)
    jobs = {
        "duckmine": partial(ours, duckmine.itemsets, frame, min_support=support),
        "mllib": partial(fp_growth, frame, support),
        "sql": partial(sql_by_levels, frame, support),
    }
    times = race(jobs, RUNS, SLOW)
    counts = (stored(name).withColumnRenamed("freq", "count") for name in jobs)
    [(size, _)] = {tuple(each.agg(f.count("*"), f.sum("count")).first()) for each in counts}  # All must agree.
    row(support, size, *times.values(), times["mllib"] / times["duckmine"])


def vectors(frame):
    return VectorAssembler(inputCols=FEATURES, outputCol="features").transform(frame)


def train(title, quality, frame, learn, theirs, judge):
    """Each stores its model as a table: MLlib's is its centres, or its text."""
    models = {}

    def duckmine_job():
        models["duckmine"] = learn()
        models["duckmine"].save("duckmine_benchmark_model", spark())

    def mllib_job():
        model = models["mllib"] = theirs.fit(vectors(frame))
        parts = map(str, model.clusterCenters()) if isinstance(theirs, KMeans) else [model.toDebugString]
        store(spark().sql("SELECT explode(?) AS part", args=[list(parts)]), "mllib")

    heading(title, ["rows", "duckmine", "MLlib", "ratio", f"duckmine's {quality}", f"MLlib's {quality}"])
    times = race({"duckmine": duckmine_job, "mllib": mllib_job}, RUNS, SLOW)
    scored = models["duckmine"].score(frame), models["mllib"].transform(vectors(frame))
    row(frame.count(), *times.values(), times["mllib"] / times["duckmine"], *map(judge, scored))


def kmeans(scale=1):
    def within(scored):
        squares = sum(f.var_pop(name) for name in FEATURES) * f.count("*")
        return scored.groupBy("prediction").agg(squares.alias("squares")).agg(f.sum("squares")).first()[0]

    frame = cases(scale)
    theirs = KMeans(k=CLUSTERS, maxIter=ITERATIONS, tol=0, seed=0)
    title = f"k-means, {CLUSTERS} clusters and {ITERATIONS} iterations, seconds"
    train(title, "sum of squares", frame, partial(duckmine.kmeans, frame, CLUSTERS, **KMEANS_OPTIONS), theirs, within)


def tree(scale=1):
    def accuracy(scored):
        return scored.selectExpr("avg(CAST(prediction = label AS INT))").first()[0]

    frame = cases(scale)
    grow = partial(duckmine.tree, frame, "label", FEATURES, max_depth=DEPTH, min_leaf=1, prune=False)
    theirs = DecisionTreeClassifier(maxDepth=DEPTH, seed=0)
    train(f"A tree of depth {DEPTH}, seconds", "training accuracy", frame, grow, theirs, accuracy)


def shuffled_bytes():
    """So far, by Spark's own metrics."""
    context = spark().sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    executors = context.statusStore().executorList(True)
    return sum(executors.apply(place).totalShuffleWrite() for place in range(executors.size()))


def report_shuffles(rows, jobs):
    context = spark().sparkContext
    for name, job in jobs.items():
        before = shuffled_bytes()
        context.setJobGroup(name, name)
        job()
        written = shuffled_bytes() - before
        row(name, rows, len(context.statusTracker().getJobIdsForGroup(name)), written / rows)


def shuffle(scale=1):
    heading("Passes and shuffles", ["job", "rows", "Spark jobs", "bytes shuffled a row"])
    frame = sales(scale)
    lists = frame.groupBy("basket").agg(f.collect_list("item").alias("item")).cache()
    lists.count()
    jobs = {
        "itemsets at 0.1%": partial(ours, duckmine.itemsets, frame, min_support=0.001),
        "rules at 0.02%": partial(ours, duckmine.rules, frame, min_support=0.0002),
        "itemsets from lists": lambda: duckmine.itemsets(lists, item="item", min_support=0.001),
        "cooccurrence, min_count 100": partial(ours, duckmine.cooccurrence, frame, min_count=100),
    }
    report_shuffles(frame.count(), jobs)
    frame = cases(scale)
    model = duckmine.kmeans(frame.limit(1000).toArrow(), 3)
    jobs = {
        f"kmeans, {ITERATIONS} iterations": partial(duckmine.kmeans, frame, CLUSTERS, **KMEANS_OPTIONS),
        f"tree of depth {DEPTH}": partial(duckmine.tree, frame, "label", FEATURES, max_depth=DEPTH, prune=False),
        "the same, pruned": partial(duckmine.tree, frame, "label", FEATURES, max_depth=DEPTH),
        "score": lambda: store(model.score(frame), "duckmine"),
    }
    report_shuffles(frame.count(), jobs)


if __name__ == "__main__":
    main({"itemsets": itemsets, "kmeans": kmeans, "tree": tree, "shuffle": shuffle})
