"""What the runs so far say about the candidates that have not run."""

from math import erfc
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .belief import Belief

_KEPT_HYPOTHESES = 16
_MOST_WEIGHED_RUNS = 48
_MOST_RUNS = 200
"""Beyond these, a sample of the runs stands for all, so that the cost of a choice stops growing."""
_NOISE = 0.01
_SLOW_NOISE = 0.15
"""For each unit of log time above the best: a slow run says little about the fast ones."""
_LEAST_GAIN = 0.01
"""A smaller improvement in log time counts for nothing."""
_OFFSET_VARIANCE = 1.0
_erfc = np.frompyfunc(erfc, 1, 1)
"""Importing scipy's takes longer than all the choices of a search."""


class Forecast(NamedTuple):
    excess: Array
    """The expected log time over the best run's."""
    gain: Array
    """The expected improvement on it."""


class Posterior:
    def __init__(self, belief: Belief, rows: Array, log_times: Array) -> None:
        order = np.argsort(log_times, kind="stable")
        self._belief, rows, excess = belief, rows[order], log_times[order] - log_times.min()
        self._offset = np.mean(excess - belief.log_time[rows])

        def factors(hypotheses: Array, most_runs: int) -> tuple[Array, Array, Array]:
            """The runs used and, for each hypothesis, their Cholesky factor and whitened errors."""
            used = np.unique(np.linspace(0, len(rows) - 1, most_runs).round().astype(int))
            runs, count = rows[used], len(used)
            noise = np.diag(_NOISE**2 + np.square(_SLOW_NOISE * excess[used]))
            # With the errors as a border, one factorisation also solves for them.
            bordered = np.full((len(hypotheses), count + 1, count + 1), 1e18)
            bordered[:, :-1, :-1] = np.tensordot(hypotheses, belief.covariances(runs, runs), 1)
            bordered[:, :-1, :-1] += noise + _OFFSET_VARIANCE
            bordered[:, -1, :-1] = excess[used] - belief.log_time[runs] - self._offset
            lower = np.linalg.cholesky(bordered)
            return runs, lower[:, :-1, :-1], lower[:, -1, :-1]

        _, lower, errors = factors(belief.hypotheses, _MOST_WEIGHED_RUNS)
        evidence = -np.square(errors).sum(axis=1) / 2 - np.log(np.diagonal(lower, 0, 1, 2)).sum(axis=1)
        kept, self._weights = _resampled(np.exp(evidence - evidence.max()))
        self._hypotheses = belief.hypotheses[kept]
        self._runs, lower, self._errors = factors(self._hypotheses, _MOST_RUNS)
        self._whiten = np.linalg.inv(lower)

    def rough_log_times(self) -> Array:
        """Of every row, up to a constant."""
        duals = (self._hypotheses.T * self._weights) @ np.einsum("hij,hi->hj", self._whiten, self._errors)
        return np.asarray(self._belief.log_time + self._belief.additive_mean(self._runs, duals))

    def forecast(self, rows: Array) -> Forecast:
        belief = self._belief
        shared = np.tensordot(self._hypotheses, belief.covariances(rows, self._runs), 1) + _OFFSET_VARIANCE
        whitened = shared @ self._whiten.transpose(0, 2, 1)
        excess = belief.log_time[rows] + self._offset + np.einsum("hri,hi->hr", whitened, self._errors)
        prior = self._hypotheses @ belief.variances(rows) + _OFFSET_VARIANCE
        spread = np.sqrt(np.maximum(prior - np.einsum("hri,hri->hr", whitened, whitened), 1e-8))
        z = -(excess + _LEAST_GAIN) / spread
        gain = spread * (
            z * _erfc(-z / np.sqrt(2)).astype(float) / 2 + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        )
        return Forecast(self._weights @ excess, self._weights @ gain)


def _resampled(weights: Array) -> tuple[Array, Array]:
    """The places at even steps of the cumulative weight, and the share of the steps that each has."""
    steps = (np.arange(_KEPT_HYPOTHESES) + 0.5) / _KEPT_HYPOTHESES * weights.sum()
    places, counts = np.unique(np.searchsorted(np.cumsum(weights), steps), return_counts=True)
    return places, counts / _KEPT_HYPOTHESES
