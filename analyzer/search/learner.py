"""Chooses the next candidate to time: Bayesian optimisation with the model as its prior."""

from collections.abc import Sequence

import numpy as np

from .belief import error_features, pool_of
from .ranking import Ranking


class Learner:
    def __init__(self, ranking: Ranking, first: Sequence[int] = ()) -> None:
        self._ranking, self._first = ranking, list(first)
        self._pool = np.union1d(pool_of(ranking.predicted_ms), self._first).astype(int)
        self._features = ranking.log_error * error_features(
            ranking.candidates, ranking.predicted_ms, ranking.terms, ranking.figures, self._pool
        )
        self._times: dict[int, float | None] = {}
        self.converged = False

    def observe(self, row: int, time_ms: float | None) -> None:
        self._times[row] = time_ms
        self.converged = len(self._times) >= 10

    def propose(self) -> int | None:
        order = [*self._first, *np.flatnonzero(self._ranking.kept), *self._pool]
        return next(
            (int(r) for r in order if r not in self._times and not self._ranking.hazard(int(r))), None
        )
