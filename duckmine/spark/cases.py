"""Training rows that stay on the executors."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import Column, DataFrame, functions

from duckmine.compute.arrays import Array, nulls, starts, to_arrow, to_numbers, view
from duckmine.compute.workers import Workers
from duckmine.database.sources import Table
from duckmine.features import shuffling
from duckmine.features.cases import Cases, fields
from duckmine.features.source import Batch, Sums
from duckmine.features.surveys import MOST_COUNTED, Counts
from duckmine.models.queries import TrainingPlan
from duckmine.spark import frames, partitions

Made = TypeVar("Made")

_BLOCK_ROWS, _CELLS_PER_TASK = 65_536, 50_000_000
# One pass then brings all the samples that a method usually asks for.
_LEAST_SAMPLE = 50_000
_COPIES = "__dm_copies"


class Block(NamedTuple):
    rows: Batch
    keys: Array
    """See `features.shuffling`."""

    def picked(self, places: Array) -> "Block":
        inputs, target = self.rows
        taken = to_arrow(places)
        return Block(Batch(inputs.take(taken), None if target is None else target.take(taken)), self.keys[places])


@dataclass(frozen=True)
class Census:
    rows: int = 0
    without_target: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    lowest: float = np.inf
    highest: float = -np.inf
    total: float = 0.0
    """These three are of a target that is an amount."""

    def plus(self, other: "Census") -> "Census":
        labels = self.labels + other.labels if len(self.labels) <= MOST_COUNTED else self.labels
        bounds = min(self.lowest, other.lowest), max(self.highest, other.highest)
        return Census(
            self.rows + other.rows,
            self.without_target + other.without_target,
            labels,
            *bounds,
            self.total + other.total,
        )


class SpreadCases:
    """A `CaseSource` whose order is that of the same rows on one machine. `cleanup` frees what Spark keeps for it."""

    def __init__(self, plan: TrainingPlan, table: Table, source: DataFrame, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        counted = frames.kept(_blocks(plan, table, source), cleanup)
        self.census: Census = counted.values().treeAggregate(Census(), Census.plus, Census.plus)
        merged = frames.in_few_tasks(counted, len(self) * len(plan.inputs) // _CELLS_PER_TASK)
        self._blocks = merged.keys().filter(lambda block: len(block.keys) > 0)
        self._sample: Cases | None = None

    def __len__(self) -> int:
        return self.census.rows

    def first(self, rows: int) -> Cases:
        """Keys are spread evenly, so the first lie under a bound that is known beforehand."""
        rows, share = min(rows, len(self)), max(rows, _LEAST_SAMPLE) * 1.05 / max(len(self), 1)
        while self._sample is None or len(self._sample) < rows:
            bound, share = np.uint64(min(int(share * 2**64), 2**64 - 1)), 2 * share
            found = self._blocks.map(lambda block, bound=bound: block.picked(np.flatnonzero(block.keys <= bound)))
            self._sample = _as_cases(found.collect())
        return self._sample.first(rows)

    def fold(
        self,
        columns: Sequence[str],
        work: Callable[[Batch], Sums],
        merge: Callable[[Sums, Sums], Sums],
        workers: Workers,
    ) -> Sums:
        return self._blocks.map(lambda block: work(block.rows)).treeReduce(merge)

    def converted(self, convert: Callable[[Block], Made]) -> RDD[Made]:
        """What `convert` makes of each block, kept for many passes."""
        return frames.kept(self._blocks.map(convert), self._cleanup)


def _blocks(plan: TrainingPlan, table: Table, source: DataFrame) -> RDD[tuple[Block, Census]]:
    """Equal rows are brought together first, since a row's key depends on its number among them."""
    names = [each.name for each in plan.inputs] + [plan.target.name] * (plan.task != "clustering")
    sql, seed = plan.rows(table), plan.options["seed"]

    def pack(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[Block, Census]]:
        for run in partitions.gathered(batches, len, _BLOCK_ROWS):
            copies = np.concatenate([view(batch[_COPIES], np.int64) for batch in run])
            rows = pa.concat_arrays([batch.column(0) for batch in partitions.query(sql, run)])
            yield from map(_counted, _with_copies(rows, copies, seed))

    def spelled(name: str) -> Column:
        """Grouped under its collation, one spelling would stand for the others."""
        value = frames.column(source, name)
        return functions.collate(value, "UTF8_BINARY") if frames.is_collated(source, name) else value

    plain = source.select(*(spelled(name).alias(f"c{place}") for place, name in enumerate(names)))
    distinct = plain.groupBy(*plain.columns).count().toDF(*names, _COPIES)
    return frames.batches(distinct, [*names, _COPIES]).mapPartitions(pack)


def _with_copies(rows: pa.Array, copies: Array, seed: int) -> Iterator[Block]:
    parts, firsts = fields(rows), starts(copies)
    distinct = Block(Batch(parts["inputs"], parts.get("target")), np.empty(len(rows), np.uint64))
    shuffling.set_keys(view(parts["hash"], np.uint64), seed, distinct.keys)
    if firsts[-1] == len(rows):
        yield distinct
        return
    for first in range(0, firsts[-1], 2 * _BLOCK_ROWS):
        numbers = np.arange(first, min(first + 2 * _BLOCK_ROWS, firsts[-1]))
        places = np.searchsorted(firsts, numbers, "right") - 1
        block = distinct.picked(places)
        yield block._replace(keys=shuffling.copies_keys(block.keys, numbers - firsts[places]))


def _counted(block: Block) -> tuple[Block, Census]:
    """Without the rows whose target is unknown."""
    target, count = block.rows.target, len(block.keys)
    if target is None:
        return block, Census(count)
    if target.type == pa.float64():
        known = np.isfinite(amounts := to_numbers(target))
        amounts = amounts[known]
        census = Census(lowest=amounts.min(initial=np.inf), highest=amounts.max(initial=-np.inf), total=amounts.sum())
    else:
        known, (labels, rows) = ~nulls(target), Counts.of(target)
        census = Census(labels=Counter(dict(zip(labels.to_pylist(), rows.tolist(), strict=True))))
    block = block if known.all() else block.picked(np.flatnonzero(known))
    return block, replace(census, rows=len(block.keys), without_target=count - len(block.keys))


def _as_cases(blocks: list[Block]) -> Cases:
    inputs, targets = zip(*(block.rows for block in blocks), strict=True)
    roles = {} if targets[0] is None else {"target": pa.chunked_array([pa.concat_arrays(targets)])}
    keys = np.concatenate([block.keys for block in blocks])
    return Cases(
        fields(pa.chunked_array([pa.concat_arrays(inputs)])), roles, shuffling.order_by(keys), shuffling.lots_of(keys)
    )
