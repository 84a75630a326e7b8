"""The trace's counts of accesses and barriers against Oclgrind's, and allowed sizes against its checks."""

from dataclasses import replace

import numpy as np
import pytest
from corpus_cases import CASES
from hazard_cases import HAZARDS
from opencl_oracle import needs_oclgrind, run, simulate
from size_trials import allowed_launches

import wgprune
from wgprune.problem.model import LOCAL_NAMES
from wgprune.search.study import Study

pytestmark = needs_oclgrind
DEVICE = wgprune.load_device("rtx-3090")
RUNS = [(case, launch) for case in CASES.values() for launch in case.launches]
# Its 1024 nodes take more samples than the trace has, and no two do the same.
SAMPLED = {"bfs"}


@pytest.fixture(scope="module")
def reports():
    return simulate(RUNS, uninitialised=False)


@pytest.mark.parametrize("number", range(len(RUNS)), ids=[f"{case} {launch}" for case, launch in RUNS])
def test_counts_match(reports, number):
    (case, launch), report = RUNS[number], reports[number]
    row = launch.settings | dict(zip(LOCAL_NAMES, launch.local_size, strict=False))
    work = Study(replace(case.problem, pad=True), DEVICE, {k: np.array([v]) for k, v in row.items()}).workload
    keys = [(kind, space) for kind in ("load", "store") for space in ("global", "local")]
    ours = [*(getattr(work, f"{space}_{kind}s") for kind, space in keys), work.barriers * work.group_size]
    theirs = [*(report.counts[key] for key in keys), report.barriers]
    tolerance = 0.1 if case.ragged or case.name in SAMPLED else 1e-6
    np.testing.assert_allclose(np.ravel(ours) * work.groups, theirs, rtol=tolerance)


def test_allowed_sizes_are_right(pocl):
    names = ["tree_odd_tail", "unwritten_halo_2d", "overrun_2d", "return_whole_group", "hardcoded_guarded"]
    cases = [*(HAZARDS[name] for name in names), CASES["nbody-ragged"], CASES["stencil-ragged"]]
    runs = [(case, launch) for case in cases for launch in allowed_launches(case, DEVICE, seeded=2)]
    assert [f"{c} {launch}" for (c, launch), r in zip(runs, simulate(runs), strict=True) if not r.right] == []
    for case, launch in dict(runs).items():
        assert case.wrong_buffers(launch, run(pocl, case, launch)) == []
