"""Gradient boosting by Newton steps: log loss for classes, squared error for estimates."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from duckmine.compute.arrays import Array
from duckmine.compute.jit import lean_kernel
from duckmine.compute.maths import rough_exp
from duckmine.compute.workers import Workers
from duckmine.features.cases import dealing_order
from duckmine.models.contract import Predictor, Training
from duckmine.models.trees import grower, histograms, targets
from duckmine.models.trees.binning import Binned, bin_cases
from duckmine.models.trees.ensemble import Ensemble, assemble
from duckmine.models.trees.layout import BEGIN, CHILDREN, END, FIRST, MOMENTS, ROW_MASK, Settings, Tree
from duckmine.models.trees.walking import leaves_of_bins

restore = Ensemble

SUM, LOGISTIC, SOFTMAX = range(3)
_LINKS = ("sum", "logistic", "softmax")
_BINS = 255
_DEFAULT_ROUNDS, _MOST_ROUNDS = 100, 1000
_PATIENCE = 20
# Smaller tables choose the number of rounds by cross-validation, and then learn from every row.
_HOLD_OUT_FROM = 20_000
_FOLDS = 4
_ROWS_PER_MEMBER = 8000
_LARGEST_TEAM = 8


def learn(training: Training) -> Predictor:
    options, count, workers = training.options, len(training.cases), training.workers
    bins = min(_BINS, max(48, count // 8))
    binned = bin_cases(training.cases, training.schema.features, bins, workers, training.last_use)
    stops_early = options["early_stopping"] and count >= 10 * _FOLDS
    rounds = options["trees"] or (_MOST_ROUNDS if stops_early else _DEFAULT_ROUNDS)
    everyone = np.arange(count)
    losses: Array = np.zeros(0)
    dealt = dealing_order(training.target, bool(training.classes and stops_early))

    def holding_out(rows: Array, workers: Workers) -> _Booster:
        return _Booster(training, binned, np.delete(everyone, rows), np.sort(rows), workers)

    if stops_early and count >= _HOLD_OUT_FROM:
        booster = holding_out(dealt[9::10], workers)
        rounds, losses = _best_rounds([booster], rounds, workers)
        training.notes.append("A tenth of the rows chose the number of trees, and was not learned from.")
    else:
        if stops_early:
            trials = [holding_out(dealt[fold::_FOLDS], workers.alone()) for fold in range(_FOLDS)]
            rounds, losses = _best_rounds(trials, rounds, workers)
        booster = _Booster(training, binned, everyone, everyone[:0], workers)
        booster.advance_to(rounds)
    trees, values = zip(*booster.trees[: rounds * len(booster.base)], strict=True)
    facts = {"held_out_loss": float(losses[rounds - 1])} if stops_early else {}
    state = {"link": _LINKS[booster.link], "base": booster.base.tolist(), "facts": facts, "held_out_losses": losses}
    return Ensemble(training.schema, assemble(trees, values, binned) | state)


def _best_rounds(boosters: list["_Booster"], most: int, workers: Workers) -> tuple[int, Array]:
    """Boost until the loss on held-out rows has not fallen for a while. Gives the best round, and each one's loss."""
    done = best = 0
    while done < most and done < best + _PATIENCE:
        done = min(most, best + _PATIENCE + _PATIENCE // 2)
        workers.map(partial(_Booster.advance_to, rounds=done), boosters)
        losses = np.mean([booster.losses for booster in boosters], axis=0)
        best = int(np.flatnonzero(losses <= losses.min() + 1e-4 * losses[0])[0]) + 1
    return best, losses


@dataclass
class _Member:
    """One thread's share of the rows."""

    grower: grower.Grower
    entries: Array
    span: slice
    held_out: Array
    held_scores: Array


class _Booster:
    def __init__(self, training: Training, binned: Binned, learned: Array, held_out: Array, workers: Workers) -> None:
        workers.checkpoint()
        options, classes, count = training.options, training.classes, len(training.cases)
        self.link = SUM if classes == 0 else LOGISTIC if classes == 2 else SOFTMAX
        self.trees: list[tuple[Tree, Array]] = []
        self.losses: list[float] = []
        self._binned, self._workers, self._target = binned, workers, training.target.astype(np.float64, copy=False)
        self._seed, self._rate = options["seed"], options["learning_rate"]
        if classes:
            shares = (np.bincount(training.target[learned], minlength=classes) + 1e-3) / len(learned)
            self.base = np.log(shares[1:] / shares[0] if classes == 2 else shares)
        else:
            self.base = np.array([training.target[learned].mean()])
        # Residuals shrink, so a few times the largest at the start bounds them all.
        self._largest_gradient = 1.0 if classes else 4 * float(np.abs(training.target - self.base[0]).max())
        self._scores = np.repeat(self.base[:, None], count, axis=1)
        self._normalisers = np.empty((2, count if self.link == SOFTMAX else 0))

        count_bits, features = count.bit_length(), len(binned.features)
        settings = Settings(
            MOMENTS,
            classes=0,
            max_depth=options["max_depth"] or Settings._field_defaults["max_depth"],
            max_leaves=options["max_leaves"],
            min_leaf=float(options["min_leaf"] or min(20, max(1, count // 100))),
            features_per_split=options["max_features"]
            or (features if count >= _HOLD_OUT_FROM else round(features**0.5) + 1),
            l2=1.0 if classes else 0.0,
            category_prior=10.0,
            gradient_unit=targets.fixed_point_unit(self._largest_gradient, count),
            hessian_unit=2.0 ** -min(30, 62 - 2 * count_bits),
            count_bits=count_bits,
        )
        rows = targets.rows_of(binned, np.empty((count, 2), np.int64))
        team = max(1, min(workers.threads, _LARGEST_TEAM, len(learned) // _ROWS_PER_MEMBER))
        if grower.histogram_slots(rows, settings) <= settings.max_leaves:
            team = 1  # A team needs a histogram for every leaf.
        exchange = np.empty((2, team, grower.histogram_lanes(rows.offsets, settings)), np.int64)
        self._arrivals = histograms.new_arrivals(team)
        self._members = [
            _Member(
                grower.Grower(rows, settings._replace(team=team, rank=rank), len(own), exchange, self._arrivals),
                grower.entries_of(own),
                slice(int(own[0]), int(own[-1]) + 1),
                held,
                np.repeat(self.base[:, None], len(held), axis=1),
            )
            for rank, (own, held) in enumerate(
                zip(np.array_split(learned, team), np.array_split(held_out, team), strict=True)
            )
        ]

    def advance_to(self, rounds: int) -> None:
        """In stretches of a fraction of a second, between which the work can be interrupted."""
        stretch = max(1, 200_000_000 // ((self._binned.by_row.size + 100_000) * len(self.base)))
        while (done := len(self.trees) // len(self.base)) < rounds:
            self._workers.activity = f"boosting, round {done}"
            numbers = range(done, min(rounds, done + stretch))
            results = self._workers.together(partial(self._boost, numbers), len(self._members))
            self.trees += results[0][0]
            if held := sum(len(member.held_out) for member in self._members):
                unit = self._loss_unit(held)
                self.losses += [
                    sum(totals) * unit / held for totals in zip(*(totals for _, totals in results), strict=True)
                ]

    def _loss_unit(self, rows: int) -> float:
        """Losses are added up as integers, so that the team's size cannot change their sum."""
        return float(
            np.ldexp(
                1.0, np.frexp(1000.0 if self.link != SUM else self._largest_gradient**2)[1] + rows.bit_length() - 62
            )
        )

    def _boost(self, rounds: range, rank: int) -> tuple[list[tuple[Tree, Array]], list[int]]:
        member, trees, losses = self._members[rank], [], []
        settings, first, last = member.grower.settings, member.span.start, member.span.stop
        held_in_all = sum(len(each.held_out) for each in self._members)
        try:
            for number in rounds:
                if self.link == SOFTMAX:
                    _normalise(self._scores, first, last, self._normalisers)
                for label, scores in enumerate(self._scores):
                    if self._workers.stop[0]:  # A team cannot pause, but a round of many classes can be long.
                        self._workers.checkpoint()
                    _set_gradients(
                        self.link,
                        label,
                        scores,
                        self._normalisers,
                        self._target,
                        first,
                        last,
                        self._largest_gradient,
                        settings,
                        member.grower.rows.addends.ravel(),
                    )
                    tree = member.grower.grow(member.entries, hash((self._seed, number, label)) % 2**63)
                    values = np.empty((len(tree.nodes), 1))
                    _take_step(tree, member.grower.scratch.entries, self._rate, settings.l2, values, scores)
                    if held_in_all:
                        member.held_scores[label] += values[
                            leaves_of_bins(tree, self._binned.by_row, member.held_out), 0
                        ]
                    trees.append((tree, values))
                if held_in_all:
                    truth = self._target[member.held_out]
                    losses.append(_total_loss(self.link, member.held_scores, truth, self._loss_unit(held_in_all)))
        except BaseException:
            histograms.leave_team(self._arrivals, rank)
            raise
        return trees, losses


@lean_kernel
def _normalise(scores: Array, first: int, last: int, normalisers: Array) -> None:
    """Each row's highest score, and the sum of the exponentials of its scores less that."""
    rows = range(np.uint64(first), np.uint64(last))
    for row in rows:
        normalisers[0, row], normalisers[1, row] = -np.inf, 0.0
    for label in range(len(scores)):
        for row in rows:
            normalisers[0, row] = max(normalisers[0, row], scores[label, row])
    for label in range(len(scores)):
        for row in rows:
            normalisers[1, row] += rough_exp(scores[label, row] - normalisers[0, row])


@lean_kernel
def _set_gradients(
    link: int,
    label: int,
    scores: Array,
    normalisers: Array,
    target: Array,
    first: int,
    last: int,
    largest: float,
    settings: Settings,
    lanes: Array,
) -> None:
    per_gradient, per_hessian = 1 / settings.gradient_unit, 1 / settings.hessian_unit
    rows, two = range(np.uint64(first), np.uint64(last)), np.uint64(2)
    if link == SUM:
        for row in rows:
            lanes[two * row] = np.int64(min(max(target[row] - scores[row], -largest), largest) * per_gradient)
            lanes[two * row + np.uint64(1)] = (np.int64(per_hessian) << settings.count_bits) | 1
        return
    positive = 1 if link == LOGISTIC else label
    for row in rows:
        if link == LOGISTIC:
            chance = 1 / (1 + rough_exp(-scores[row]))
        else:
            chance = rough_exp(scores[row] - normalisers[0, row]) / normalisers[1, row]
        lanes[two * row] = np.int64(((target[row] == positive) - chance) * per_gradient)
        lanes[two * row + np.uint64(1)] = (
            np.int64(chance * (1 - chance) * per_hessian + 0.5) << settings.count_bits
        ) | 1


@lean_kernel
def _take_step(tree: Tree, entries: Array, rate: float, l2: float, values: Array, scores: Array) -> None:
    """Fill in each node's value, in single precision like a forest's, and add each leaf's to its rows' scores."""
    nodes = tree.nodes
    for node in range(len(nodes)):
        values[node, 0] = np.float32(rate * tree.sums[node, 0] / (tree.sums[node, 1] + l2))
    for parent in range(len(nodes)):
        first, children = nodes[parent, FIRST], nodes[parent, CHILDREN]
        for node in range(first, first + children) if parent or children else range(1):
            if nodes[node, CHILDREN] == 0:
                value = values[node, 0]
                for at in range(np.uint64(nodes[node, BEGIN]), np.uint64(nodes[node, END])):
                    scores[np.uint64(entries[at] & ROW_MASK)] += value


@lean_kernel
def _total_loss(link: int, scores: Array, target: Array, unit: float) -> int:
    total = 0
    for row in range(len(target)):
        if link == SUM:
            loss = (target[row] - scores[0, row]) ** 2
        elif link == LOGISTIC:
            loss = np.log(1 + rough_exp(scores[0, row] * (1 - 2 * target[row])))
        else:
            odds = 0.0
            for label in range(len(scores)):
                odds += rough_exp(scores[label, row] - scores[np.int64(target[row]), row])
            loss = np.log(odds)
        total += np.int64(loss / unit)  # type: ignore[assignment]
    return total
