"""Each query's nearest points so far: a row of `places`, and one of `measures`, which are distances or squares."""

from duckmine.compute.arrays import Array
from duckmine.compute.jit import helper


@helper
def measure_between(queries: Array, row: int, points: Array, point: int, summed: bool) -> float:
    measure = 0.0
    for place in range(points.shape[1]):
        difference = abs(queries[row, place] - points[point, place])
        measure += difference if summed else difference * difference
    return measure


@helper
def offer(row: int, point: int, measure: float, places: Array, measures: Array) -> None:
    """Of points at one distance, the earlier comes first."""
    at = places.shape[1] - 1
    if measure < measures[row, at] or (measure == measures[row, at] and point < places[row, at]):
        while at > 0 and (
            measure < measures[row, at - 1] or (measure == measures[row, at - 1] and point < places[row, at - 1])
        ):
            places[row, at], measures[row, at] = places[row, at - 1], measures[row, at - 1]
            at -= 1
        places[row, at], measures[row, at] = point, measure
