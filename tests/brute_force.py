"""Basket mining by enumeration: the truth that the engines are compared with."""

import random
from collections import Counter
from itertools import combinations

import pyarrow as pa


def random_baskets(seed):
    """Sparse or dense, with empty baskets, and with more baskets than fit in one word."""
    chance = random.Random(seed)
    items, count = chance.choice([(6, 20), (9, 150), (60, 400)])
    largest = min(items, chance.choice([4, 8]))
    weights = [1 / (item + 1) for item in range(items)]
    return [chance.choices(range(items), weights, k=chance.randint(0, largest)) for _ in range(count)]


def long_table(baskets):
    rows = [(number, item) for number, basket in enumerate(baskets) for item in basket or [None]]
    random.Random(0).shuffle(rows)
    return pa.table({"basket": [row[0] for row in rows], "item": [row[1] for row in rows]})


def subsets(items, longest=None):
    items = sorted(set(items))
    return (subset for length in range(1, (longest or len(items)) + 1) for subset in combinations(items, length))


def itemsets(baskets, min_count=1, min_support=0, max_length=None):
    counts = Counter(subset for basket in baskets for subset in subsets(basket, max_length))
    return {items: n for items, n in counts.items() if n >= min_count and n / len(baskets) >= min_support}


def rules(baskets, min_confidence=0.5, min_lift=0, max_consequent=1, max_length=4, **thresholds):
    """{(antecedent, consequent): (count, support, confidence, lift, leverage, conviction)}"""
    counts, total, found = itemsets(baskets, max_length=max_length, **thresholds), len(baskets), {}
    for items, count in counts.items():
        for consequent in subsets(items, max_consequent):
            antecedent = tuple(item for item in items if item not in consequent)
            if not antecedent:
                continue
            confidence, base_rate = count / counts[antecedent], counts[consequent] / total
            lift = count * total / (counts[antecedent] * counts[consequent])
            if confidence >= min_confidence and lift >= min_lift:
                leverage = count / total - counts[antecedent] / total * base_rate
                conviction = (1 - base_rate) / (1 - confidence) if confidence < 1 else float("inf")
                found[antecedent, consequent] = (count, count / total, confidence, lift, leverage, conviction)
    return found


def counted(relation):
    """An `itemsets` result in the form of `itemsets` above."""
    rows = relation.select("items, count").fetchall()
    found = {tuple(items): count for items, count in rows}
    assert len(found) == len(rows)
    return found
