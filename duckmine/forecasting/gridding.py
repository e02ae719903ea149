"""From the source's rows to a row of values for each series."""

from typing import Any

import numpy as np
import pyarrow as pa

from duckmine.compute.arrays import Array, nulls, view
from duckmine.errors import Error

_MOST_CELLS = 20_000_000
_LARGEST_VALUE = 1e100


def points(batches: list[pa.Array]) -> tuple[Array, Array, Array]:
    """Sorted, so that sums do not depend on the order of the rows. The value is NaN if it or the time is NULL."""
    if not batches:
        raise Error("source has no rows; pass a table that has some.")
    series, times, amounts = pa.concat_arrays(batches).flatten()
    values = np.where(nulls(times) | nulls(amounts), np.nan, view(amounts, np.float64))
    if (huge := values[np.isfinite(values) & (np.abs(values) > _LARGEST_VALUE)]).size:
        raise Error(f"value holds {huge.max():g}, past the limit of {_LARGEST_VALUE:g}; divide the column.")
    order = np.argsort(values)
    return view(series, np.int64)[order], view(times, np.int64)[order], values[order]


def as_grid(
    series: Array, places: Array, values: Array, left_out: Array, options: dict[str, Any]
) -> tuple[Array, list[list[str]]]:
    """A row of values for each series, and notes on what was done to it."""
    count, length = len(left_out), int(places.max()) + 1
    if count * (length + 6 * options["horizon"]) > _MOST_CELLS:
        raise Error(
            f"source has {count:,} series of {length:,} steps, and horizon is {options['horizon']:,}, which is "
            f"past the limit of {_MOST_CELLS:,} values; use a longer step, a shorter horizon or fewer series."
        )
    cells = series * length + places
    rows = np.bincount(cells, minlength=count * length).reshape(count, length)
    grid = np.bincount(cells, values, count * length).reshape(count, length)
    sums = options["repeats"] == "sum"
    grid = np.where(rows > 0, grid if sums else grid / np.maximum(rows, 1), np.nan)
    gaps = (rows == 0) & np.logical_or.accumulate(rows > 0, axis=1)
    # Rows that had to be added up are events, and a period without one had none. A stray duplicate
    # does not make them so.
    events = sums and np.count_nonzero(rows > 1) > 0.05 * np.count_nonzero(rows)
    zeros = options["gaps"] == "zero" or (options["gaps"] == "auto" and events)
    if zeros:
        grid[gaps] = 0
    counted = {
        "Left out {:,} row(s) without a time or a finite value.": left_out,
        f"{'Summed' if sums else 'Averaged'} the rows of {{:,}} repeated time(s).": (rows > 1).sum(axis=1),
        f"Took {{:,}} missing time(s) as {'zero' if zeros else 'unknown'}.": gaps.sum(axis=1),
    }
    return grid, [
        [note.format(counts[number]) for note, counts in counted.items() if counts[number]] for number in range(count)
    ]
