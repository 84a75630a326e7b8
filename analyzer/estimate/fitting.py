"""Fits the timing model's constants to measured tables, by robust least squares on log time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..hardware.device import Device
from ..trace.workload import Workload
from .constants import INTERVAL_DEVIATIONS, Constants, Factors, Fit, constants_for, levels_of, log_spreads
from .residency import residency_of
from .timing import estimate

_ROWS = 400
_MOST_STEPS = 30
_FLAT_SLOPE = 3e-5
"""For each table: the gradient at which the fit stops."""
_LEAST_LOG_ERROR = 0.05
_STEP = 0.002
_OUTLIER_LOG_ERROR = 0.15
_NOISE = 0.2
_ABSOLUTE_WEIGHT = 0.5
"""Of a table's mean error, against the errors within it."""
_STIFFNESS = (0.0005, 0.001, 0.001)
"""What it costs to move a constant by a factor of e: for all GPUs, a vendor, an architecture."""


@dataclass(frozen=True)
class Sample:
    """Rows of one measured table."""

    name: str
    family: str
    device: Device
    workload: Workload
    time_ms: Array
    absolute: bool
    """False if only the order of the times can be trusted."""

    @staticmethod
    def of(
        name: str, family: str, device: Device, workload: Workload, time_ms: Array, absolute: bool
    ) -> "Sample":
        """Thins a large table, keeping more of its fast rows."""
        order = np.argsort(time_ms, kind="stable")[: np.isfinite(time_ms).sum()]
        if len(order) > _ROWS:
            order = order[np.unique((np.linspace(0, 1, _ROWS) ** 1.5 * (len(order) - 1)).astype(int))]
        return Sample(name, family, device, workload.take(order), time_ms[order], absolute)


def fit(samples: Sequence[Sample]) -> Fit:
    """The fit's own errors flatter it, and the first guess's hold for an architecture that was never fitted.

    A new kernel on a fitted architecture is taken to lie between the two.
    """
    if not samples:
        raise InputError("no table remains to fit the model to")
    if len({sample.device.is_cpu for sample in samples}) > 1:
        raise InputError("CPUs and GPUs have separate models: fit their tables apart")
    factors = fit_factors(samples)
    log_error = {}
    for kind in ("relative", "absolute"):
        seen, unseen = _spread(samples, factors, kind), _spread(samples, {}, kind)
        log_error[kind] = {
            "checked": round(((seen**2 + unseen**2) / 2) ** 0.5, 3),
            "unchecked": round(unseen, 3),
        }
    return Fit(factors, log_error)


def _spread(samples: Sequence[Sample], factors: Factors, kind: str) -> float:
    """The deviation of a normal distribution that shares a quantile with the errors."""
    if kind == "absolute":
        samples = [sample for sample in samples if sample.absolute] or samples
    tables = Counter(sample.family for sample in samples)
    errors, weights = [], []
    for s in samples:
        error = np.log(
            s.time_ms / estimate(s.workload, s.device, None, constants_for(s.device, factors)).time_ms
        )
        errors.append(np.abs(error - np.median(error) * (kind == "relative")))
        weights.append(np.full(len(error), 1 / len(error) / tables[s.family]))
    # An interval must cover the tail; a search is better served by the typical error.
    share, deviations = (0.9, INTERVAL_DEVIATIONS) if kind == "absolute" else (0.683, 1.0)
    bound = np.quantile(np.concatenate(errors), share, weights=np.concatenate(weights), method="inverted_cdf")
    return max(float(bound) / deviations, _LEAST_LOG_ERROR)


def fit_factors(samples: Sequence[Sample]) -> Factors:
    """Each family counts equally. It starts from the physical first guess."""
    from scipy.optimize import minimize  # Importing it takes longer than a small ranking.

    depths = {level: depth for s in samples for depth, level in enumerate(levels_of(s.device))}
    names, spreads = zip(*log_spreads(samples[0].device).items(), strict=True)
    levels, count = list(depths), len(names)
    stiffness = np.concatenate([_STIFFNESS[depths[level]] / np.square(spreads) for level in levels])
    tables = Counter(sample.family for sample in samples)
    fits = [_Table(s, len(samples) / len(tables) / tables[s.family], levels) for s in samples]

    def factors_at(logs: Array) -> Factors:
        rows = np.exp(logs).reshape(len(levels), count).tolist()
        return {level: dict(zip(names, row, strict=True)) for level, row in zip(levels, rows, strict=True)}

    def loss(logs: Array) -> float:
        factors = factors_at(logs)
        return sum(table.loss(factors) for table in fits) + float(stiffness @ logs**2)

    @lru_cache(1)
    def derivatives(logs: tuple[float, ...]) -> tuple[Array, Array]:
        """The loss's gradient, and the Gauss-Newton approximation of its Hessian."""
        curvature, slope, factors = np.diag(stiffness), stiffness * logs, factors_at(np.array(logs))
        for table in fits:
            table.add_normal_equations(factors, curvature, slope)
        return 2 * slope, 2 * curvature

    found = minimize(
        loss,
        np.zeros(len(levels) * count),
        method="trust-exact",
        jac=lambda logs: derivatives(tuple(logs))[0],
        hess=lambda logs: derivatives(tuple(logs))[1],
        options={"gtol": _FLAT_SLOPE * len(samples), "maxiter": _MOST_STEPS},
    )
    factors = factors_at(found.x)
    return {level: {name: round(f, 4) for name, f in factors[level].items()} for level in levels}


class _Table:
    def __init__(self, sample: Sample, weight: float, levels: list[str]) -> None:
        self._sample, self._weight = sample, weight
        self._residency = residency_of(sample.workload, sample.device)
        count = len(log_spreads(sample.device))
        starts = [levels.index(level) * count for level in levels_of(sample.device)]
        self._columns = np.concatenate([np.arange(count) + start for start in starts])
        self._fast = sample.time_ms.min() / sample.time_ms
        self._fast = self._fast / self._fast.sum()

    def _residuals(self, constants: Constants) -> Array:
        """The errors about their mean, and the mean."""
        sample = self._sample
        workload = sample.workload
        errors = np.log(
            estimate(workload, sample.device, self._residency, constants).time_ms / sample.time_ms
        )
        mean = self._fast @ errors
        return np.append(errors - mean, mean)

    def _weights(self) -> Array:
        return np.append(self._fast, _ABSOLUTE_WEIGHT * self._sample.absolute)

    def _misfit(self, residuals: Array) -> float:
        """The mean squared error, which grows only linearly with an outlier."""
        softened = 2 * np.sqrt(1 + (residuals / _OUTLIER_LOG_ERROR) ** 2) - 2
        return float(self._weights() @ softened) * _OUTLIER_LOG_ERROR**2

    def loss(self, factors: Factors) -> float:
        """Logarithmic, so that a table that no constants explain cannot spoil the fit to the others."""
        misfit = self._misfit(self._residuals(constants_for(self._sample.device, factors)))
        return self._weight * _NOISE**2 * float(np.log1p(misfit / _NOISE**2))

    def add_normal_equations(self, factors: Factors, curvature: Array, slope: Array) -> None:
        device = self._sample.device
        residuals, own = self._residuals(constants_for(device, factors)), levels_of(device)[-1]
        nudged = (
            constants_for(device, {**factors, own: {**factors[own], name: factor * np.exp(_STEP)}})
            for name, factor in factors[own].items()
        )
        jacobian = np.transpose([(self._residuals(other) - residuals) / _STEP for other in nudged])
        # A constant's factors at all of the device's levels have the same effect.
        jacobian = np.tile(jacobian, len(levels_of(device)))
        weight = self._weight / (1 + self._misfit(residuals) / _NOISE**2)
        weighted = jacobian.T * weight * self._weights() / np.sqrt(1 + (residuals / _OUTLIER_LOG_ERROR) ** 2)
        curvature[np.ix_(self._columns, self._columns)] += weighted @ jacobian
        slope[self._columns] += weighted @ residuals
