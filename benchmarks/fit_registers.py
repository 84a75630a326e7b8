"""Fits the register estimator to compilers' counts, and prints its error on kernels left out of the fit.

python benchmarks/fit_registers.py CACHE [--data FOLDER] [--write]
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from register_labels import DEVICES, Sample, collect, recorded
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneGroupOut

from wgprune.arrays import Array
from wgprune.estimate.registers import FEATURES, Weights, weighted_sum
from wgprune.trace.workload import FIELDS, Workload

MODEL_FILE = Path(__file__).parent.parent / "models" / "registers.json"
_HUBER_LOG_ERROR = 0.2
_STEPS = 20
_LEAST_WEIGHTS = {"more_array_words": 1.0}
"""Few counts are far above the cap, where each word must still take a register or a spill."""
_FULL_WEIGHT_ROWS = 8
"""A kernel with more rows than this counts no more than one with this many."""
_DECISIVE = (32, 255)
"""The counts at which occupancy and spills are decided."""


class Labels(NamedTuple):
    kernels: Array
    registers: Array
    workload: Workload
    vendor: str

    @staticmethod
    def of(samples: Sequence[Sample], vendor: str) -> "Labels":
        kernels, registers, rows = zip(*samples, strict=True)
        workload = Workload(**{name: np.array([row[name] for row in rows]) for name in FIELDS})
        return Labels(np.array(kernels), np.array(registers, float), workload, vendor)

    def take(self, rows: Array) -> "Labels":
        return Labels(self.kernels[rows], self.registers[rows], self.workload.take(rows), self.vendor)

    def shares(self) -> Array:
        rows = Counter(self.kernels)
        return np.array([min(1, _FULL_WEIGHT_ROWS / rows[kernel]) for kernel in self.kernels])


def fit(labels: Labels) -> Weights:
    """Non-negative weights with the least Huber loss on log(estimate / count), by Gauss-Newton steps."""
    features = np.transpose([feature(labels.workload) for feature in FEATURES.values()])
    features[:, list(FEATURES).index("reused_words")] *= labels.vendor == "amd"  # the others reorder the uses
    least = np.array([_LEAST_WEIGHTS.get(name, 0) for name in FEATURES])
    floor = features @ least
    model, shares = LinearRegression(fit_intercept=False, positive=True), labels.shares()
    estimate = labels.registers
    for _ in range(_STEPS):
        error = np.log(labels.registers / estimate)
        trust = _HUBER_LOG_ERROR / np.maximum(np.abs(error), _HUBER_LOG_ERROR)
        model.fit(features, estimate * (1 + error) - floor, shares * trust / estimate**2)
        estimate = (estimate + floor + model.predict(features)) / 2
    weights = dict(zip(FEATURES, (least + model.coef_).round(3).tolist(), strict=True))
    return {name: weight for name, weight in weights.items() if weight}


def _fitted(train: Labels, w: Workload) -> Array:
    return weighted_sum(w, fit(train))


def _formula(_: Labels, w: Workload) -> Array:
    batch = np.minimum(w.global_batch_words + w.local_batch_words, 24 + w.array_words / 4)
    return 12 + w.live_words + w.array_words + batch + np.minimum(w.address_words, 8)


def _constant(train: Labels, w: Workload) -> Array:
    return np.full(len(w.groups), np.exp(np.average(np.log(train.registers), weights=train.shares())))


ESTIMATORS = {"fitted": _fitted, "formula": _formula, "constant": _constant}


def left_out(labels: Labels, estimator: Callable[[Labels, Workload], Array]) -> Array:
    """Each row's estimate from the other kernels alone."""
    estimates = np.zeros(len(labels.kernels))
    for train, test in LeaveOneGroupOut().split(labels.kernels, groups=labels.kernels):
        estimates[test] = estimator(labels.take(train), labels.workload.take(test))
    return estimates


def typical_error(labels: Labels, estimates: Array) -> float:
    """The geometric mean of the factor by which an estimate is off, less 1."""
    return float(np.expm1(np.average(np.abs(np.log(estimates / labels.registers)), weights=labels.shares())))


def report(vendor: str, labels: Labels, compiled: int, weights: Weights) -> None:
    """The rows after the first `compiled` are recorded counts."""
    estimates = {name: left_out(labels, estimator) for name, estimator in ESTIMATORS.items()}
    estimates["fitted on all"] = weighted_sum(labels.workload, weights)
    own = np.arange(len(labels.kernels)) < compiled
    decisive = (labels.registers >= _DECISIVE[0]) & (labels.registers <= _DECISIVE[1])
    print(f"\n| {vendor} | kernels | counts | {' | '.join(estimates)} |\n{'|---' * (3 + len(estimates))}|")
    for title, rows in {"all": own, "32 to 255 registers": own & decisive, "recorded": ~own}.items():
        if rows.any():
            part = labels.take(rows)
            errors = " | ".join(f"{typical_error(part, e[rows]):.0%}" for e in estimates.values())
            print(f"| {title} | {len(set(part.kernels))} | {rows.sum()} | {errors} |")
    if not own.all():
        real, found = (x[~own] > 128 for x in (labels.registers, estimates["fitted on all"]))
        print(f"above 128: {real.sum()} recorded, {found.sum()} estimated, {(real & found).sum()} both")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cache", type=Path, help="a folder that keeps the compilers' counts between runs")
    parser.add_argument("--data", type=Path, help="a folder with measured/ and realworld/ kernels")
    parser.add_argument("--write", action="store_true", help="replace models/registers.json")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    weights = {}
    for vendor in DEVICES:
        samples = list(collect(options.data, vendor, options.cache))
        compiled = len(samples)
        if options.data and vendor == "nvidia":
            for table in sorted(options.data.glob("measured/*/*.registers.csv.gz")):
                samples += recorded(table)
        labels = Labels.of(samples, vendor)
        weights[vendor] = fit(labels)
        report(vendor, labels, compiled, weights[vendor])
    text = json.dumps(weights, indent=2)
    print(text)
    if options.write:
        MODEL_FILE.write_text(text + "\n")


if __name__ == "__main__":
    main()
