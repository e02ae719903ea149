"""From the neighbours of some points to answers for them."""

from dataclasses import dataclass

import numpy as np

from duckmine.compute.arrays import Array

# Steadies a local line where neighbours barely differ, as a share of their mean variance.
_RIDGE = 1e-3
_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Vote:
    classes: int
    """0 for an estimate."""
    by_distance: bool
    linear: bool

    def outputs(self, queries: Array, points: Array, targets: Array, places: Array, distances: Array) -> Array:
        weights, values = self._weights(distances), targets[places]
        if self.classes:
            cells = values + self.classes * np.arange(len(values))[:, None]
            return np.bincount(cells.ravel(), weights.ravel(), len(values) * self.classes).reshape(-1, self.classes)
        estimates = np.einsum("rk,rk->r", weights, values)
        if self.linear:
            step = max(1, _CELLS_AT_ONCE // (places.shape[1] * points.shape[1]))
            for rows in (slice(first, first + step) for first in range(0, len(queries), step)):
                residuals = values[rows] - estimates[rows, None]
                estimates[rows] += _along_slope(queries[rows], points[places[rows]], weights[rows], residuals)
        return estimates[:, None]

    def _weights(self, distances: Array) -> Array:
        """They add up to 1. By distance, exact matches take all the weight."""
        weights = np.ones(distances.shape)
        if self.by_distance:
            np.divide(distances[:, :1], distances, out=weights, where=distances > 0)
        return weights / weights.sum(axis=1, keepdims=True)


def _along_slope(queries: Array, neighbors: Array, weights: Array, residuals: Array) -> Array:
    """What a weighted least-squares plane adds between the neighbours' mean and the query."""
    origin = neighbors[:, 0]  # Measured from one of them, neighbours that coincide differ by exactly nothing.
    neighbors = neighbors - origin[:, None]
    middle, roots = np.einsum("rk,rkc->rc", weights, neighbors), np.sqrt(weights)[:, :, None]
    x, y = (neighbors - middle[:, None]) * roots, residuals[:, :, None] * roots
    wide = x.shape[2] > x.shape[1]
    gram = x @ x.mT if wide else x.mT @ x
    ridge = _RIDGE * np.einsum("rii->r", gram) / gram.shape[1]
    gram += np.where(ridge > 0, ridge, 1)[:, None, None] * np.eye(gram.shape[1])
    slopes = x.mT @ np.linalg.solve(gram, y) if wide else np.linalg.solve(gram, x.mT @ y)
    return np.einsum("rc,rc->r", queries - origin - middle, slopes[:, :, 0])
