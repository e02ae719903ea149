"""The regular times that a column's values lie on."""

from dataclasses import dataclass

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.errors import Error
from duckmine.forecasting.queries import STEPS

_DAY, _WEEK = STEPS["day"][1], STEPS["week"][1]
_FIRST_MONDAY = 4 * _DAY
# Times that fill less of their finest grid than this are events, not a series.
_LEAST_FILLED = 0.2


@dataclass(frozen=True)
class Timeline:
    """Place `n` is `first + n * stride`, in months or in the times' own unit: microseconds, if they are `dated`."""

    dated: bool
    in_months: bool
    first: int
    stride: int
    offset: int = 0
    """From the start of the month. Month ends are a negative offset from the start of the next."""

    @classmethod
    def of(cls, times: Array, dated: bool, step: str | None) -> "Timeline":
        distinct = np.unique(times)
        if step:
            in_months, stride = STEPS[step]
            earliest = int(_months(distinct[:1])[0] if in_months else distinct[0])
            return cls(dated, in_months, earliest - (earliest - _FIRST_MONDAY * (step == "week")) % stride, stride)
        if len(distinct) < 2:
            raise Error("time has only one value, which shows no step; pass a longer history.")
        if not dated and (pattern := _date_pattern(distinct)):
            raise Error(
                f"time holds numbers that read as dates, such as {distinct[-1]}, and would be counted on past the "
                f"calendar; convert them with strptime(CAST(... AS VARCHAR), '{pattern}'), or number them from 1."
            )
        found = cls(dated, False, int(distinct[0]), int(np.gcd.reduce(np.diff(distinct))))
        for ahead in (0, 1) if dated else ():
            months = _months(distinct) + ahead
            offsets = distinct - _month_starts(months)
            if (offsets == offsets[0]).all() and -_DAY <= offsets[0] < 28 * _DAY:
                found = cls(dated, True, int(months[0]), int(np.gcd.reduce(np.diff(months))), int(offsets[0]))
                break
        if len(distinct) < _LEAST_FILLED * (found.places(distinct[-1:])[0] + 1):
            cure = "set step, such as 'day', to gather them into periods" if dated else "round them to one"
            raise Error(f"time has {len(distinct):,} values that follow no regular step; {cure}.")
        return found

    def places(self, times: Array) -> Array:
        return ((_months(times - self.offset) if self.in_months else times) - self.first) // self.stride

    def times(self, places: Array) -> Array:
        units = self.first + places * self.stride
        return _month_starts(units) + self.offset if self.in_months else units

    def ends_early(self, times: Array) -> bool:
        """Whether the times stop much sooner in the last period than they usually do in the others."""
        distinct = np.unique(times)
        places = self.places(distinct)
        reached = (distinct - self.times(places))[np.append(np.diff(places) > 0, True)]
        return bool(reached[-1] < 0.8 * np.median(reached))

    def usual_seasons(self) -> list[int]:
        """The steps in an hour, a day, a week and a year, where those are few enough to learn."""
        cycles = [12] if self.in_months else [STEPS["hour"][1], _DAY, _WEEK, 365 * _DAY if self.stride == _DAY else 0]
        cycles += [52 * _WEEK] * (self.stride % _WEEK == 0)
        return [c // self.stride for c in cycles if self.dated and c % self.stride == 0 and 1 < c // self.stride < 2000]

    def calendar(self, places: Array, length: int) -> dict[str, Array]:
        """Those of the month, the weekday and the hour that come round twice in a history of `length` steps."""
        times, span = self.times(places), np.ptp(self.times(np.array([0, length])))
        step, fields = span / length, {}
        if self.dated and step < 365 * _DAY <= span / 2:
            fields["month"] = _months(times) % 12
        if self.dated and step < _WEEK <= span / 2:
            fields["weekday"] = (times - _FIRST_MONDAY) // _DAY % 7
        if self.dated and step < _DAY <= span / 2:
            fields["hour"] = times // STEPS["hour"][1] % 24
        return fields

    def __str__(self) -> str:
        for name, (in_months, size) in reversed(STEPS.items()):
            if self.dated and in_months == self.in_months and self.stride % size == 0:
                return f"{self.stride // size} {name}{'s' * (self.stride > size)}"
        return f"{self.stride}{' microseconds' * self.dated}"


def _date_pattern(numbers: Array) -> str | None:
    """The pattern of keys such as 20240131 or 202401, if all the numbers are such."""
    for pattern, months, days in (("%Y%m%d", numbers // 100, numbers % 100), ("%Y%m", numbers, np.ones(1))):
        parts = (months // 100, 1900, 2199), (months % 100, 1, 12), (days, 1, 31)
        if all(least <= part.min() and part.max() <= most for part, least, most in parts):
            return pattern
    return None


def _months(times: Array) -> Array:
    return times.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def _month_starts(months: Array) -> Array:
    return months.astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)
