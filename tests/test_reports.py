"""Rankings and tunings as records, text, JSON and CSV."""

import csv
import dataclasses
import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wgprune import Ranking, Trial, Tuning, load_device, make_problem
from wgprune.confirm.results import Gain
from wgprune.errors import Position
from wgprune.ir.kernel import Assumption
from wgprune.problem.model import Candidates
from wgprune.problem.tables import read_table
from wgprune.reports.ranking import write_ranking
from wgprune.reports.tables import significant, write_csv
from wgprune.reports.tuning import write_tuning
from wgprune.safety.reasons import Reason

TOO_LARGE = "{} work-items, over the device's limit of 1024"


@pytest.fixture
def ranking():
    times = np.array([0.5, 12.25, np.nan, np.nan])
    local = np.array([[32, 8, 1], [8, 8, 1], [64, 32, 1], [64, 64, 1]])
    return Ranking(
        problem=make_problem(
            "kernel void k() {}", kernel="k", global_size=(64, 64), parameters={"T": ["a", "-b"]}
        ),
        device=dataclasses.replace(load_device("rtx-3090"), checked=False),
        candidates=Candidates({"T": np.array(["a", "-b", "a", "a"])}, local, np.tile([64, 64, 1], (4, 1))),
        predicted_ms=times,
        low_ms=times * 0.8,
        high_ms=times * 1.2,
        bottleneck=np.array(["dram", "issue", "", ""]),
        kept=np.array([True, False, False, False]),
        cause=np.array([None, Reason("copy"), *(Reason("group-limit", (n, 1024)) for n in (2048, 4096))]),
        is_baseline=np.zeros(4, bool),
        safety=np.array(["proved", "unknown", "refused", "refused"]),
        terms={"dram": times / 2},
        figures={"occupancy": np.full(4, 0.75), "registers": np.full(4, 32), "local_bytes": np.zeros(4)},
        assumptions=(Assumption("trip-count", Position("k.cl", 3, 5), "16 iterations"),),
        notes=("a guard would allow padding",),
        origin=np.arange(4),
        inquiry=SimpleNamespace(use=lambda row: f"use {row}"),
    )


def written(write, *arguments):
    out = io.StringIO()
    write(out, *arguments)
    return out.getvalue()


def test_rows_are_frozen_records(ranking):
    assert list(ranking) == [ranking[row] for row in range(4)]
    assert (ranking.best.settings, ranking.best.local_size) == ({"T": "a"}, (32, 8, 1))
    assert (ranking[1].terms, ranking[-1].predicted_ms) == ({"dram": 6.125}, None)
    with pytest.raises(dataclasses.FrozenInstanceError):
        ranking.best.kept = False
    with pytest.raises(IndexError):
        ranking[4]


def test_taken_rows_keep_their_origin(ranking):
    refused = ranking.take(ranking.refused)
    assert (list(refused), list(ranking[2:])) == ([ranking[2], ranking[3]],) * 2
    assert (refused.use(0), refused.hazard(1)) == ("use 2", TOO_LARGE.format(4096))
    assert (refused.best, ranking.failure) == (None, "")
    assert refused.failure == f"no legal candidate on rtx-3090\n  2 refused, as in: {TOO_LARGE.format(2048)}"


def test_ranking_as_text(ranking):
    assert written(write_ranking, ranking, "text", 2).splitlines() == [
        "k on rtx-3090 (ampere), 4 candidates: 1 kept, 1 dropped, 2 refused",
        "",
        "local  T       ms  bottleneck  safety   verdict",
        "32x8   a   0.5000  dram        proved   kept",
        "8x8    -b   12.25  issue       unknown  the same workload as a survivor",
        "... and 2 more; --top 0 shows all",
        "",
        "In every row: global 64x64, occupancy 75%.",
        "A measured time is likely to be 0.8 to 1.2 times the predicted one.",
        "",
        "Dropped, with an example of each reason:",
        "  1  the same workload as a survivor",
        "",
        "Refused, with an example of each reason:",
        "  2  2048 work-items, over the device's limit of 1024",
        "",
        "assumption: k.cl:3:5: 16 iterations [trip-count]",
        "note: a guard would allow padding",
        "note: the model of ampere has never been checked against timings",
    ]


def test_the_default_table_has_the_survivors_and_the_baseline_with_the_gain_over_it(ranking):
    assert written(write_ranking, ranking, "text").splitlines()[2:5] == [
        "local  T  global      ms  bottleneck  occupancy  safety",
        "32x8   a  64x64   0.5000  dram              75%  proved",
        "... and 3 more; --top 0 shows all",
    ]
    based = dataclasses.replace(ranking, is_baseline=np.arange(4) == 1, baseline_ms=12.25)
    assert written(write_ranking, based, "text").splitlines()[1:6] == [
        "32x8 T=a is predicted 24.50 times as fast as the baseline, 8x8 T=-b.",
        "",
        "local  T       ms  gain    bottleneck  safety   verdict",
        "32x8   a   0.5000  24.50x  dram        proved",
        "8x8    -b   12.25  1.00x   issue       unknown  baseline; dropped",
    ]


def test_a_local_size_that_repeats_the_parameters_is_left_out(ranking):
    local, whole = ranking.candidates.local_size, ranking.candidates.global_size
    tiled = dataclasses.replace(
        ranking, candidates=Candidates({"X": local[:, 0], "Y": local[:, 1]}, local, whole)
    )
    assert written(write_ranking, tiled, "text", 0).splitlines()[2].split()[:3] == ["X", "Y", "ms"]


def test_ranking_as_json(ranking):
    document = json.loads(written(write_ranking, ranking, "json"), parse_constant=pytest.fail)
    assert (document["schema"], document["counts"]) == (1, {"kept": 1, "dropped": 1, "refused": 2})
    assert (document["device"]["checked"], document["assumptions"][0]["line"]) == (False, 3)
    assert [row["predicted_ms"] for row in document["candidates"]] == [0.5, 12.25, None, None]


@pytest.mark.filterwarnings("error")
def test_ranking_as_csv_can_be_read_back(ranking, tmp_path):
    text = written(write_ranking, ranking, "csv")
    assert text.splitlines()[2:4] == [
        "'-b,8,8,1,64,64,1,12.25,9.8,14.7,issue,0.75,32,0,0,unknown,the same workload as a survivor",
        f'a,64,32,1,64,64,1,,,,,,,,0,refused,"{TOO_LARGE.format(2048)}"',
    ]
    (tmp_path / "t.csv").write_text(text)
    assert read_table(tmp_path / "t.csv", ranking.problem).columns["T"].tolist() == ["a", "-b", "a", "a"]


@given(st.lists(st.text('a1=+-@,";\t\r\n ', max_size=5), max_size=5))
def test_csv_cells_stay_text(cells):
    text = written(write_csv, {"n": np.arange(len(cells)), "text": cells})
    read = [row["text"] for row in csv.DictReader(io.StringIO(text, newline=""))]
    assert [cell.removeprefix("'") for cell in read] == cells
    assert all(cell[1:].replace(",", "").isdigit() for cell in read if cell.startswith(tuple("=+-@\t\r")))


def test_significant_digits():
    assert [significant(v) for v in (0.00123456, 1.0, 123456.7, 0, None)] == [
        "0.001235",
        "1.000",
        "123457",
        "0.000",
        "",
    ]


@pytest.fixture
def tuning(ranking):
    def trial(local_size, status="ok", **fields):
        return Trial({"T": "a"}, local_size, (64, 64, 1), 0.5, status, **fields)

    driver = trial(None, time_ms=3.0)
    best = trial((32, 8, 1), time_ms=1.5, best=True, checked="baseline", interval_ms=(1.4, 1.6))
    failed = trial((8, 8, 1), "compile_failed", detail="error:\nno type")
    return Tuning(ranking, None, (driver, failed, best), "budget", Gain("driver", driver, 2.0))


def test_tuning_as_text(tuning):
    text = written(write_tuning, tuning, "text")
    assert "Tried 3 candidates from the table; the budget is spent." in text
    assert "compile_failed  unchecked  error: no type\n" in text
    assert "Best: 32x8 T=a, global size 64x64, 1.500 ms (95%: 1.400-1.600)\n" in text
    assert "Speed-up: 2.00x over the driver's choice, at 3.000 ms\n" in text


def test_a_baseline_that_wins_has_no_speed_up(tuning):
    text = written(write_tuning, dataclasses.replace(tuning, gain=Gain("baseline", tuning.best, 1.0)), "text")
    assert ("That is the baseline" in text, "Speed-up" in text) == (True, False)


def test_tuning_as_csv_and_json(tuning):
    rows = csv.DictReader(io.StringIO(written(write_tuning, tuning, "csv")))
    assert [(row["local_x"], row["time_ms"], row["best"], row["status"]) for row in rows] == [
        ("", "3", "0", "ok"),
        ("8", "", "0", "compile_failed"),
        ("32", "1.5", "1", "ok"),
    ]
    document = json.loads(written(write_tuning, tuning, "json"))
    assert (document["best"], document["gain"]["ratio"]) == (document["trials"][2], 2)
