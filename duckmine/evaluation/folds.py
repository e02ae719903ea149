"""Splitting examples into rows to learn from and rows to test on."""

import heapq

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.errors import Error
from duckmine.features.cases import dealing_order
from duckmine.models.training import Examples


def splits(examples: Examples, folds: int) -> list[tuple[Array, Array]]:
    """For each fold, masks of its training and test rows. The roles `group` and `time` choose the kind."""
    cases = examples.cases
    if "time" in cases.roles:
        return _by_time(cases.numbers("time"), folds)
    if "group" in cases.roles:
        fold_of = _by_group(cases.codes("group")[1], folds)
    else:
        _check_enough(folds, len(cases), "rows")
        fold_of = np.empty(len(cases), np.int64)
        fold_of[dealing_order(examples.values, bool(examples.labels))] = np.arange(len(cases)) % folds
    return [(fold_of != fold, fold_of == fold) for fold in range(folds)]


def three_parts(examples: Examples, shares: list[float]) -> list[Array]:
    """Masks of the rows to fit, to choose and to report on. Groups stay whole, and times stay in order."""
    cases, count = examples.cases, len(examples.cases)
    if "time" in cases.roles:
        _, unit_of, sizes = np.unique(_known(cases.numbers("time")), return_inverse=True, return_counts=True)
    elif "group" in cases.roles:
        first, group_of, _ = _distinct_groups(cases.codes("group")[1])
        _, unit_of, sizes = np.unique(first[group_of], return_inverse=True, return_counts=True)
    if cases.roles.keys() & {"time", "group"}:
        position = ((np.cumsum(sizes) - sizes / 2) / count)[unit_of]
    else:
        classes = examples.values if examples.labels else np.zeros(count, np.int64)
        sizes, position = np.bincount(classes), np.empty(count)
        position[np.argsort(classes, kind="stable")] = np.concatenate([(np.arange(n) + 0.5) / n for n in sizes])
    part = np.searchsorted(np.cumsum(shares)[:2] / sum(shares), position)
    if len(np.unique(part)) < 3:
        raise Error(f"split is {shares}, which leaves a part of these {count:,} rows empty; use folds instead.")
    return [part == number for number in range(3)]


def _distinct_groups(groups: Array) -> tuple[Array, Array, Array]:
    """Each group's first row, each row's group, and the groups' sizes. A row whose group is NULL is on its own."""
    groups = np.where(groups < 0, -1 - np.arange(len(groups)), groups)
    return np.unique(groups, return_index=True, return_inverse=True, return_counts=True)[1:]


def _known(times: Array) -> Array:
    if np.isnan(times).any():
        raise Error(f"time is NULL in {np.isnan(times).sum():,} row(s), which belong to no period; filter them out.")
    return times


def _by_group(groups: Array, folds: int) -> Array:
    """Each group goes, largest first, to the fold with the fewest rows."""
    first, group_of, sizes = _distinct_groups(groups)
    _check_enough(folds, len(sizes), "groups")
    fold_of, loads = np.empty(len(sizes), np.int64), [(0, fold) for fold in range(folds)]
    for group in np.lexsort((first, -sizes)).tolist():
        load, fold_of[group] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[group]), loads[0][1]))
    return np.asarray(fold_of[group_of])


def _by_time(times: Array, folds: int) -> list[tuple[Array, Array]]:
    """`folds + 1` periods of about as many rows. Each but the first is tested on, after learning from those before."""
    moments, rows = np.unique(_known(times), return_counts=True)
    _check_enough(folds, len(moments) - 1, "times after the first")
    firsts = np.searchsorted(np.cumsum(rows), len(times) * np.arange(1, folds + 1) / (folds + 1)) + 1
    # Rows of one time stay together, so a busy time may take the share of several periods. Leave none empty.
    steps = np.arange(folds)
    firsts = np.minimum(np.maximum.accumulate(firsts - steps), len(moments) - folds) + steps
    period = np.searchsorted(moments[firsts], times, "right")
    return [(period < fold, period == fold) for fold in range(1, folds + 1)]


def _check_enough(folds: int, count: int, things: str) -> None:
    if count < folds:
        raise Error(f"folds is {folds}, but there are only {count:,} {things}; lower folds.")
