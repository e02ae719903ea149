"""What a method must provide, and what it is given. docs/architecture.md shows how to add one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import brief_kernel
from duckmine.compute.workers import Workers
from duckmine.features.cases import Cases
from duckmine.features.feature import Feature
from duckmine.features.sql_steps import SqlSteps


@dataclass(frozen=True)
class Schema:
    """What a model reads and what it answers."""

    task: str
    """'classification', 'regression' or 'clustering'."""
    features: Sequence[Feature]
    target: str = "cluster"
    labels: Sequence[str] = ()
    """The classes or the cluster numbers, as text, in order."""


@dataclass
class Brief:
    """What a method is asked to learn, apart from the rows."""

    options: dict[str, Any]
    """The call's checked arguments."""
    schema: Schema
    workers: Workers
    notes: list[str]
    """Sentences for the model's notes; a method adds to them."""

    @property
    def classes(self) -> int:
        return len(self.schema.labels)

    def random(self, stream: int = 0) -> np.random.Generator:
        """Parallel pieces of work take a stream each, so that results do not depend on the threads."""
        return np.random.default_rng([self.options["seed"], stream, 1])


@dataclass
class Training(Brief):
    """What a method's `learn(training) -> Predictor` is given."""

    cases: Cases
    target: Array
    """For each case, its place among the labels (int32) or its value (float64). Empty for clustering."""
    validation: tuple[Cases, Array] | None = None
    last_use: bool = False
    """Nothing will read `cases` afterwards, so a method may release its columns."""

    def matrix(self) -> Array:
        return self.cases.matrix(self.schema.features, self.workers)


class Part(NamedTuple):
    """A row of `describe`."""

    kind: str
    number: int
    description: str
    prediction: float = np.nan
    """A place among the labels, or an estimate."""
    rows: float = np.nan
    confidence: float = np.nan
    value: float = np.nan


class Predictor:
    """A fitted method. It is used from several threads at once, so it does not change after it is made.

    `matrix` is always float64, with a row for each case and a column for each feature of the schema.
    """

    threads = 1
    """The `threads` setting of the last query to load it, for a method whose batches are slow enough to split."""

    def __init__(self, schema: Schema, state: dict[str, Any]) -> None:
        """`state` is all that is stored: NumPy arrays and JSON values, by name.

        It may come from a damaged table. Raise ValueError rather than let a kernel index out of bounds.
        """
        self.schema, self.state = schema, state

    def summary(self) -> str:
        """A few words on its size and fit."""
        raise NotImplementedError

    def outputs(self, matrix: Array) -> Array:
        """For each row, the probability of each label, or one column with the estimate."""
        raise NotImplementedError

    def choices(self, matrix: Array, decide: "Decide") -> Array:
        """The place of each row's label. A method may know a quicker way to the same answers."""
        return decide(self.outputs(matrix))

    def sql(self, steps: SqlSteps) -> list[str]:
        """An expression for each column of `outputs`."""
        raise NotImplementedError

    def contributions(self, matrix: Array, chosen: Array) -> Array:
        """How much each feature raised each row's output number `chosen[row]`."""
        raise NotImplementedError

    def grounds(self, matrix: Array, chosen: Array) -> list[str] | None:
        """For each row, the words that follow its prediction in `explain`. None lists its largest contributions."""
        return None

    def importances(self) -> Array:
        """A weight, not negative, for each feature."""
        raise NotImplementedError

    def describe(self, decide: "Decide") -> list[Part]:
        raise NotImplementedError


class Decide:
    """Chooses a label from probabilities: the likeliest, or the cheapest if errors have `costs[actual, predicted]`."""

    # Scores this close are a tie, which the first label wins. So the order of a sum cannot change a prediction.
    TIE = 1e-9

    def __init__(self, costs: Array | None = None) -> None:
        self._gains = None if costs is None else -costs / max(costs.max(), 1e-300)

    def __call__(self, outputs: Array) -> Array:
        scores = outputs if self._gains is None else np.einsum("ra,ap->rp", outputs, self._gains)
        return _first_of_the_best(np.ascontiguousarray(scores), self.TIE)

    def sql(self, outputs: list[str], steps: SqlSteps) -> str:
        """The place of the chosen label."""
        scores = outputs
        if self._gains is not None:
            scores = steps.add(
                steps.total([f"{steps.literal(gain)} * {output}" for gain, output in zip(gains, outputs, strict=True)])
                for gains in self._gains.T
            )
        [enough] = steps.add([f"{steps.greatest(scores)} - {self.TIE}"])
        return f"CASE {' '.join(f'WHEN {score} >= {enough} THEN {place}' for place, score in enumerate(scores))} END"


@brief_kernel
def _first_of_the_best(scores: Array, tie: float) -> Array:
    chosen = np.empty(len(scores), np.int64)
    for row in range(len(scores)):
        best, place = scores[row, 0], 0
        for label in range(1, scores.shape[1]):
            best = max(best, scores[row, label])
        for label in range(scores.shape[1] - 1, -1, -1):
            place = label if scores[row, label] >= best - tie else place
        chosen[row] = place
    return chosen
