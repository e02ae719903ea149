"""What a cluster is, in the columns' own units."""

from typing import NamedTuple

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.features.distance import Space

_MOST_TRAITS = 4
# A trait is worth naming if it sets the cluster apart by this share of what the strongest one does.
_WORTH_NAMING = 0.15


class Trait(NamedTuple):
    words: str
    contrast: str
    """The same, as what sets the cluster apart."""
    value: float = np.nan
    share: float = np.nan


class Profiles:
    def __init__(self, space: Space, centres: Array, middle: Array) -> None:
        self._space, self._centres, self._middle = space, centres, middle

    def traits(self, cluster: int) -> list[Trait]:
        return [self._trait(cluster, place) for place in range(len(self._space.axes))]

    def distinction(self, cluster: int) -> str:
        """The columns in which the centre lies farthest from the average row."""
        gaps = np.sqrt(np.add.reduceat(np.square(self._centres[cluster] - self._middle), self._space.firsts[:-1]))
        strongest = np.argsort(-gaps, kind="stable")[:_MOST_TRAITS]
        named = [place for place in strongest if gaps[place] > max(_WORTH_NAMING * gaps.max(), 1e-9)]
        return ", ".join(self._trait(cluster, place).contrast for place in named) or "like the average row"

    def typical(self, cluster: int, place: int) -> tuple[str, str]:
        """A number's value in the cluster and overall, as text."""
        feature, (value, usual) = self._space.features[self._space.axes[place].feature], self._values(cluster, place)
        # Points are float32, so a mean of zeros comes back as a speck.
        speck = 1e-6 * abs(value - usual)
        shown, against = (feature.show(each if abs(each) > speck else 0.0, 3) for each in (value, usual))
        return shown, against

    def category(self, place: int, slot: int) -> str:
        """The condition that one of a category column's coordinates stands for."""
        axis, firsts = self._space.axes[place], self._space.firsts
        feature = self._space.features[axis.feature]
        if slot < len(axis.codes):
            return feature.phrase_among([axis.codes[slot]])
        return f"{feature.name} is {'unknown' if firsts[place] + slot == firsts[place + 1] - 1 else 'a rare value'}"

    def _values(self, cluster: int, place: int) -> list[float]:
        scale, first = self._space.axes[place].scale, self._space.firsts[place]
        assert scale
        return scale.undo(np.array([self._centres[cluster, first], self._middle[first]])).tolist()

    def _trait(self, cluster: int, place: int) -> Trait:
        space, axis = self._space, self._space.axes[place]
        feature, span = space.features[axis.feature], slice(*space.firsts[place : place + 2])
        own, overall = self._centres[cluster, span], self._middle[span]
        if axis.scale:
            (value, usual), (shown, against) = self._values(cluster, place), self.typical(cluster, place)
            is_time = feature.kind in ("date", "moment", "time")
            side = (("low", "high"), ("early", "late"))[is_time][value > usual]
            return Trait(
                f"{feature.name} is about {shown} ({against} overall)",
                f"{side} {feature.name} ({shown} against {against})",
                np.nan if is_time else value,
            )
        own, overall = np.abs(own) / space.height(axis), np.abs(overall) / space.height(axis)

        def phrase(slot: int) -> str:
            return f"{self.category(place, slot)} ({own[slot]:.0%} against {overall[slot]:.0%})"

        return Trait(phrase(int(own.argmax())), phrase(int((own - overall).argmax())), share=min(own.max(), 1.0))
