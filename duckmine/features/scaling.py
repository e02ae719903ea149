"""Numbers on comparable scales, for the methods that add up or compare different columns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from duckmine.compute.arrays import Array

if TYPE_CHECKING:
    from duckmine.features.sql_steps import SqlSteps

_RANK_KNOTS = 65
# 'auto' takes a column for skewed past this, and so for better compared by ratio than by difference.
_SKEW = 1.0


@dataclass(frozen=True)
class Scale:
    """`(bend(x) - centre) / spread`. The bend is a signed logarithm, the rank, or nothing. NaN stays NaN."""

    centre: float = 0.0
    spread: float = 1.0
    log_unit: float = 0.0
    """If not 0, the bend is `sign(x) * ln(1 + |x| / log_unit)`."""
    knots: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """If given, the bend interpolates between these values and their ranks, and is flat outside them."""

    @classmethod
    def learn(cls, values: Array, how: str) -> "Scale":
        """`how` is 'auto', 'range', 'standard', 'log', 'rank' or 'none'."""
        if how == "none" or len(known := values[~np.isnan(values)]) == 0:
            return cls()
        if how == "range":
            return cls(float(known.min()), float(np.ptp(known)) or 1.0)
        bend = cls()
        if how == "rank":
            marks = np.quantile(known, np.linspace(0, 1, _RANK_KNOTS))
            distinct, first, ties = np.unique(marks, return_index=True, return_counts=True)
            bend = cls(knots=(tuple(distinct.tolist()), tuple((first + (ties - 1) / 2).tolist())))
        elif how == "log" or (how == "auto" and _skew(known) > _SKEW):
            sizes = np.abs(known[known != 0])
            bend = cls(log_unit=float(np.quantile(sizes, 0.1)) if len(sizes) else 1.0)
            if how == "auto" and abs(_skew(bend.apply(known))) > 0.75 * _skew(known):
                bend = cls()
        bent = bend.apply(known)
        return cls(float(bent.mean()), float(bent.std()) or 1.0, bend.log_unit, bend.knots)

    def apply(self, values: Array) -> Array:
        if self.log_unit:
            values = np.sign(values) * np.log(1 + np.abs(values) / self.log_unit)
        elif self.knots:
            values = np.where(np.isnan(values), np.nan, np.interp(values, *self.knots))
        return (values - self.centre) / self.spread

    def undo(self, scaled: Array) -> Array:
        bent = scaled * self.spread + self.centre
        if self.log_unit:
            return np.asarray(np.sign(bent) * np.expm1(np.abs(bent)) * self.log_unit)
        return np.asarray(np.interp(bent, self.knots[1], self.knots[0])) if self.knots else bent

    def sql(self, value: str, steps: "SqlSteps") -> str:
        """`apply`, for the column `value`."""
        number = steps.literal
        if self.log_unit:
            value = f"sign({value}) * ln(1 + abs({value}) / {number(self.log_unit)})"
        elif self.knots:
            xs, ranks = self.knots
            pieces = [f"WHEN {value} <= {number(xs[0])} THEN {number(ranks[0])}"]
            for x0, x1, r0, r1 in zip(xs, xs[1:], ranks, ranks[1:], strict=False):
                line = f"{number((r1 - r0) / (x1 - x0))} * ({value} - {number(x0)}) + {number(r0)}"
                pieces.append(f"WHEN {value} <= {number(x1)} THEN {line}")
            value = f"CASE {' '.join(pieces)} WHEN {value} IS NOT NULL THEN {number(ranks[-1])} END"
        return f"({value} - {number(self.centre)}) / {number(self.spread)}"


def _skew(values: Array) -> float:
    deviation = values.std()
    if not deviation:
        return 0.0
    scores = (values - values.mean()) / deviation
    return float((scores * scores * scores).mean())
