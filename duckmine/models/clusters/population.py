"""The training rows as points, which every way of clustering starts from."""

from functools import cached_property

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.errors import Error
from duckmine.features.distance import Space
from duckmine.models.contract import Training


class Population:
    """`points` lie in the order of arrival. Whatever an order could change must use `sample` or `order`."""

    def __init__(self, training: Training) -> None:
        self.space = Space.learn(
            training.schema.features, training.cases, training.options, training.workers, training.notes
        )
        self.points = self.space.points_as_stored(training.cases, training.workers)
        self.order = training.cases.order

    def __len__(self) -> int:
        return len(self.points)

    def sample(self, rows: int) -> Array:
        return self.points[self.order[:rows]]

    @cached_property
    def _distinct(self) -> int:
        return len(distinct(self.points)[0])

    def most_clusters(self, wanted: int) -> int:
        """`wanted`, or the number of distinct rows if that is less."""
        return wanted if len(distinct(self.sample(4 * wanted + 100))[0]) >= wanted else min(wanted, self._distinct)

    def check_clusters(self, parameter: str, wanted: int) -> None:
        if (most := self.most_clusters(wanted)) < wanted:
            raise Error(
                f"{parameter} asks for {wanted:,} clusters, but source has only {most:,} distinct row(s); "
                f"ask for at most {most:,}."
            )


def distinct(points: Array) -> tuple[Array, Array]:
    """The different points, in an order of their own, and the place of each point among them."""
    rows = (points + 0.0).view(f"V{points.shape[1] * points.itemsize}")[:, 0]  # Adding 0 turns -0 into 0.
    _, first, places = np.unique(rows, return_index=True, return_inverse=True)
    return points[first], places


def weighted_means(points: Array, sizes: Array, labels: Array) -> Array:
    sums = np.zeros((labels.max() + 1, points.shape[1]))
    np.add.at(sums, labels, points * sizes[:, None])
    return sums / np.bincount(labels, sizes)[:, None]
