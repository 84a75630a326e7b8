"""The model refitted without some tables, so that it can be scored on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..estimate.constants import Factors, constants_for
from ..estimate.fitting import Sample, fit_factors
from ..estimate.timing import estimate
from ..search.study import Study
from .datasets import Timings

_LEAST_LOG_ERROR = 0.05
"""A fit to a few tables can be nearly exact on them; no model is that sure of others."""


@dataclass(frozen=True)
class Fit:
    """All that the model takes from timings."""

    factors: Factors
    log_error: Mapping[str, float]
    """The spread of log(measured / predicted): `relative` within a table, and `absolute`."""


def refit(samples: Sequence[Sample]) -> Fit:
    if not samples:
        raise InputError("with this left out, no table remains to fit the model to")
    factors = fit_factors(samples)
    errors = [
        np.log(s.time_ms / estimate(s.workload, s.device, constants=constants_for(s.device, factors)).time_ms)
        for s in samples
    ]
    relative = [error.var() for error in errors]
    absolute = [(error**2).mean() for error, s in zip(errors, samples, strict=True) if s.absolute]
    variances = {"relative": relative, "absolute": absolute or relative}
    return Fit(factors, {k: max(float(np.mean(v)) ** 0.5, _LEAST_LOG_ERROR) for k, v in variances.items()})


class RefittedStudy(Study):
    """Sizes intervals and survivors from the fit's own errors, since the shipped ones saw every table."""

    def __init__(self, timings: Timings, fit: Fit) -> None:
        super().__init__(timings.problem, timings.device, timings.rows)
        self._fit = fit

    def _log_error(self, kind: str) -> float:
        return self._fit.log_error[kind]
