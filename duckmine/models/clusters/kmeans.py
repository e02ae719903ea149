"""k-means: Lloyd's iterations from given centres, or from the best of several k-means++ starts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.workers import Workers
from duckmine.features.distance import squared_distances, squared_lengths
from duckmine.models.clusters.assigning import Assignment, ClusterSums
from duckmine.models.clusters.choosing import Clustering, usable_k
from duckmine.models.clusters.given_centres import given_centres
from duckmine.models.clusters.population import GatheredPopulation, Population
from duckmine.models.clusters.segments import Segments, largest_first, numbered
from duckmine.models.contract import Brief, Training

# Starts compete on this many rows, and only the winner goes on to all of them.
_TRIAL_ROWS, _SEEDING_ROWS = 20_000, 5000

restore = Segments


def learn(training: Training) -> Segments:
    return segments_of(GatheredPopulation(training), training)


def segments_of(population: Population, brief: Brief) -> Segments:
    options = brief.options
    if options["init"]:
        population.check_clusters("init", len(options["init"]))
        start = given_centres(options["init"], population.space, options["features"])
    else:
        k = options["k"] or usable_k(population, lambda k: _on_sample(population, brief, k), brief.notes)
        population.check_clusters("k", k)
        start = _on_sample(population, brief, k).centres
    found = population.assignment()
    if not iterate(found, start, **_limits(population, options)):
        brief.notes.append(
            f"The centres were still moving after max_iterations ({options['max_iterations']:,}); raise it."
        )
    order = np.arange(len(start)) if options["init"] else largest_first(found.centres, found.sizes)
    state = {"space": population.space.stored, "centres": found.centres[order], "sizes": found.sizes[order]}
    return Segments(numbered(brief.schema, len(start)), state)


def clusterer(population: GatheredPopulation, training: Training, most: int) -> Callable[[int], Clustering]:
    def cluster(k: int) -> Clustering:
        found = population.assignment()
        iterate(found, _on_sample(population, training, k).centres, **_limits(population, training.options))
        return Clustering(found.centres, found.sizes, found.labels[population.order])

    return cluster


def _on_sample(population: Population, brief: Brief, k: int) -> Clustering:
    sample, limits = population.sample(max(_TRIAL_ROWS, 50 * k)), _limits(population, brief.options)

    def trial(number: int) -> tuple[float, Clustering]:
        found = Assignment(sample, brief.workers.alone())
        start = _spread_out(sample[: max(_SEEDING_ROWS, 10 * k)], k, brief.random(number), brief.workers)
        iterate(found, start, **limits)
        return float(found.squared_errors().sum()), Clustering(found.centres, found.sizes, found.labels)

    workers = brief.workers.sized_for(len(sample) * k)
    trials = workers.map(trial, range(brief.options["restarts"]), f"starting {k} clusters")
    return min(trials, key=lambda result: result[0])[1]


def _limits(population: Population, options: dict[str, Any]) -> dict[str, Any]:
    variance = population.sample(_SEEDING_ROWS).var(axis=0, dtype=np.float64).mean()
    return {"iterations": options["max_iterations"], "least_shift": options["tolerance"] * variance}


def iterate(found: ClusterSums, start: Array, iterations: int, least_shift: float) -> bool:
    """Whether the centres settled."""
    found.move_to(start)
    _fill_empty(found)
    for number in range(iterations):
        means, before = found.means, found.totals
        shift = squared_lengths(means - found.centres).sum()
        found.move_to(means, f"iteration {number + 1}")
        if not _fill_empty(found) and (np.array_equal(found.totals, before) or shift <= least_shift):
            return True
    return False


def _fill_empty(found: ClusterSums) -> bool:
    """Move each centre that has no point onto the point that is farthest from its own. Returns whether any moved."""
    for moved in range(2 * len(found.sizes)):
        if found.sizes.all():
            return moved > 0
        (error, point), centres = found.farthest(), found.centres.copy()
        if not error:
            return moved > 0
        centres[found.sizes.argmin()] = point
        found.move_to(centres)
    return True


def _spread_out(points: Array, k: int, chance: np.random.Generator, workers: Workers) -> Array:
    """Greedy k-means++: each centre is the best of a few points drawn by their squared distance from the others."""
    points = np.asfortranarray(points, np.float64)
    chosen = [int(chance.integers(len(points)))]
    squares = squared_distances(points[chosen], points)[0]
    while len(chosen) < k:
        workers.checkpoint()
        running = np.cumsum(squares)
        drawn = np.searchsorted(running, chance.random(2 + int(np.log(k))) * running[-1])
        outcomes = np.minimum(squared_distances(points[drawn], points), squares)
        best = outcomes.sum(axis=1).argmin()
        chosen.append(drawn[best])
        squares = outcomes[best]
    return np.ascontiguousarray(points[chosen])
