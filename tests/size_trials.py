"""Picks the candidates of a case that are worth running: those not refused, at the edges and at random."""

import numpy as np
from opencl_oracle import launch_of

from wgprune.search.study import Study, analysis
from wgprune.search.vetting import Vetting


def verdicts(problem, device):
    """Every candidate, and why each is refused or ''. Nothing is left to the probes."""
    study = Study(problem, device)
    reasons = np.full(len(study.everything), "cannot launch", object)
    with analysis():
        vetting = Vetting(problem, study.space)
        vetting.check(np.arange(len(study.space)))
    reasons[study.launchable] = vetting.reasons
    return study.everything.launches.candidates, reasons


def allowed_launches(case, device, seeded):
    """The extremes of each size and parameter among the allowed candidates, and `seeded` others."""
    candidates, reasons = verdicts(case.problem, device)
    allowed = candidates.take(np.flatnonzero(reasons == ""))
    columns = [*allowed.local_size.T, allowed.local_size.prod(axis=1), *allowed.settings.values()]
    edges = [pick(column) for column in columns for pick in (np.argmin, np.argmax)]
    others = np.random.default_rng(0).permutation(len(allowed))[:seeded]
    return [launch_of(case, allowed, row) for row in np.unique([*edges, *others])]
