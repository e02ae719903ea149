"""The peers' miners, each from the DuckDB table `sales(basket, item)` to the table `result`.

Each takes the quickest way in and out that we found. Items come back as numbers wherever the peer needs numbers:
mapping them back to the user's items is not charged to it.
"""

import fastapriori
import fim
import mlxtend.frequent_patterns
import numpy as np
import pandas as pd
import pyarrow as pa
import rusket
import scipy.sparse


def store(con, rows):
    con.register("peer_rows", rows)
    con.execute("CREATE OR REPLACE TABLE result AS FROM peer_rows").fetchall()
    con.unregister("peer_rows")


def _numbers(values):
    return (values if pa.types.is_integer(values.type) else values.dictionary_encode().indices).to_numpy()


def _numbered(con):
    columns = con.sql("FROM sales").to_arrow_table().combine_chunks().columns
    return [_numbers(column.chunk(0)) for column in columns]


def _one_hot(con):
    baskets, items = _numbered(con)
    return scipy.sparse.csr_matrix((np.ones(len(items), bool), (baskets - baskets.min(), items)))


def _support(min_count, baskets):
    return (min_count - 0.5) / baskets


def rusket_fpminer(con, min_count, max_length):
    baskets, items = _numbered(con)
    miner = rusket.FPMiner(int(items.max()) + 1).add_chunk(baskets, items)
    total = miner.n_transactions
    return miner.mine(_support(min_count, total), max_len=max_length), total


def rusket_fpgrowth(con, min_count, max_length):
    matrix = _one_hot(con)
    return rusket.fpgrowth(matrix, _support(min_count, matrix.shape[0]), max_len=max_length), matrix.shape[0]


def rusket_itemsets(miner, con, min_count):
    store(con, miner(con, min_count, None)[0])


def rusket_rules(miner, con, min_count, max_length, min_confidence):
    itemsets, total = miner(con, min_count, max_length)
    metrics = ["support", "confidence", "lift", "leverage", "conviction"]
    # It divides supports, not counts, so a rule exactly at the threshold needs a little slack.
    found = rusket.association_rules(itemsets, total, min_threshold=min_confidence - 1e-12, return_metrics=metrics)
    store(con, pa.Table.from_pandas(found))


def rusket_sequences(con, min_count):
    """From `events(customer, item, time)`, the patterns of two items."""
    query = "SELECT list(item ORDER BY time) FROM events GROUP BY customer"
    lists = con.sql(query).to_arrow_table().column(0).combine_chunks()
    flat = (lists.offsets.to_numpy().astype(np.uintp), _numbers(lists.values).astype(np.uint32))
    found = rusket.PrefixSpan(flat, min_count, 2).mine()
    store(con, pa.Table.from_pandas(found[found["sequence"].map(len) == 2], preserve_index=False))


def _lists(con):
    return con.sql("SELECT list(item) FROM sales GROUP BY basket").to_arrow_table().column(0).to_pylist()


def _store_tuples(con, rows, names):
    store(con, pa.table({name: [row[place] for row in rows] for place, name in enumerate(names)}))


def pyfim_itemsets(miner, con, min_count, target="s"):
    _store_tuples(con, getattr(fim, miner)(_lists(con), target, supp=-min_count, report="a"), ["items", "count"])


def pyfim_rules(miner, con, min_count, max_length, min_confidence):
    found = getattr(fim, miner)(
        _lists(con), "r", -min_count, 100 * min_confidence, zmin=2, zmax=max_length, report="ascl", mode="o"
    )
    _store_tuples(con, found, ["consequent", "antecedent", "count", "support", "confidence", "lift"])


def mlxtend_itemsets(con, min_count):
    matrix = _one_hot(con)
    frame = pd.DataFrame.sparse.from_spmatrix(matrix.astype(np.uint8)).astype(pd.SparseDtype(bool, False))
    found = mlxtend.frequent_patterns.fpgrowth(frame, _support(min_count, len(frame)))
    store(con, pa.table({"items": [list(items) for items in found["itemsets"]], "support": found["support"]}))


def fastapriori_pairs(con):
    store(
        con,
        fastapriori.find_associations(
            con.sql("FROM sales").df(), "basket", "item", min_conviction=None, sorted_by=None
        ),
    )
