"""The `init` argument, from the columns' own units to points."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.errors import Error, listing
from duckmine.features.distance import Space
from duckmine.features.feature import Feature


def given_centres(centres: Sequence[Any], space: Space, named: Sequence[str] | None) -> Array:
    """A centre is a struct, or a list in the order of the `named` columns or else of the table's."""
    places = [axis.feature for axis in space.axes]
    if named:
        columns = [name.lower() for name in named]
        places.sort(key=lambda place: columns.index(space.features[place].column.lower()))
    features = [space.features[place] for place in places]
    matrix = np.full((len(centres), len(space.features)), np.nan)
    for row, centre in zip(matrix, centres, strict=True):
        values = centre
        if isinstance(centre, dict):
            by_name = {name.lower(): value for name, value in centre.items()}
            values = [by_name[f.name.lower()] for f in features if f.name.lower() in by_name]
        if not len(values) == len(centre) == len(features):
            raise Error(
                f"init has the centre {centre}, but each needs one value for each of "
                f"{listing(repr(feature.name) for feature in features)}; give just those."
            )
        row[places] = list(map(_encoded, features, values))
    return space.points(matrix)


def _encoded(feature: Feature, value: Any) -> float:
    if value is None:
        return np.nan
    with suppress(ValueError, TypeError):
        if feature.is_category:
            return feature.categories.index(value)
        if feature.kind not in ("date", "moment", "time"):
            return float(value)
        moment = datetime.fromisoformat(f"1970-01-01 {value}" if feature.kind == "time" else value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    raise Error(f"init gives {feature.name!r} the value {value!r}, which it cannot have; use one like those in source.")
