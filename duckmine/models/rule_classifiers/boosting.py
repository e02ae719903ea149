"""Rules whose weights add up to log-odds.

Gradient boosting grows many light rules, each to correct the errors of those before it. Then the few that best mimic
them all are kept, and weighed again. The crowd's smoothed scores are a less noisy guide than the labels.
"""

import math

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import lean_kernel
from duckmine.models.conditions import Condition, merged
from duckmine.models.contract import Training
from duckmine.models.rule_classifiers.items import unknown
from duckmine.models.rule_classifiers.voting import Vote, softmax
from duckmine.models.trees.binning import Binned, bin_cases

_BINS = 32
_ROUNDS = 400
_SEARCH_ROWS = 20_000
_ROW_SHARE = 0.5
_FEATURE_SHARE = 0.5
_RIDGE = 1.0
_STEP = 0.2
_LARGEST_CORRECTION = 4.0
# A further test must multiply a rule's gain by this much.
_GROWTH = 1.1
_MIMICKED_ROWS = 4000
# The share of cells swapped between those rows, so that the few rules also agree with the many on rows not seen.
_SWAPPED = 0.15

# A test is a feature, a range of its bins, and whether the rows outside that range are the ones that pass.
_Test = tuple[int, int, int, int]
_Rule = tuple[_Test, ...]


def boosted_rules(training: Training, min_count: int) -> Vote:
    binned = bin_cases(training.cases, training.schema.features, _BINS, training.workers, training.last_use)
    truth = np.arange(training.classes)[:, None] == training.target
    base = np.log(truth.mean(axis=1))
    grown = _boost(training, binned, truth, base, min_count)
    rules, labels = [rule for rule, _ in grown], np.array([label for _, label in grown], int)
    weights = np.array([*grown.values()], float)
    if len(rules) > (most := training.options["max_rules"]):
        training.notes.append(
            f"Kept at most {most:,} of {len(rules):,} rules (max_rules), those that best mimic them all."
        )
        weights, base = _mimic(training, binned, rules, labels, weights, base)
    ranked = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
    rules, labels, weights = [rules[number] for number in ranked], labels[ranked], weights[ranked]
    if training.classes == 2:
        labels, weights = (weights > 0).astype(int), np.abs(weights)
    rows, members = np.zeros((2, len(rules)), int)
    for number, rule in enumerate(rules):
        holds = _holds(binned.by_column, rule)
        rows[number], members[number] = np.count_nonzero(holds), np.count_nonzero(holds & truth[labels[number]])
    return Vote.of(
        training.schema,
        [merged(_condition(binned, test) for test in rule) for rule in rules],
        labels=labels,
        weights=weights,
        rows=rows,
        confidences=np.where(weights > 0, members, rows - members) / rows,
        base=base,
        scale=1.0,
        damping=0.0,
        fallback=softmax(base),
        has_missing=binned.has_missing,
    )


def _boost(
    training: Training, binned: Binned, truth: Array, base: Array, min_count: int
) -> dict[tuple[_Rule, int], float]:
    """The weight of each rule and class. Of two classes, only the second gets rules."""
    (rows, features), classes, chance = binned.by_row.shape, training.classes, training.random()
    scores, sample_size = np.repeat(base[:, None], rows, axis=1), min(_SEARCH_ROWS, math.ceil(_ROW_SHARE * rows))
    table = binned.by_row, binned.offsets, np.array([feature.is_category for feature in binned.features])
    histogram, tests = np.zeros((table[1][-1], 3)), np.zeros((training.options["max_length"], 4), np.int64)
    weights: dict[tuple[_Rule, int], float] = {}
    for _ in range(_ROUNDS * min(classes - 1, 3)):
        training.workers.checkpoint()
        sample = np.sort(chance.choice(rows, sample_size, replace=False))
        shares = softmax(scores.take(sample, axis=1))
        slopes, curvatures = truth.take(sample, axis=1) - shares, shares * (1 - shares)
        errors = np.abs(slopes).sum(axis=1) + 1e-12
        label = 1 if classes == 2 else int(chance.choice(classes, p=errors / errors.sum()))
        offered = chance.permutation(features)[: math.ceil(_FEATURE_SHARE * features)]
        least = max(1, min_count * sample_size // rows)
        length = _grow(
            *table, offered, sample, slopes[label], curvatures[label], least, _RIDGE, _GROWTH, histogram, tests
        )
        rule = tuple(sorted(map(tuple, tests[:length].tolist())))
        holds = _holds(binned.by_column, rule)
        if length == 0 or len(held := np.flatnonzero(holds)) < min_count:
            continue
        held = held[:: 1 + len(held) // _SEARCH_ROWS]  # The cases are shuffled, so these are a sample.
        shares = softmax(scores.take(held, axis=1))[label]
        correction = (truth[label].take(held) - shares).sum() / ((shares * (1 - shares)).sum() + _RIDGE)
        step = _STEP * min(max(correction, -_LARGEST_CORRECTION), _LARGEST_CORRECTION)
        weights[rule, label] = weights.get((rule, label), 0) + step
        scores[label] += step * holds
    return weights


def _mimic(
    training: Training, binned: Binned, rules: list[_Rule], labels: Array, weights: Array, base: Array
) -> tuple[Array, Array]:
    """Weights, all but `max_rules` of them 0, and a base, that give nearly the same scores. Forward least squares."""
    chance, (features, rows) = training.random(1), binned.by_column.shape
    swapped = chance.random((features, _MIMICKED_ROWS)) < _SWAPPED
    donors = np.where(swapped, chance.integers(rows, size=swapped.shape), np.arange(_MIMICKED_ROWS) % rows)
    bins = np.take_along_axis(binned.by_column, donors, axis=1)
    holds = np.array([_holds(bins, rule) for rule in rules])
    groups = [np.flatnonzero(labels == label) for label in range(training.classes)]
    shares = softmax(base[:, None] + [(holds[group] * weights[group, None]).sum(axis=0) for group in groups])
    # Rows in doubt matter most. Whole numbers make the sums of products exact, in whatever order BLAS adds them.
    emphasis = np.ceil(200 * shares * (1 - shares) + 1e-3)
    covariance, means = np.zeros((len(rules), len(rules))), np.zeros(len(rules))
    for group, counts in zip(groups, emphasis, strict=True):
        moments = (holds[group] * counts) @ holds[group].T
        means[group] = moments.diagonal() / counts.sum()
        covariance[np.ix_(group, group)] = moments - np.outer(moments.diagonal(), means[group])
    unexplained, fitted = (covariance * weights).sum(axis=1), np.zeros(len(rules))
    # Row n of `basis` is the mix of rules that is rule n less what the chosen ones explain of it.
    basis = np.eye(len(rules))
    for _ in range(training.options["max_rules"]):
        variances = covariance.diagonal()
        gains = np.where(variances > 1e-3, unexplained**2 / np.maximum(variances, 1e-3), 0)
        if gains[best := int(gains.argmax())] < 1e-9:
            break
        group = groups[labels[best]]
        block, overlaps = np.ix_(group, group), covariance[group, best] / variances[best]
        fitted += unexplained[best] / variances[best] * basis[best]
        unexplained[group] -= overlaps * unexplained[best]
        basis[block] -= np.outer(overlaps, basis[best, group])
        covariance[block] -= np.outer(overlaps, covariance[best, group])
    return fitted, base + np.bincount(labels, (weights - fitted) * means, training.classes)


def _holds(by_column: Array, rule: _Rule) -> Array:
    holds = np.ones(by_column.shape[1], bool)
    for feature, low, high, outside in rule:
        holds &= (by_column[feature] - np.uint16(low) <= high - low) != outside
    return holds


def _condition(binned: Binned, test: _Test) -> Condition:
    place, low, high, outside = test
    feature, edges = binned.features[place], binned.edges[place]
    if high == 0:
        inside = unknown(place, feature.is_category)
    elif feature.is_category:
        inside = Condition(place, codes=frozenset([low - 1]))
    else:
        inside = Condition(place, up_to=float(edges[high - 1]), or_unknown=low == 0)
    return inside.opposite(feature) if outside else inside


@lean_kernel
def _grow(
    bins: Array,
    offsets: Array,
    is_category: Array,
    offered: Array,
    rows: Array,
    slopes: Array,
    curvatures: Array,
    least: int,
    ridge: float,
    growth: float,
    histogram: Array,
    tests: Array,
) -> int:
    """Add the best test while that lowers the loss enough, and return how many. The rows' arrays are overwritten."""
    count, gain = len(rows), 0.0
    for length in range(len(tests)):
        slope = curvature = 0.0
        for feature in offered:
            for cell in range(offsets[feature], offsets[feature + 1]):
                histogram[cell, 0] = histogram[cell, 1] = histogram[cell, 2] = 0
        for place in range(count):
            slope, curvature = slope + slopes[place], curvature + curvatures[place]
            for feature in offered:
                cell = offsets[feature] + bins[rows[place], feature]
                histogram[cell, 0] += slopes[place]
                histogram[cell, 1] += curvatures[place]
                histogram[cell, 2] += 1
        to_beat = gain = gain * growth
        for feature in offered:
            first = offsets[feature]
            # A number's range starts at bin 0 or 1, which puts its NULLs on one side of the cut or on the other.
            for start in range(1 if is_category[feature] or histogram[first, 2] == 0 else 2):
                g = h = n = 0.0
                for high in range(start, offsets[feature + 1] - first - (not is_category[feature])):
                    if histogram[first + high, 2] == 0:
                        continue
                    if is_category[feature]:
                        g = h = n = 0.0
                    g, h, n = (
                        g + histogram[first + high, 0],
                        h + histogram[first + high, 1],
                        n + histogram[first + high, 2],
                    )
                    for outside in range(2):
                        passing = count - n if outside else n
                        found = (slope - g) ** 2 / (curvature - h + ridge) if outside else g * g / (h + ridge)
                        if found > gain and least <= passing < count:
                            low = high if is_category[feature] else 1 if histogram[first, 2] == 0 else start
                            gain, tests[length, 0], tests[length, 1] = found, feature, low
                            tests[length, 2], tests[length, 3] = high, outside
        if gain == to_beat:
            return length
        passed = 0
        for place in range(count):
            if (tests[length, 1] <= bins[rows[place], tests[length, 0]] <= tests[length, 2]) != tests[length, 3]:
                rows[passed], slopes[passed], curvatures[passed] = rows[place], slopes[place], curvatures[place]
                passed += 1
        count = passed
    return len(tests)
