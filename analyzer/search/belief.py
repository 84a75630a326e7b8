"""How the model's errors on different candidates go together: a Gaussian process on log(measured / predicted).

Its covariance is a dot product of features, so that pruning can draw from it without scikit-learn.
"""

from collections.abc import Mapping

import numpy as np

from ..arrays import Array
from ..problem.model import Candidates

POOL = 3000
_WAVES = 256


def pool_of(time_ms: Array) -> Array:
    """The best rows and, in a large space, ever sparser ones from further down; best first."""
    order = np.argsort(time_ms, kind="stable")[: np.isfinite(time_ms).sum()]
    if len(order) <= POOL:
        return order
    further = np.geomspace(POOL // 3, len(order) - 1, POOL - POOL // 3).astype(int)
    return order[np.unique([*range(POOL // 3), *further])]


def error_features(
    candidates: Candidates,
    time_ms: Array,
    terms: Mapping[str, Array],
    figures: Mapping[str, Array],
    rows: Array,
) -> Array:
    """One row for each of `rows`; the error is their sum, with independent standard normal weights."""
    shares = np.transpose([term[rows] / time_ms[rows] for term in terms.values()])
    local = candidates.local_size[rows]
    columns = [*candidates.settings.values()]
    axes = [np.unique(column[rows], return_inverse=True)[1] for column in columns]
    axes += [np.log2(size) for size in local.T if not any(np.array_equal(size, c[rows]) for c in columns)]
    axes += [
        np.log2(local.prod(axis=1)),
        np.log2(figures["occupancy"][rows]),
        np.log2(figures["registers"][rows]),
    ]
    moving = [(axis - axis.mean()) / max(axis.std(), 0.5) for axis in axes if np.ptp(axis) > 0]
    place = np.transpose(moving) if moving else np.zeros((len(rows), 1))
    log_time = np.log(time_ms[rows] / time_ms[rows].min())
    rng, width = np.random.default_rng(0), place.shape[1]
    waves = np.cos(
        place @ rng.normal(size=(width, _WAVES)) / np.sqrt(width) * 1.5 + rng.uniform(0, 2 * np.pi, _WAVES)
    )
    return np.hstack(
        [
            shares - shares.mean(axis=0),
            0.5 * place / np.sqrt(width),
            log_time[:, None],
            0.7 * waves * np.sqrt(2 / _WAVES),
        ]
    )
