"""Which rows each rule holds for, 64 rows at a time. Every model made of rules matches them here."""

from collections.abc import Sequence

import numpy as np

from duckmine.compute.arrays import Array, starts
from duckmine.compute.bitsets import conjoin, to_bits
from duckmine.compute.intrinsics import trailing_zeros
from duckmine.compute.jit import lean_kernel
from duckmine.models.conditions import Condition


class Matcher:
    def __init__(self, rules: Sequence[Sequence[Condition]], features: int) -> None:
        distinct = sorted(dict.fromkeys(c for rule in rules for c in rule), key=lambda c: c.feature)
        if any(not 0 <= condition.feature < features for condition in distinct):
            raise ValueError("a rule tests a feature that the model lacks")
        place = {condition: number for number, condition in enumerate(distinct)}
        self._rules = np.full((len(rules), max(map(len, rules), default=0)), -1, np.int32)
        for row, rule in zip(self._rules, rules, strict=True):
            row[: len(rule)] = [place[condition] for condition in rule]
        intervals = [condition.intervals() for condition in distinct]
        self._tests = np.array([(c.feature, c.or_unknown) for c in distinct], np.int64).reshape(-1, 2)
        self._firsts = starts(list(map(len, intervals)))
        self._bounds = np.array([bounds for some in intervals for bounds in some], np.float64).reshape(-1, 2)

    def holders(self, matrix: Array) -> Array:
        """For each rule, its rows as bits."""
        everyone = to_bits(np.ones(len(matrix), bool))
        tested = np.empty((len(self._tests), len(everyone)), np.uint64)
        _test(np.ascontiguousarray(matrix, np.float64), self._tests, self._firsts, self._bounds, np.zeros(64), tested)
        holders = np.empty((len(self._rules), len(everyone)), np.uint64)
        _conjoin_each(tested, self._rules, everyone, holders)
        return holders

    def first(self, matrix: Array) -> Array:
        """For each row, the first rule that holds. The last must hold for all."""
        first = np.zeros(len(matrix), np.int64)
        _first(self.holders(matrix), first)
        return first


def tally(holders: Array, rows: int, width: int, rules: Array, columns: Array, amounts: Array) -> Array:
    """A matrix in which each of `amounts` is added to its column, in the rows of its rule."""
    sums = np.zeros((rows, width))
    _tally(holders, rules, columns, amounts, sums)
    return sums


@lean_kernel
def _test(matrix: Array, tests: Array, firsts: Array, bounds: Array, values: Array, tested: Array) -> None:
    for word in range(tested.shape[1]):
        count, feature, unknown = min(64, len(matrix) - 64 * word), -1, np.uint64(0)
        rows = range(np.uint64(count))
        for test in range(len(tests)):
            if tests[test, 0] != feature:
                feature, unknown = tests[test, 0], np.uint64(0)
                for place in range(count):
                    values[place] = matrix[64 * word + place, feature]
                for row in rows:
                    unknown |= np.uint64(values[row] != values[row]) << row
            holds = unknown if tests[test, 1] else np.uint64(0)
            for interval in range(firsts[test], firsts[test + 1]):
                above, up_to = bounds[interval, 0], bounds[interval, 1]
                for row in rows:
                    holds |= np.uint64((above < values[row]) & (values[row] <= up_to)) << row
            tested[test, word] = holds


@lean_kernel
def _conjoin_each(tested: Array, rules: Array, everyone: Array, holders: Array) -> None:
    for rule in range(len(rules)):
        conjoin(tested, rules[rule], everyone, 0, len(everyone), holders[rule])


@lean_kernel
def _first(holders: Array, first: Array) -> None:
    for word in range(holders.shape[1]):
        waiting = holders[-1, word]
        for rule in range(len(holders)):
            decided = holders[rule, word] & waiting
            waiting ^= decided
            while decided:
                first[64 * word + trailing_zeros(decided)] = rule
                decided &= decided - np.uint64(1)
            if not waiting:
                break


@lean_kernel
def _tally(holders: Array, rules: Array, columns: Array, amounts: Array, sums: Array) -> None:
    for entry in range(len(rules)):
        rule, column, amount = rules[entry], np.uint64(columns[entry]), amounts[entry]
        for word in range(holders.shape[1]):
            rows = holders[rule, word]
            while rows:
                sums[np.uint64(64 * word + trailing_zeros(rows)), column] += amount
                rows &= rows - np.uint64(1)
