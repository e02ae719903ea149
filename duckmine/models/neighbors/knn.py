"""k nearest neighbours: the model is the cases themselves."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from duckmine.compute.allowance import check_fits
from duckmine.compute.arrays import Array, starts, to_arrow, to_lists, to_struct, to_text
from duckmine.errors import Error
from duckmine.features.cases import column_spans
from duckmine.features.distance import Space
from duckmine.features.feature import plain
from duckmine.features.sql_steps import SqlSteps
from duckmine.models.contract import Decide, Part, Predictor, Schema, Training
from duckmine.models.neighbors.searching import Index
from duckmine.models.neighbors.selecting import choose_k, condense
from duckmine.models.neighbors.voting import Vote

_NAMED_NEIGHBORS = 5
# The cases as stored and as loaded, their points, and those again in the order of the search.
_COPIES_IN_A_MODEL = 2


def learn(training: Training) -> "Neighbors":
    options, targets = training.options, training.target
    k = options["k"]
    if k and k > len(targets):
        raise Error(f"k is {k:,}, but source has only {len(targets):,} row(s) to learn from; lower it.")
    space = Space.learn(training.schema.features, training.cases, options, training.workers, training.notes)
    if options["condense"]:
        _check_fits(len(targets), 1, "condense compares all", space, training)
    else:
        _check_fits(len(targets), _COPIES_IN_A_MODEL, "knn keeps all", space, training)
    matrix = training.matrix()
    state = {"by_distance": options["vote"] == "distance", "linear": options["estimate"] == "linear"}
    vote, trials = Vote(training.classes, **state), list[tuple[int, float]]()
    rows: Array | slice = slice(None)
    if options["condense"]:
        k = k or 1
        rows = condense(space.points(matrix), space.summed, vote, k, training)
        _check_fits(len(rows), _COPIES_IN_A_MODEL, "condense still keeps", space, training)
        training.notes.append(f"Kept {len(rows):,} of {len(targets):,} rows, enough to decide the others rightly.")
    elif not k:
        k, trials = choose_k(Index(space.points(matrix), space.summed), vote, training)
    state |= {"space": space.stored, "k": k, "trials": trials, "cases": matrix[rows], "targets": targets[rows]}
    if options["id"]:
        ids, places = training.cases.codes("id")
        state |= {"id": options["id"], "ids": ids, "id_places": places[rows]}
    return Neighbors(training.schema, state)


def _check_fits(rows: int, copies: int, what: str, space: Space, training: Training) -> None:
    size = rows * copies * 8 * (len(space.features) + space.width)
    check_fits(size, training.workers.memory, f"{what} {rows:,} rows, which", "train on a sample, or use a forest")


def _respelled(name: str | None, places: dict[str | None, int]) -> int:
    """The place of an id that is a whole number of another type, as in a pandas column with a NULL: 3.0 for 3."""
    whole = re.fullmatch(r"(-?\d+)(\.0+)?", name or "")
    spellings = (whole[1], f"{whole[1]}.0") if whole else ()
    return next((places[each] for each in spellings if each in places), places[None])


class Neighbors(Predictor):
    def __init__(self, schema: Schema, state: dict[str, Any]) -> None:
        super().__init__(schema, state)
        self.space, self.k, self.targets = Space(schema.features, state["space"]), int(state["k"]), state["targets"]
        self.vote = Vote(len(schema.labels), state["by_distance"], state["linear"])
        self._ids, cases = [*state.get("ids", []), None], state["cases"]
        self._id_places = state.get("id_places", np.full(len(cases), -1))
        counts = {place: len(f.categories) for place, f in enumerate(schema.features) if f.is_category}
        if not (
            cases.shape == (len(self.targets), len(schema.features))
            and 1 <= self.k <= len(cases) == len(self._id_places)
            and -1 <= self._id_places.min() <= self._id_places.max() < len(self._ids) - 1
            and not any(((cases[:, place] < 0) | (cases[:, place] >= count)).any() for place, count in counts.items())
            and (not schema.labels or 0 <= self.targets.min() <= self.targets.max() < len(schema.labels))
        ):
            raise ValueError("its cases do not match its columns")

    @cached_property
    def _index(self) -> Index:
        return Index(self.space.points(self.state["cases"]), self.space.summed)

    @cached_property
    def _id_lookup(self) -> tuple[dict[str | None, int], Array]:
        """Each id's place, and how many cases have it. Unknown ids get the place after the last."""
        unknown = len(self._ids) - 1
        counts = np.bincount(self._id_places[self._id_places >= 0], minlength=unknown + 1)
        return {name: place for place, name in enumerate(self._ids)}, counts

    @cached_property
    def _texts(self) -> tuple[pa.Array, pa.Array]:
        """The ids, and the labels or else each case's amount."""
        labels = to_text(self.schema.labels) if self.schema.labels else to_arrow(self.targets).cast(pa.large_string())
        return to_text(self._ids), labels

    def summary(self) -> str:
        return f"the nearest {self.k:,} of {len(self.targets):,} cases"

    def outputs(self, matrix: Array) -> Array:
        queries = self.space.points(matrix)
        return self.vote.outputs(
            queries, self._index.points, self.targets, *self._index.nearest(queries, self.k, self.threads)
        )

    def neighbors(self, matrix: Array, rows: pa.Array) -> pa.Array:
        """For each row, a list of its k nearest cases but those that have its id. Ids and labels are text."""
        lookup, counts = self._id_lookup
        names = rows.field(self.state["id"]).to_pylist() if "id" in self.state else [None] * len(rows)
        own = np.array([lookup[name] if name in lookup else _respelled(name, lookup) for name in names], np.int64)
        places, distances = self._nearest(matrix, self.k + counts[own].max(initial=0))
        kept = self._id_places[places] != own[:, None]
        kept &= np.cumsum(kept, axis=1) <= self.k
        cases, (ids, labels) = places[kept], self._texts
        found = to_struct(
            id=ids.take(to_arrow(self._id_places[cases] % len(ids))),
            label=labels.take(to_arrow(self.targets[cases] if self.schema.labels else cases)),
            distance=to_arrow(distances[kept]),
        )
        return to_lists(starts(kept.sum(axis=1)), found)

    def _nearest(self, matrix: Array, k: int) -> tuple[Array, Array]:
        return self._index.nearest(self.space.points(matrix), k, self.threads)

    def _label(self, case: int) -> str:
        return self.schema.labels[self.targets[case]] if self.schema.labels else plain(self.targets[case], 6)

    def grounds(self, matrix: Array, chosen: Array) -> list[str]:
        def named(case: int, distance: float) -> str:
            name = self._ids[self._id_places[case]]
            words = f"{self._label(case)} at {distance:.3g}"
            return words if name is None else f"{self.state['id']} {name} ({words})"

        places, distances = self._nearest(matrix, min(self.k, _NAMED_NEIGHBORS))
        more = f" and {self.k - _NAMED_NEIGHBORS:,} more" if self.k > _NAMED_NEIGHBORS else ""
        return [
            f"; the most similar cases: {', '.join(map(named, cases, apart))}{more}"
            for cases, apart in zip(places.tolist(), distances.tolist(), strict=True)
        ]

    def contributions(self, matrix: Array, chosen: Array) -> Array:
        """How much lower the output would be if the column were NULL."""
        cells, amounts = (np.arange(len(matrix)), chosen), np.zeros(matrix.shape)
        outputs = self.outputs(matrix)[cells]
        for span in column_spans(self.schema.features):
            without = matrix.copy()
            without[:, span] = np.nan
            amounts[:, span.start] = np.round(outputs - self.outputs(without)[cells], 12)
        return amounts

    def importances(self) -> Array:
        """The part of each feature's spread that goes with the target."""
        points = self._index.points - self._index.points.mean(axis=0)
        if not self.schema.labels:
            return self.space.by_feature(np.square(np.einsum("r,rc->c", self.targets, points)))
        groups = (points[self.targets == label] for label in np.unique(self.targets))
        return self.space.by_feature(np.sum([len(rows) * np.square(rows.mean(axis=0)) for rows in groups], axis=0))

    def sql(self, steps: SqlSteps) -> list[str]:
        raise Error("to_sql cannot export a knn model, which is its training rows; use score, or another method.")

    def describe(self, decide: Decide) -> list[Part]:
        parts = [Part("neighbors", 1, self.summary(), rows=len(self.targets), value=self.k)]
        for place, label in enumerate(self.schema.labels):
            parts.append(Part("class", place + 1, f"cases of {label}", place, int((self.targets == place).sum())))
        measure = "accuracy" if self.schema.labels else "rmse"
        return parts + [
            Part("trial", k, f"leave-one-out {measure} with k = {k}", value=value) for k, value in self.state["trials"]
        ]


restore = Neighbors
