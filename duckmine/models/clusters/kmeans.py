"""k-means: Lloyd's iterations from given centres, or from the best of several k-means++ starts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.workers import Workers
from duckmine.features.distance import squared_distances, squared_lengths
from duckmine.models.clusters.assigning import Assignment
from duckmine.models.clusters.choosing import Clustering, usable_k
from duckmine.models.clusters.given_centres import given_centres
from duckmine.models.clusters.population import Population
from duckmine.models.clusters.segments import Segments, largest_first, numbered
from duckmine.models.contract import Training

# Starts compete on this many rows, and only the winner goes on to all of them.
_TRIAL_ROWS, _SEEDING_ROWS = 20_000, 5000

restore = Segments


def learn(training: Training) -> Segments:
    population, options = Population(training), training.options
    if options["init"]:
        population.check_clusters("init", len(options["init"]))
        start = given_centres(options["init"], population.space, options["features"])
    else:
        k = options["k"] or usable_k(population, lambda k: _on_sample(population, training, k), training.notes)
        population.check_clusters("k", k)
        start = _on_sample(population, training, k).centres
    found, settled = _on_all(population, training, start)
    if not settled:
        training.notes.append(
            f"The centres were still moving after max_iterations ({options['max_iterations']:,}); raise it."
        )
    order = np.arange(len(start)) if options["init"] else largest_first(found.centres, found.sizes)
    state = {"space": population.space.stored, "centres": found.centres[order], "sizes": found.sizes[order]}
    return Segments(numbered(training.schema, len(start)), state)


def clusterer(population: Population, training: Training, most: int) -> Callable[[int], Clustering]:
    def cluster(k: int) -> Clustering:
        found, _ = _on_all(population, training, _on_sample(population, training, k).centres)
        return Clustering(found.centres, found.sizes, found.labels[population.order])

    return cluster


def _on_all(population: Population, training: Training, start: Array) -> tuple[Assignment, bool]:
    found = Assignment(population.points, training.workers)
    return found, iterate(found, start, population.order, **_limits(population, training.options))


def _on_sample(population: Population, training: Training, k: int) -> Clustering:
    sample, limits = population.sample(max(_TRIAL_ROWS, 50 * k)), _limits(population, training.options)

    def trial(number: int) -> tuple[float, Clustering]:
        found = Assignment(sample, training.workers.alone())
        start = _spread_out(sample[: max(_SEEDING_ROWS, 10 * k)], k, training.random(number), training.workers)
        iterate(found, start, np.arange(len(sample)), **limits)
        return float(found.squared_errors().sum()), Clustering(found.centres, found.sizes, found.labels)

    workers = training.workers.sized_for(len(sample) * k)
    trials = workers.map(trial, range(training.options["restarts"]), f"starting {k} clusters")
    return min(trials, key=lambda result: result[0])[1]


def _limits(population: Population, options: dict[str, Any]) -> dict[str, Any]:
    variance = population.sample(_SEEDING_ROWS).var(axis=0, dtype=np.float64).mean()
    return {"iterations": options["max_iterations"], "least_shift": options["tolerance"] * variance}


def iterate(found: Assignment, start: Array, order: Array, iterations: int, least_shift: float) -> bool:
    """Whether the centres settled. `order` decides between points that are equally good for an empty cluster."""
    found.move_to(start)
    _fill_empty(found, order)
    for number in range(iterations):
        means = found.means
        shift = squared_lengths(means - found.centres).sum()
        changed = found.move_to(means, f"iteration {number + 1}")
        if not _fill_empty(found, order) and (not changed or shift <= least_shift):
            return True
    return False


def _fill_empty(found: Assignment, order: Array) -> bool:
    """Move each centre that has no point onto the point that is farthest from its own. Returns whether any moved."""
    for moved in range(2 * len(found.sizes)):
        if found.sizes.all():
            return moved > 0
        errors, centres = found.squared_errors()[order], found.centres.copy()
        if not errors.any():
            return moved > 0
        centres[found.sizes.argmin()] = found.points[order[errors.argmax()]]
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
