"""Scores one method's prediction against one table's times. docs/evaluation.md defines each score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array

FRACTIONS = ("pick1", "shape1", "shape3", "kept_best", "tuned")
COUNTS = ("refused", "missed")
COLUMNS = (*FRACTIONS, "kept", "spearman", "error", "error50", "coverage", *COUNTS)

_SWEEP_ROWS = 6
_SWEEP_SLOWDOWN = 2
_COUNTED_SURVIVORS = (3, 30)


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a method says of each candidate. The more it says, the more scores it gets."""

    cost: Array
    """Lower is better, and NaN is last. Ties are broken at random, in expectation."""
    predicted_ms: Array | None = None
    """NaN where it refuses the candidate."""
    low_ms: Array | None = None
    high_ms: Array | None = None
    kept: Array | None = None

    def take(self, rows: Array) -> "Prediction":
        return Prediction(**{name: column[rows] for name, column in vars(self).items() if column is not None})


@dataclass(frozen=True)
class Scores:
    values: Mapping[str, float]
    """Those of COLUMNS that apply."""
    curve: tuple[float, ...]
    """The fraction of the optimum after 1, 2, ... runs."""


@dataclass(frozen=True, eq=False)
class Truth:
    """What was measured of each candidate."""

    time_ms: Array
    """NaN where it did not compile."""
    sweep: Array
    """One number for all the candidates that differ only in their work-group shape."""
    absolute: bool


def score(prediction: Prediction, truth: Truth, runs: int, curve: Sequence[float] | None = None) -> Scores:
    """`curve` is that of a search. Without one, the candidates are run in the predicted order."""
    ran = np.isfinite(truth.time_ms)
    said, time_ms = prediction.take(ran), truth.time_ms[ran]
    cost = np.where(np.isnan(said.cost), np.inf, said.cost)
    pick1, *in_order = expected_best(cost, time_ms, [1, *(range(1, runs + 1) if curve is None else ())])
    curve = in_order if curve is None else curve
    values = {"pick1": pick1, **_shape_scores(cost, time_ms, truth.sweep[ran])}
    if curve:
        values["tuned"] = curve[-1]
    if said.kept is not None:
        values |= _survivor_scores(cost, time_ms, said.kept.astype(bool))
    ranked = said.cost if said.predicted_ms is None else said.predicted_ms
    known = ~np.isnan(ranked)
    values["spearman"] = spearman(ranked[known], time_ms[known])
    if prediction.predicted_ms is not None:
        values |= {"refused": (~known).sum(), "missed": (~np.isnan(prediction.predicted_ms[~ran])).sum()}
    if truth.absolute and known.any():
        values |= _error_scores(said.take(known), time_ms[known])
    return Scores({name: float(values[name]) for name in COLUMNS if name in values}, tuple(curve))


def expected_best(
    cost: Array, time_ms: Array, picks: Sequence[int], group: Array | None = None
) -> list[float]:
    """For each count in `picks`, the optimum over the best time among so many rows of lowest cost.

    This is the exact expectation over all the orders of tied rows, and the mean over the groups.
    """
    group = np.zeros(len(cost), int) if group is None else np.unique(group, return_inverse=True)[1]
    order = np.lexsort((time_ms, cost, group))
    cost, time_ms, group = cost[order], time_ms[order], group[order]
    tie = np.cumsum(np.append(False, (cost[1:] != cost[:-1]) | (group[1:] != group[:-1])))
    group_start, tie_start = np.searchsorted(group, group), np.searchsorted(tie, tie)
    group_size, tie_size = np.bincount(group)[group], np.bincount(tie)[tie]
    fraction = np.minimum.reduceat(time_ms, np.unique(group_start))[group] / time_ms
    faster = np.arange(len(cost)) - tie_start
    log_factorial = np.append(0, np.log(np.arange(1, len(cost) + 1)).cumsum())

    def log_choose(n: Array, k: Array) -> Array:
        return np.asarray(log_factorial[n] - log_factorial[k] - log_factorial[n - k])

    def after(count: int) -> float:
        drawn = np.minimum(count, group_size) - (tie_start - group_start)
        sure, assured = drawn > tie_size, np.zeros(group[-1] + 1)
        np.maximum.at(assured, group[sure], fraction[sure])
        # In the tie where the picks end, a row leads if it is drawn and none of the faster ones is.
        leads = ~sure & (drawn > 0) & (faster <= tie_size - drawn)
        n, k = tie_size[leads], drawn[leads]
        chance = np.exp(log_choose(n - 1 - faster[leads], k - 1) - log_choose(n, k))
        return float(chance @ np.maximum(fraction[leads], assured[group[leads]]) / len(assured))

    return [after(count) for count in picks]


def spearman(a: Array, b: Array) -> float:
    """0 where either is constant."""
    if len(np.unique(a)) < 2 or len(np.unique(b)) < 2:
        return 0.0
    return float(np.corrcoef(_ranks(a), _ranks(b))[0, 1])


def _ranks(values: Array) -> Array:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[inverse])


def _shape_scores(cost: Array, time_ms: Array, sweep: Array) -> dict[str, float]:
    good = np.unique(sweep[time_ms <= _SWEEP_SLOWDOWN * time_ms.min()])
    rows = np.isin(sweep, good) & (np.bincount(sweep)[sweep] >= _SWEEP_ROWS)
    if not rows.any():
        return {}
    shape1, shape3 = expected_best(cost[rows], time_ms[rows], (1, 3), sweep[rows])
    return {"shape1": shape1, "shape3": shape3}


def _survivor_scores(cost: Array, time_ms: Array, kept: Array) -> dict[str, float]:
    if not kept.any():
        return {"kept_best": 0, "kept": 0}
    (among_kept,) = expected_best(cost[kept], time_ms[kept], [np.clip(len(cost) // 4, *_COUNTED_SURVIVORS)])
    return {"kept_best": among_kept * time_ms.min() / time_ms[kept].min(), "kept": kept.sum()}


def _error_scores(said: Prediction, time_ms: Array) -> dict[str, float]:
    values: dict[str, float] = {}
    if said.predicted_ms is not None:
        errors = np.abs(said.predicted_ms / time_ms - 1)
        values |= {"error": errors.mean(), "error50": np.median(errors)}
    if said.low_ms is not None and said.high_ms is not None:
        values["coverage"] = ((said.low_ms <= time_ms) & (time_ms <= said.high_ms)).mean()
    return values


def combine(scores: Sequence[Scores]) -> Scores:
    """Each score's mean over those that have it; for counts of faults, the sum."""
    present = {name: [s.values[name] for s in scores if name in s.values] for name in COLUMNS}
    values = {n: sum(found) / (1 if n in COUNTS else len(found)) for n, found in present.items() if found}
    return Scores(values, tuple(np.mean([s.curve for s in scores], axis=0).tolist()))
