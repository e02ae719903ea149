"""`generalized_rules` against its definition and the paper's examples."""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

import duckmine

PAPER = [[1, 3, 5], [2, 3, 5], [1, 3, 5], [1, 4, 6], [2, 3, 6], [2, 3, 6], [1, 4, 7], [2, 4, 7]]


def mine(con, baskets, **options):
    found = duckmine.generalized_rules(pa.table({"items": baskets}), item="items", con=con, **options).fetchall()
    rules = {(tuple(premise), tuple(any_of)): (count, exceptions) for premise, any_of, _, count, exceptions in found}
    assert len(rules) == len(found)
    return rules


def by_definition(baskets, min_count, max_disjunction, max_exceptions, max_length):
    baskets = list(map(set, baskets))
    items, rules = sorted(set().union(*baskets)), {}

    def holding(premise):
        return [basket for basket in baskets if basket.issuperset(premise)]

    for premise in (each for length in range(max_length + 1) for each in combinations(items, length)):
        held = holding(premise)
        if len(held) < min_count or any(len(holding(set(premise) - {item})) == len(held) for item in premise):
            continue
        exact = []
        for length in range(1, max_disjunction + 1):
            for any_of in combinations([item for item in items if item not in premise], length):
                missed = sum(basket.isdisjoint(any_of) for basket in held)
                if missed <= min(max_exceptions, len(held) - 1) and not any(each <= set(any_of) for each in exact):
                    exact.append(set(any_of))
                    rules[premise, any_of] = len(held), missed
    return rules


@pytest.mark.parametrize("seed", range(0, 14, 2))
def test_it_equals_brute_force(con, seed):
    chance = np.random.default_rng(seed)
    shares = chance.choice([0.1, 0.4, 0.7, 0.95, 1], 8, p=[0.15, 0.3, 0.3, 0.2, 0.05])
    names = [f"it's {n}" for n in range(8)] if seed % 4 else [-5, 0, 3, 9, 70, 71, 10**6, 10**12]
    baskets = [[names[n] for n in np.flatnonzero(chance.random(8) < shares)] for _ in range([12, 40, 150][seed % 3])]
    width, slack = [(1, 0), (2, 0), (3, 0), (4, 0), (1, 1), (1, 3), (3, 0)][seed % 7]
    limits = {"min_count": 1 + seed % 4, "max_disjunction": width, "max_exceptions": slack, "max_length": 8 - seed // 2}
    expected = by_definition(baskets, **limits)
    assert expected and mine(con, baskets, **limits) == expected
    assert mine(con, baskets, **limits, prune_redundant=True).keys() == {
        (premise, any_of)
        for premise, any_of in expected
        if not any((fewer, any_of) in expected for n in range(len(premise)) for fewer in combinations(premise, n))
    }


def test_the_papers_examples(con):
    exact = mine(con, PAPER, min_count=2)
    assert exact[(1, 3), (5,)] == (2, 0) and exact[(2, 3), (5, 6)] == (3, 0)
    assert {((7,), (4,)), ((2,), (3, 7))} <= exact.keys()
    assert not {((1, 7), (4,)), ((7,), (2, 4)), ((2,), (3,))} & exact.keys()
    # {1, 7} is in one basket and is free, so at that count only the stricter notion of redundancy drops its rule.
    assert ((1, 7), (4,)) in mine(con, PAPER, min_count=1)
    assert ((1, 7), (4,)) not in mine(con, PAPER, min_count=1, prune_redundant=True)
    assert mine(con, PAPER, min_count=1, max_exceptions=1)[(2,), (3,)] == (4, 1)
    texts = duckmine.generalized_rules(pa.table({"i": PAPER}), item="i", con=con)["rule"].fetchall()
    assert {("2, 3 => 5 or 6",), (" => 1 or 2",)} <= set(texts)


def test_more_conclusions_than_the_first_buffer_holds(con):
    baskets = [list(range(80)), list(range(80, 160))]
    assert len(mine(con, baskets, min_count=2)) == 80 * 80
    with pytest.raises(duckmine.Error, match=r"more than 6,399 rules \(max_results\)"):
        mine(con, baskets, min_count=2, max_results=6399)


def test_repeats_nulls_and_nothing(con):
    assert mine(con, [[1, 1, 2, None], [2], None], min_count=1) == {((1,), (2,)): (1, 0)}
    assert mine(con, PAPER, min_count=9) == {}
    for rows in ("SELECT 1 AS b, 'x' AS i LIMIT 0", "SELECT 1 AS b, NULL::TEXT AS i"):
        assert duckmine.generalized_rules(rows, "b", "i", con=con).fetchall() == []


def test_disjunctions_with_exceptions_are_refused(con):
    with pytest.raises(duckmine.Error, match="max_exceptions is 1 and max_disjunction is 2"):
        mine(con, PAPER, max_disjunction=2, max_exceptions=1)
