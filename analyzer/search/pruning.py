"""Chooses survivors: candidates that could be the best, and that differ in how the model could be wrong."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, distinct
from ..estimate.timing import Estimate
from ..problem.model import Candidates
from ..safety.reasons import Reason
from .belief import Belief, thinned
from .customary import is_customary

MAX_SURVIVORS = 20
_MIN_SURVIVORS = 3
_POOL = 800
_SCENARIOS = 512
_LEAST_GAIN = 0.0004
"""A further survivor must add this much to the expected fraction of the optimum."""


class Pruning(NamedTuple):
    survivors: Array
    """In the order in which they were chosen."""
    reasons: Array


def prune(candidates: Candidates, estimate: Estimate, legal: Array, log_error: float) -> Pruning:
    """To the best candidate and the best of a customary size, adds what helps most across drawn errors."""
    time = np.where(legal, estimate.time_ms, np.inf)
    order = np.argsort(time, kind="stable")[: legal.sum()]
    certain = distinct(np.zeros(1, int), np.flatnonzero(is_customary(candidates.local_size)[order])[:1])
    places = distinct(thinned(np.arange(len(order)), _POOL), certain)
    pool = order[places]
    belief = Belief(candidates, time, estimate.terms, estimate.figures, log_error, pool)
    times = belief.scenarios(_SCENARIOS)
    fraction = np.exp(times.min(axis=1, keepdims=True) - times)
    chosen = np.searchsorted(places, certain).tolist()
    reached = fraction[:, chosen].max(axis=1, keepdims=True)
    while len(chosen) < min(MAX_SURVIVORS, len(pool)):
        gains = np.maximum(fraction, reached).mean(axis=0) - reached.mean()
        gains[chosen] = -1
        if gains.max() < _LEAST_GAIN and len(chosen) >= _MIN_SURVIVORS:
            break
        chosen.append(int(gains.argmax()))
        reached = np.maximum(reached, fraction[:, chosen[-1:]])
    return Pruning(pool[chosen], _reasons(estimate, time, pool[chosen], log_error))


def _reasons(estimate: Estimate, time: Array, survivors: Array, log_error: float) -> Array:
    ratio = np.minimum(time / time.min(), 1e6)
    tenths, kind = np.unique(np.rint(ratio * 10), return_inverse=True)
    reasons = np.array([Reason("slower", (t / 10,)) for t in tenths.tolist()], object)[kind]
    near = np.flatnonzero(ratio < np.exp(log_error))
    reasons[near] = Reason("near")
    terms = np.array([term[near] for term in estimate.terms.values()])
    for survivor in survivors:
        own = np.array([[term[survivor]] for term in estimate.terms.values()])
        reasons[near[(terms >= own).all(axis=0)]] = Reason("dominated")
    for survivor in survivors:
        reasons[near[time[near] == time[survivor]]] = Reason("copy")
    reasons[survivors] = None
    return reasons
