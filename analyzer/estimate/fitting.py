"""Fits the timing model's constants to measured tables, by robust least squares on log time."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..hardware.device import Device
from ..trace.workload import FIELDS, Workload
from .constants import INTERVAL_DEVIATIONS, Factors, Fit, constants_for, levels_of, log_spreads
from .residency import residency_of
from .timing import estimate

_ROWS = 120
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
    """The deviation of a normal distribution that holds nine in ten of the errors, whose tail is heavy."""
    if kind == "absolute":
        samples = [sample for sample in samples if sample.absolute] or samples
    shares = np.array(weights_of(samples))
    if kind == "absolute":
        # The level is known best where most kernels were timed, and an interval must hold elsewhere too.
        _, architectures = np.unique([s.device.architecture for s in samples], return_inverse=True)
        shares /= np.bincount(architectures, shares)[architectures]
    errors, weights = [], []
    for s, share in zip(samples, shares, strict=True):
        error = np.log(
            s.time_ms / estimate(s.workload, s.device, None, constants_for(s.device, factors)).time_ms
        )
        errors.append(np.abs(error - np.median(error) * (kind == "relative")))
        weights.append(np.full(len(error), share / len(error)))
    bound = np.quantile(np.concatenate(errors), 0.9, weights=np.concatenate(weights), method="inverted_cdf")
    return max(float(bound) / INTERVAL_DEVIATIONS, _LEAST_LOG_ERROR)


def weights_of(samples: Sequence[Sample]) -> list[float]:
    """A family counts once for each architecture that it was timed on, however many tables it has there."""
    tables = Counter((s.family, s.device.architecture) for s in samples)
    return [1 / tables[s.family, s.device.architecture] for s in samples]


def fit_factors(samples: Sequence[Sample]) -> Factors:
    """It starts from the physical first guess."""
    from scipy.optimize import minimize  # Importing it takes longer than a small ranking.

    depths = {level: depth for s in samples for depth, level in enumerate(levels_of(s.device))}
    names, spreads = zip(*log_spreads(samples[0].device).items(), strict=True)
    levels, count = list(depths), len(names)
    stiffness = np.concatenate([_STIFFNESS[depths[level]] / np.square(spreads) for level in levels])
    by_device = defaultdict(list)
    for sample, weight in zip(samples, weights_of(samples), strict=True):
        by_device[sample.device].append(_Table(sample, weight))
    fits = [_DeviceTables(tables, levels) for tables in by_device.values()]

    def factors_at(logs: Array) -> Factors:
        rows = np.exp(logs).reshape(len(levels), count).tolist()
        return {level: dict(zip(names, row, strict=True)) for level, row in zip(levels, rows, strict=True)}

    def loss(logs: Array) -> float:
        factors = factors_at(logs)
        return sum(tables.loss(factors) for tables in fits) + float(stiffness @ logs**2)

    @lru_cache(1)
    def derivatives(logs: tuple[float, ...]) -> tuple[Array, Array]:
        """The loss's gradient, and the Gauss-Newton approximation of its Hessian."""
        curvature, slope, factors = np.diag(stiffness), stiffness * logs, factors_at(np.array(logs))
        for tables in fits:
            tables.add_normal_equations(factors, curvature, slope)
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
    def __init__(self, sample: Sample, weight: float) -> None:
        self.sample, self._weight = sample, weight
        fast = sample.time_ms.min() / sample.time_ms
        self._fast = fast / fast.sum()
        self._weights = np.append(self._fast, _ABSOLUTE_WEIGHT * sample.absolute)

    def residuals(self, errors: Array) -> Array:
        """The errors about their mean, and the mean."""
        mean = self._fast @ errors
        return np.concatenate([errors - mean, [mean]])

    def _misfit(self, residuals: Array) -> float:
        """The mean squared error, which grows only linearly with an outlier."""
        softened = 2 * np.sqrt(1 + (residuals / _OUTLIER_LOG_ERROR) ** 2) - 2
        return float(self._weights @ softened) * _OUTLIER_LOG_ERROR**2

    def loss(self, residuals: Array) -> float:
        """Logarithmic, so that a table that no constants explain cannot spoil the fit to the others."""
        return self._weight * _NOISE**2 * float(np.log1p(self._misfit(residuals) / _NOISE**2))

    def slopes(self, residuals: Array) -> Array:
        """Of the loss, in each squared residual."""
        weight = self._weight / (1 + self._misfit(residuals) / _NOISE**2)
        return np.asarray(weight * self._weights / np.sqrt(1 + (residuals / _OUTLIER_LOG_ERROR) ** 2))


class _DeviceTables:
    """The tables of one device, which are estimated together."""

    def __init__(self, tables: Sequence[_Table], levels: list[str]) -> None:
        samples = [table.sample for table in tables]
        self._tables, self._device = tables, samples[0].device
        self._workload = Workload(
            **{name: np.concatenate([getattr(s.workload, name) for s in samples]) for name in FIELDS}
        )
        self._residency = residency_of(self._workload, self._device)
        self._time_ms = np.concatenate([s.time_ms for s in samples])
        self._ends = np.cumsum([len(s.time_ms) for s in samples])[:-1]
        count = len(log_spreads(self._device))
        starts = [levels.index(level) * count for level in levels_of(self._device)]
        self._columns = np.concatenate([np.arange(count) + start for start in starts])

    def _errors(self, factors: Factors) -> Array:
        found = estimate(self._workload, self._device, self._residency, constants_for(self._device, factors))
        return np.asarray(np.log(found.time_ms / self._time_ms))

    def _residuals(self, errors: Array) -> Iterator[tuple[_Table, Array]]:
        for table, own in zip(self._tables, np.split(errors, self._ends), strict=True):
            yield table, table.residuals(own)

    def loss(self, factors: Factors) -> float:
        return sum(table.loss(residuals) for table, residuals in self._residuals(self._errors(factors)))

    def add_normal_equations(self, factors: Factors, curvature: Array, slope: Array) -> None:
        errors, levels = self._errors(factors), levels_of(self._device)
        own = factors[levels[-1]]
        nudged = ({**factors, levels[-1]: {**own, name: own[name] * np.exp(_STEP)}} for name in own)
        changes = np.transpose([(self._errors(other) - errors) / _STEP for other in nudged])
        parts = list(self._residuals(errors))
        jacobian = np.concatenate([part for _, part in self._residuals(changes)])
        weighted = jacobian.T * np.concatenate([table.slopes(part) for table, part in parts])
        # A constant's factors at all of the device's levels have the same effect.
        curvature[np.ix_(self._columns, self._columns)] += np.tile(weighted @ jacobian, (len(levels),) * 2)
        slope[self._columns] += np.tile(weighted @ np.concatenate([part for _, part in parts]), len(levels))
