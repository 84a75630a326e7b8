"""The ways of ranking that are compared: the model, baselines, and users' own functions."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..errors import InputError
from ..search.ranking import Ranking
from .metrics import Prediction

Ranker = Callable[[Ranking], ArrayLike | Prediction]
"""From the legal candidates, without their times, to a cost for each: lower is better."""

MODEL = "model"
_USUAL_GROUP_SIZE = 256
_USUAL_WIDTH = 16


def of_model(ranking: Ranking) -> Prediction:
    place = np.arange(len(ranking))
    return Prediction(place, ranking.predicted_ms, ranking.low_ms, ranking.high_ms, ranking.kept)


def _random(ranking: Ranking) -> Array:
    return np.zeros(len(ranking))


def _usual_size(ranking: Ranking) -> Array:
    """The nearest to 256 work-items and, among those, to 16 wide."""
    local = ranking.candidates.local_size
    ratios = np.transpose([local.prod(axis=1) / _USUAL_GROUP_SIZE, local[:, 0] / _USUAL_WIDTH])
    return np.unique(np.abs(np.log2(ratios)).round(9), axis=0, return_inverse=True)[1].ravel()


def _highest_occupancy(ranking: Ranking) -> Array:
    return -ranking.figures["occupancy"]


BASELINES: Mapping[str, Callable[[Ranking], Array]] = {
    "random": _random,
    "256 work-items": _usual_size,
    "highest occupancy": _highest_occupancy,
}


def of_ranker(name: str, ranker: Ranker, ranking: Ranking) -> Prediction:
    """The user's function sees only the legal candidates. The others come last."""
    legal = ~ranking.refused

    def spread(field: str, given: ArrayLike) -> Array:
        values, column = np.asarray(given, float), np.full(len(ranking), 0.0 if field == "kept" else np.nan)
        if values.shape != (legal.sum(),):
            raise ValueError(f"expected a number for each of {legal.sum()} candidates, found {values.shape}")
        column[legal] = values
        return column

    try:
        answer = ranker(ranking.take(legal))
        fields = vars(answer) if isinstance(answer, Prediction) else {"cost": answer}
        return Prediction(**{f: spread(f, v) for f, v in fields.items() if v is not None or f == "cost"})
    except Exception as error:
        raise InputError(f"the ranker {name} failed: {type(error).__name__}: {error}") from error
