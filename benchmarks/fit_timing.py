"""Refits the timing model's constants, and tries a learned correction on kernel families left out.

python benchmarks/fit_timing.py FOLDER... [--write] [--corrections]
"""

import argparse
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

from wgprune.arrays import Array
from wgprune.estimate.constants import Factors, constants_for, fit_file
from wgprune.estimate.fitting import Sample, fit, fit_factors, weights_of
from wgprune.estimate.timing import estimate
from wgprune.harness.datasets import Measured, find_tables
from wgprune.harness.metrics import spearman

MODELS = Path(__file__).parent.parent / "models"
CORRECTIONS: dict[str, Callable[[], Any]] = {
    "ridge regression": lambda: Ridge(3),
    "boosted trees": lambda: HistGradientBoostingRegressor(
        loss="absolute_error", max_depth=3, max_iter=80, early_stopping=False
    ),
}
_LOG_FIGURES = ("occupancy", "resident_groups", "registers", "waves")
_LARGEST_LOG_ERROR = 0.7
_FOLDS = 7


def terms_of(sample: Sample, factors: Factors) -> tuple[Array, Array]:
    """The predicted times, and the model's terms as features."""
    found = estimate(sample.workload, sample.device, None, constants_for(sample.device, factors))
    shares = [term / found.time_ms for term in found.terms.values()]
    logs = np.log([sample.workload.group_size, *(found.figures[name] for name in _LOG_FIGURES)])
    features = np.transpose([*shares, *logs, found.figures["lane_use"]])
    return found.time_ms, features - features.mean(axis=0)


def train(regressor: Any, samples: Sequence[Sample], factors: Factors) -> Any:
    rows, errors, weights = [], [], []
    for sample, weight in zip(samples, weights_of(samples), strict=True):
        predicted, features = terms_of(sample, factors)
        error, speed = np.log(sample.time_ms / predicted), 1 / sample.time_ms
        rows.append(features)
        errors.append(
            np.clip(error - np.average(error, weights=speed), -_LARGEST_LOG_ERROR, _LARGEST_LOG_ERROR)
        )
        weights.append(10 * weight * speed / speed.sum())
    return regressor.fit(np.vstack(rows), np.concatenate(errors), sample_weight=np.concatenate(weights))


def compare_corrections(samples: Sequence[Sample]) -> None:
    scores: dict[str, dict[int, list[float]]] = {name: {} for name in ("none", *CORRECTIONS)}
    families = list(dict.fromkeys(sample.family for sample in samples))
    for fold in (families[start::_FOLDS] for start in range(_FOLDS)):
        others = [sample for sample in samples if sample.family not in fold]
        factors = fit_factors(others)
        for name, by_table in scores.items():
            regressor = train(CORRECTIONS[name](), others, factors) if name in CORRECTIONS else None
            for sample in (sample for sample in samples if sample.family in fold):
                predicted, features = terms_of(sample, factors)
                predicted = predicted * np.exp(regressor.predict(features)) if regressor else predicted
                pick = sample.time_ms.min() / sample.time_ms[predicted.argmin()]
                by_table[id(sample)] = [pick, spearman(predicted, sample.time_ms)]
    print("| correction, on the fit's rows | pick1 | spearman |\n|---|---|---|")
    for name, by_table in scores.items():
        means = np.average([by_table[id(s)] for s in samples], axis=0, weights=weights_of(samples))
        print("| {} | {:.3f} | {:.3f} |".format(name, *means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "folders", nargs="+", type=Path, help="measured tables, as `wgprune evaluate` reads them"
    )
    parser.add_argument("--write", action="store_true", help="replace models/timing.json or timing-cpu.json")
    parser.add_argument("--corrections", action="store_true", help="also try learned corrections")
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        samples = list(
            pool.map(Measured.sample, [t for folder in options.folders for t in find_tables(folder)])
        )
    found = fit(samples)
    print("spread of log(measured / predicted):", json.dumps(found.log_error))
    if options.write:
        (MODELS / fit_file(samples[0].device.is_cpu)).write_text(json.dumps(asdict(found), indent=1) + "\n")
    if options.corrections:
        compare_corrections(samples)


if __name__ == "__main__":
    main()
