"""The search where the model is wrong, and the standing of unusual sizes."""

import csv
import io
import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wgprune
from wgprune.estimate.timing import Estimate
from wgprune.problem.model import Candidates
from wgprune.reports.tuning import write_tuning
from wgprune.search.belief import Belief
from wgprune.search.customary import expected_ms
from wgprune.search.learner import Learner
from wgprune.search.posterior import Posterior
from wgprune.search.pruning import prune

# The model sees what WORK does, and nothing of FORM and UNROLL.
SOURCE = """__kernel void k(__global const float *a, __global float *b) {
    float s = a[get_global_id(0)] + 0 * (FORM + UNROLL);
    for (int i = 0; i < 2000 + 1000 * WORK; i++) s = s * s + 0.1f;
    b[get_global_id(0)] = s;
}"""
PARAMETERS = {"WORK": [0, 1, 2], "FORM": [0, 1, 2], "UNROLL": [1, 2, 4, 8]}
SIZES = [32, 64, 128, 256, 512, 1024]
ROWS = list(itertools.product(*PARAMETERS.values(), SIZES))
NAMES = [*PARAMETERS, "local_x"]


@pytest.fixture(scope="module")
def ranking():
    problem = wgprune.make_problem(SOURCE, global_size=[1 << 20], parameters=PARAMETERS)
    return wgprune.rank(problem, "rtx-3090", dict(zip(NAMES, np.array(ROWS).T, strict=True)))


def searched(ranking, times, runs=None, idle=()):
    learner, tried = Learner(ranking, idle=idle), []
    while len(tried) != runs and (runs or not learner.converged) and (row := learner.propose()) is not None:
        tried.append(row)
        learner.observe(row, None if np.isnan(times[row]) else times[row])
    return tried


@pytest.mark.parametrize("name, value", [(n, v) for n, values in PARAMETERS.items() for v in values])
def test_a_value_that_is_secretly_best_is_found_before_the_search_stops(ranking, name, value):
    times = ranking.predicted_ms / np.where(ranking.candidates.settings[name] == value, 3, 1)
    tried = searched(ranking, times)
    assert times[tried[:12]].min() < 1.1 * times.min()
    assert times[tried].min() < 1.03 * times.min() and len(tried) < 40


def test_a_contradicted_model_makes_for_a_longer_search(ranking):
    scatter = np.exp(np.random.default_rng(0).normal(0, 0.3, len(ranking)))
    right, wrong = (len(searched(ranking, ranking.predicted_ms * error)) for error in (1, scatter))
    assert wrong > 1.5 * right


def test_the_runs_show_which_parameter_matters(ranking):
    r, values = ranking, ranking.candidates.settings
    belief = Belief(r.candidates, r.predicted_ms, r.terms, r.figures, 0.2, np.arange(len(r)))
    seen = np.flatnonzero((values["FORM"] < 2) & (values["UNROLL"] < 8) & (values["WORK"] == 0))
    posterior = Posterior(belief, seen, np.log(r.predicted_ms * (1 + values["FORM"] / 2))[seen])

    def promise(form, unroll):
        rows = np.flatnonzero((values["FORM"] == form) & (values["UNROLL"] == unroll))
        return posterior.forecast(rows).gain.max()

    assert promise(2, 1) > 3 * promise(0, 8)


def test_no_run_goes_to_a_copy(ranking):
    tried = searched(ranking, ranking.predicted_ms, 1000, idle=["UNROLL"])
    values, sizes = ranking.candidates.settings, ranking.candidates.local_size[:, 0]
    assert len(tried) == len({(values["WORK"][r], values["FORM"][r], sizes[r]) for r in tried}) == 54


def test_a_value_that_fails_is_left_although_every_survivor_has_it(ranking):
    work = ranking.candidates.settings["WORK"]
    tried = searched(ranking, np.where(work == 0, np.nan, ranking.predicted_ms), 4)
    assert work[tried[-1]] == 1


def test_every_format_says_why_a_row_was_run(ranking, tmp_path):
    table = tmp_path / "times.csv"
    lines = [[*NAMES, "time_ms"], *([*row, 3 - row[0]] for row in ROWS)]
    table.write_text("\n".join(",".join(map(str, line)) for line in lines))
    tuning = wgprune.tune(ranking.problem, "rtx-3090", replay=table, budget=12)

    def written(form):
        write_tuning(out := io.StringIO(), tuning, form)
        return out.getvalue()

    rows = list(csv.DictReader(written("csv").splitlines()))
    survivors = {(*c.settings.values(), c.local_size[0]) for c in tuning.ranking if c.kept}
    for row, trial in zip(rows, json.loads(written("json"))["trials"], strict=True):
        is_survivor = tuple(int(row[name]) for name in NAMES) in survivors
        assert (row["kept"] == "1") == trial["kept"] == is_survivor == (not row["reason"])
        assert trial["reason"] == row["reason"] and (row["reason"] or "survivor") in written("text")
    assert "WORK=2" in next(row["reason"] for row in rows if row["WORK"] == "2")


def test_an_unusual_size_leads_only_by_more_than_the_error():
    times, is_usual = np.array([0.5, 0.85, 0.95, 1.0, 1.1]), np.arange(5) == 3
    expected = expected_ms(times, is_usual, np.ones(5, bool), 0.2)
    assert np.argsort(expected).tolist() == [0, 3, 1, 2, 4]
    assert expected == pytest.approx([0.5, 1, 1, 1, 1.1], abs=0.002)
    assert expected_ms(times, is_usual, ~is_usual, 0.2).tolist() == times.tolist()


@settings(max_examples=10)
@given(st.integers(0, 100), st.sampled_from([40, 1024]))
def test_the_best_customary_size_survives_however_slow(seed, count):
    sizes, rng = np.arange(1, count + 1), np.random.default_rng(seed)
    customary = np.isin(sizes, [32, 64, 128, 256])
    times = rng.uniform(1, 2, count) * np.where(customary, 10, 1)
    local = np.column_stack([sizes, np.ones((count, 2), int)])
    estimate = Estimate(times, {"DRAM": times}, {"occupancy": sizes / count, "registers": np.full(count, 32)})
    survivors = prune(Candidates({}, local, local), estimate, np.ones(count, bool), 0.2).survivors
    assert {times.argmin(), np.where(customary, times, np.inf).argmin()} <= set(survivors)
