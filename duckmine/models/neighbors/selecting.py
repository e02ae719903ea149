"""Choosing how many neighbours to ask, and which cases to keep."""

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.models.contract import Decide, Training
from duckmine.models.metrics import squared_error
from duckmine.models.neighbors.searching import Index
from duckmine.models.neighbors.voting import Vote

_CANDIDATES = (1, 3, 5, 7, 9, 11, 15, 21, 31, 45, 65)
_LINEAR_CANDIDATES = (5, 10, 20, 40, 80, 160)
_LEFT_OUT_ROWS, _PIECE_ROWS = 5000, 512


def choose_k(index: Index, vote: Vote, training: Training) -> tuple[int, list[tuple[int, float]]]:
    """The k that does best on rows left out one at a time, and the accuracy or rmse of each k tried."""
    points, targets = index.points, training.target
    candidates = [k for k in (_LINEAR_CANDIDATES if vote.linear else _CANDIDATES) if k < len(points)]
    if not candidates:
        return len(points), []
    tested = np.arange(min(len(points), _LEFT_OUT_ROWS))

    def answers(first: int) -> Array:
        rows = tested[first : first + _PIECE_ROWS]
        places, distances = index.nearest(points[rows], candidates[-1] + 1)
        others = np.argsort(places == rows[:, None], axis=1, kind="stable")
        places, distances = (np.take_along_axis(each, others, axis=1) for each in (places, distances))
        return np.array(
            [vote.outputs(points[rows], points, targets, places[:, :k], distances[:, :k]) for k in candidates]
        )

    outputs = np.concatenate(training.workers.map(answers, tested[::_PIECE_ROWS], "choosing k"), axis=1)
    losses = np.array([squared_error(each, targets[tested]) for each in outputs])
    figures = np.sqrt(losses)
    if vote.classes:
        figures = np.array([np.mean(Decide()(each) == targets[tested]) for each in outputs])
        # The error rate alone jumps from one k to the next, and the probabilities' error alone favours a large k.
        losses = losses / 2 + 1 - figures
    k = candidates[losses.argmin()]
    training.notes.append(f"Chose k = {k} by leaving out {len(tested):,} rows in turn; describe shows the trials.")
    return k, list(zip(candidates, figures.tolist(), strict=True))


def condense(points: Array, summed: bool, vote: Vote, k: int, training: Training) -> Array:
    """Hart's rule, in batches: keep a case if those kept so far decide it wrongly, until they decide all rightly."""
    targets, kept = training.target, np.arange(len(points)) < k
    kept[np.unique(targets, return_index=True)[1]] = True
    cases = np.flatnonzero(kept)
    index, grew = Index(points[cases], summed), True
    while grew:
        waiting, grew = np.flatnonzero(~kept), False
        while len(waiting):
            training.workers.checkpoint()
            rows, waiting = np.split(waiting, [min(8 + len(cases) // 4, 4096)])
            outputs = vote.outputs(points[rows], index.points, targets[cases], *index.nearest(points[rows], k))
            if len(wrong := rows[Decide()(outputs) != targets[rows]]):
                kept[wrong], grew = True, True
                cases = np.flatnonzero(kept)
                index = Index(points[cases], summed)
    return cases
