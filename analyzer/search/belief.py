"""How the model's errors on different candidates go together.

log(measured / predicted) is a sum of effects, each a Gaussian process. How large each effect is differs
from kernel to kernel, so the belief is a mixture of hypotheses about that. Pruning draws errors from the
mixture; the learner weighs the hypotheses by the runs, and so finds the parameters that matter.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..arrays import Array, distinct
from ..problem.model import LOCAL_NAMES, Candidates

_HYPOTHESES = 256
_TYPICAL_ROWS = 3000

# The typical size of each effect, in units of the model's log error.
_PRICES = 1.2
"""A resource is dearer or cheaper than the model has it."""
_CONTRAST = 1.2
"""Predicted differences are too large or too small."""
_BALANCE = 0.9
"""Candidates that load the resources in like proportions are off by like amounts."""
_OUTCOME = 0.12
"""Of the group's size and roundness, occupancy and registers."""
_CHOICE = 0.05
"""Of a parameter or a side of the group, where the model has caught what it does."""

_SURPRISE = 0.22
"""In log time: the effect of a choice that does something of which the model knows nothing."""
_MOST_SURPRISING = 0.5
"""The share of such choices lies between none and this."""
_LOG_SPREAD = 0.55
"""Of an effect's size between hypotheses, and again of all the sizes together."""
_LEAST_CONTRAST = 0.25
"""Of a predicted difference, in a scenario. One that is turned round would make the slowest a survivor."""
_BALANCE_REACH = 0.6
_AXIS_REACH = 2.0
"""In standard deviations of the logarithm of the axis."""


def thinned(order: Array, count: int) -> Array:
    """The first rows and, if there are more than `count`, ever sparser ones from further down."""
    if len(order) <= count:
        return order
    further = np.geomspace(count // 2, len(order) - 1, count // 2).astype(int)
    return order.take(distinct(np.arange(count // 2), further))


class _Effect(Protocol):
    def covariance(self, rows: Array, others: Array) -> Array: ...

    def variance(self, rows: Array) -> Array: ...

    def root(self, rows: Array) -> Array:
        """A matrix whose product with its own transpose is the covariance of `rows`."""


@dataclass(frozen=True)
class _Linear:
    features: Array

    def covariance(self, rows: Array, others: Array) -> Array:
        return np.asarray(self.features[rows].astype(float) @ self.features[others].T)

    def variance(self, rows: Array) -> Array:
        return np.asarray(np.square(self.features[rows]).sum(axis=1))

    def root(self, rows: Array) -> Array:
        return np.asarray(self.features[rows])

    def mean(self, others: Array, duals: Array) -> Array:
        return np.asarray(self.features @ (duals @ self.features[others]).astype(np.float32))


@dataclass(frozen=True)
class _Nearness:
    points: Array

    def covariance(self, rows: Array, others: Array) -> Array:
        a, b = (self.points[each].astype(float) / _BALANCE_REACH for each in (rows, others))
        squares = -2 * a @ b.T
        squares += np.square(a).sum(axis=1)[:, None]
        squares += np.square(b).sum(axis=1)
        distances = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
        return np.asarray(np.exp(np.negative(distances, out=distances), out=distances))

    def variance(self, rows: Array) -> Array:
        return np.ones(len(rows))

    def root(self, rows: Array) -> Array:
        covariance = self.covariance(rows, rows)
        covariance[np.diag_indices(len(rows))] += 1e-5
        return np.linalg.cholesky(covariance)


class Axis:
    """Half of a value's effect is its own, and half is shared with the numbers near it."""

    def __init__(self, column: Array, typical: Array) -> None:
        self.values, codes = np.unique(column, return_inverse=True)
        self.codes = codes.astype(np.min_scalar_type(len(self.values)))
        if self.values.dtype.kind in "OU":
            self._places = 100.0 * np.arange(len(self.values))
        else:
            logs = np.arcsinh(self.values.astype(float))
            self._places = logs / max(logs[codes[typical]].std(), 0.25) / _AXIS_REACH

    def covariance(self, rows: Array, others: Array) -> Array:
        codes, inverse = np.unique(self.codes[rows], return_inverse=True)
        return np.asarray(self._between(codes, self.codes[others])[inverse])

    def variance(self, rows: Array) -> Array:
        return np.ones(len(rows))

    def root(self, rows: Array) -> Array:
        codes, inverse = np.unique(self.codes[rows], return_inverse=True)
        return np.asarray(np.linalg.cholesky(self._between(codes, codes))[inverse])

    def mean(self, others: Array, duals: Array) -> Array:
        return np.asarray(
            (self._between(np.arange(len(self.values)), self.codes[others]) @ duals)[self.codes]
        )

    def _between(self, a: Array, b: Array) -> Array:
        return np.asarray((np.exp(-np.abs(self._places[a, None] - self._places[b])) + (a[:, None] == b)) / 2)


class Belief:
    def __init__(
        self,
        candidates: Candidates,
        time_ms: Array,
        terms: Mapping[str, Array],
        figures: Mapping[str, Array],
        log_error: float,
        rows: Array,
    ) -> None:
        """About the candidates at `rows`, which are best first. Its own rows are places in `rows`."""
        time_ms, local = time_ms[rows], candidates.local_size[rows]
        self.log_time = np.log(time_ms / time_ms[0])
        typical = thinned(np.arange(len(rows)), _TYPICAL_ROWS)
        settings = {name: column[rows] for name, column in candidates.settings.items()}
        sides = {
            name: side
            for name, side in zip(LOCAL_NAMES, local.T, strict=True)
            if not any(np.array_equal(side, column) for column in settings.values())
        }
        varied = {name: column for name, column in (settings | sides).items() if (column != column[0]).any()}
        self.choices = {name: Axis(column, typical) for name, column in varied.items()}
        amounts = local.prod(axis=1), 100 * figures["occupancy"][rows], figures["registers"][rows]
        outcomes = [*map(_coarse, amounts), (local & (local - 1) == 0).all(axis=1)]
        shares = np.array([term[rows] / time_ms for term in terms.values()], np.float32).T
        self._additive: list[_Linear | Axis] = [
            *self.choices.values(),
            *(Axis(column, typical) for column in outcomes),
            _Linear(shares),
            _Linear(self.log_time[:, None].astype(np.float32)),
        ]
        self._effects: list[_Effect] = [*self._additive, _Nearness(shares)]
        sizes = [_CHOICE] * len(varied) + [_OUTCOME] * len(outcomes) + [_PRICES, _CONTRAST, _BALANCE]
        self.hypotheses = _hypotheses(log_error * np.array(sizes), len(varied))
        """A row for each, with the variance of every effect."""

    def covariances(self, rows: Array, others: Array) -> Array:
        """Of each effect at unit size."""
        return np.array([effect.covariance(rows, others) for effect in self._effects])

    def variances(self, rows: Array) -> Array:
        return np.array([effect.variance(rows) for effect in self._effects])

    def additive_mean(self, others: Array, duals: Array) -> Array:
        """For every row, the part of the error that is cheap to compute. `duals` has a row an effect."""
        return np.asarray(sum(e.mean(others, own) for e, own in zip(self._additive, duals, strict=False)))

    def scenarios(self, count: int) -> Array:
        """Log times that could be the true ones, with a row a scenario."""
        rng, rows = np.random.default_rng(0), np.arange(len(self.log_time))
        roots = [effect.root(rows).astype(np.float32) for effect in self._effects]
        sizes = np.sqrt(self.hypotheses[np.arange(count) % _HYPOTHESES], dtype=np.float32)
        sizes = np.repeat(sizes, [root.shape[1] for root in roots], axis=1)
        draws = sizes * rng.standard_normal(sizes.shape, np.float32)
        contrast = sum(root.shape[1] for root in roots[: len(self._additive)]) - 1
        draws[:, contrast] = np.maximum(draws[:, contrast], _LEAST_CONTRAST - 1)
        return np.asarray(self.log_time.astype(np.float32) + draws @ np.hstack(roots).T)


def _coarse(amount: Array) -> Array:
    """To within an eighth, so that an axis has few values."""
    return np.asarray(np.exp(np.rint(8 * np.log1p(amount, dtype=float)) / 8))


def _hypotheses(sizes: Array, choices: int) -> Array:
    """In order of how much they put down to the choices, which are the first effects."""
    rng = np.random.default_rng(0)
    own, common = rng.normal(size=(_HYPOTHESES, len(sizes))), rng.normal(size=(_HYPOTHESES, 1))
    variances = np.square(sizes * np.exp(_LOG_SPREAD * (own + common)))
    surprising = rng.random((_HYPOTHESES, choices)) < _MOST_SURPRISING * rng.random((_HYPOTHESES, 1))
    surprises = _SURPRISE * np.exp(_LOG_SPREAD * rng.normal(size=(_HYPOTHESES, 1)))
    variances[:, :choices] += surprising * np.square(surprises)
    return np.asarray(variances[np.argsort(variances[:, :choices].sum(axis=1), kind="stable")])
