"""Rules whose weights add up to log-odds, each grown to correct the errors of those before it."""

import math

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import lean_kernel
from duckmine.models.conditions import Condition, merged
from duckmine.models.contract import Training
from duckmine.models.rule_classifiers.items import unknown
from duckmine.models.rule_classifiers.voting import Vote, softmax
from duckmine.models.trees.binning import Binned, bin_cases

_BINS = 64
_SEARCH_ROWS = 20_000
_ROW_SHARE = 0.6
_FEATURE_SHARE = 0.5
_RIDGE = 2.0
_STEP = 0.3
_REVISITS = 1
_GROWTH = 1.1

# A test is a feature, a range of its bins, and whether the rows outside that range are the ones that pass.
_Test = tuple[int, int, int, int]


def boosted_rules(training: Training, min_count: int) -> Vote:
    features, options, rows = training.schema.features, training.options, len(training.cases)
    binned = bin_cases(training.cases, features, _BINS, training.workers, training.last_use)
    truth = np.arange(training.classes)[:, None] == training.target
    base = np.log(truth.mean(axis=1))
    scores, chance = np.repeat(base[:, None], rows, axis=1), training.random()
    offsets, is_category = binned.offsets, np.array([feature.is_category for feature in features])
    histogram, tests = np.zeros((offsets[-1], 3)), np.zeros((options["max_length"], 4), np.int64)
    weights: dict[tuple[tuple[_Test, ...], int], float] = {}
    sample_size = min(_SEARCH_ROWS, math.ceil(_ROW_SHARE * rows))
    least = max(1, min_count * sample_size // rows)

    for _ in range(2 * options["max_rules"] * (training.classes > 1)):
        training.workers.checkpoint()
        sample = np.sort(chance.choice(rows, sample_size, replace=False))
        shares = softmax(scores[:, sample])
        slopes, curvatures = truth[:, sample] - shares, shares * (1 - shares)
        errors = np.abs(slopes).sum(axis=1) + 1e-12
        label = 1 if training.classes == 2 else int(chance.choice(training.classes, p=errors / errors.sum()))
        offered = chance.permutation(len(features))[: math.ceil(_FEATURE_SHARE * len(features))]
        length = _grow(
            binned.by_row,
            offsets,
            is_category,
            offered,
            sample,
            slopes[label],
            curvatures[label],
            least,
            _RIDGE,
            _GROWTH,
            histogram,
            tests,
        )
        rule = tuple(sorted(map(tuple, tests[:length].tolist())))
        held = np.flatnonzero(_holds(binned, rule))
        if length == 0 or len(held) < min_count:
            continue
        shares = softmax(scores[:, held])[label]
        step = _STEP * (truth[label, held] - shares).sum() / ((shares * (1 - shares)).sum() + _RIDGE)
        weights[rule, label] = weights.get((rule, label), 0) + step
        scores[label, held] += step
        if len(weights) == options["max_rules"]:
            break

    ranked = sorted(weights, key=lambda key: -abs(weights[key]))
    labels, amounts = np.array([label for _, label in ranked], int), np.array([weights[key] for key in ranked], float)
    if training.classes == 2:
        labels, amounts = (amounts > 0).astype(int), np.abs(amounts)
    counts = np.array(
        [truth[label][_holds(binned, rule)].mean() for (rule, _), label in zip(ranked, labels, strict=True)]
    )
    return Vote.of(
        training.schema,
        [merged(_condition(binned, test) for test in rule) for rule, _ in ranked],
        labels=labels,
        weights=amounts,
        rows=np.array([_holds(binned, rule).sum() for rule, _ in ranked], int),
        confidences=np.where(amounts > 0, counts, 1 - counts),
        base=base,
        scale=1.0,
        damping=0.0,
        fallback=softmax(base),
        has_missing=~binned.by_column.all(axis=1),
    )


def _holds(binned: Binned, rule: tuple[_Test, ...]) -> Array:
    holds = np.ones(len(binned.by_row), bool)
    for feature, low, high, outside in rule:
        holds &= (binned.by_column[feature] - np.uint16(low) <= high - low) != outside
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
