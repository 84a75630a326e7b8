"""How the model's errors on different candidates go together: a Gaussian process on log(measured/predicted).

The error is a sum of features with independent standard normal weights, times `Ranking.log_error`. Pruning
draws the weights at random; the learner infers them from runs.
"""

from collections.abc import Mapping

import numpy as np

from ..arrays import Array
from ..problem.model import Candidates

POOL = 3000
_WAVES = 384
_MOST_LEVELS = 12

# How much of the error each kind of feature explains.
_PRICES = 1.4
"""A resource is dearer or cheaper than the model has it."""
_CONTRAST = 0.7
"""Predicted differences are too large or too small."""
_TRENDS = 0.45
_LEVELS = 0.3
"""One value of a parameter, or one width, has an effect of its own."""
_INTERPLAY = 0.7
_INTERPLAY_FREQUENCY = 1.5
OWN = 0.1
"""What a candidate shares with no other."""


def pool_of(time_ms: Array) -> Array:
    """The best rows and, in a large space, ever sparser ones from further down; best first."""
    order = np.argsort(time_ms, kind="stable")[: np.isfinite(time_ms).sum()]
    if len(order) <= POOL:
        return order
    further = np.geomspace(POOL // 3, len(order) - 1, POOL - POOL // 3).astype(int)
    return order.take(np.union1d(np.arange(POOL // 3), further))


class Belief:
    def __init__(
        self, candidates: Candidates, time_ms: Array, terms: Mapping[str, Array], figures: Mapping[str, Array]
    ) -> None:
        """`time_ms` is not finite for a refused candidate."""
        self.pool = pool = pool_of(time_ms)
        self._time_ms, self._terms = time_ms, list(terms.values())
        local = candidates.local_size
        settings = [
            column if column.dtype.kind == "i" else np.unique(column, return_inverse=True)[1]
            for column in candidates.settings.values()
        ]
        sides = [side for side in local.T if not any(np.array_equal(side, column) for column in settings)]
        choices = [column for column in settings + sides if np.ptp(column[pool]) > 0]
        outcomes = [local[:, 0] * local[:, 1] * local[:, 2], 100 * figures["occupancy"], figures["registers"]]
        self._axes = choices + outcomes
        logs = self._logs(pool)
        self._centre, self._scale = logs.mean(axis=0), np.maximum(logs.std(axis=0), 0.25)
        levels = [(column, np.unique(column[pool])) for column in choices]
        self._levels = [(column, values) for column, values in levels if len(values) <= _MOST_LEVELS]
        self._least_ms = time_ms[pool].min()
        rng = np.random.default_rng(0)
        self._frequencies = rng.normal(size=(len(self._axes), _WAVES // 2)).astype(np.float32)
        self._frequencies *= rng.gamma(3, 1 / 3, _WAVES // 2)  # so that effects come at several scales

    def features(self, rows: Array) -> Array:
        """The additive ones first."""
        phases = self._places(rows) @ self._frequencies * np.float32(_INTERPLAY_FREQUENCY)
        waves = np.hstack([np.cos(phases), np.sin(phases)]) * np.float32(_INTERPLAY * np.sqrt(2 / _WAVES))
        return np.hstack([self.additive_features(rows), waves])

    def additive_features(self, rows: Array) -> Array:
        time = self._time_ms[rows]
        columns = [_PRICES * term[rows] / time for term in self._terms]
        columns.append(_CONTRAST * np.log(time / self._least_ms))
        each = np.float32(_LEVELS / np.sqrt(max(len(self._levels), 1)))
        for column, values in self._levels:
            columns += list(each * (column[rows] == values[:, None]))
        return np.hstack([np.array(columns, np.float32).T, np.float32(_TRENDS) * self._places(rows)])

    def _logs(self, rows: Array) -> Array:
        return np.array([np.arcsinh(axis[rows], dtype=np.float32) for axis in self._axes]).T

    def _places(self, rows: Array) -> Array:
        """Coordinates in which two typical candidates are about 1 apart."""
        return np.asarray((self._logs(rows) - self._centre) / self._scale / len(self._axes) ** 0.5)
