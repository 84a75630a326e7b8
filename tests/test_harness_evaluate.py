"""`evaluate`, on made-up tables whose scores can be worked out."""

import csv
import json
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

import wgprune
from wgprune.cli import main
from wgprune.estimate.constants import fitted
from wgprune.estimate.timing import SWITCHES

SOURCE = """__kernel void scale(__global float *x) {
    int i = get_global_id(1) * 1024 + get_global_id(0);
    x[i * STRIDE] *= 2.0f;
}"""
SHAPES = list(product((2, 8, 16, 32), (1, 2, 8, 16)))
# Family, stride and device.
TABLES = [("dense", 1, "rtx-3090"), ("dense", 2, "rtx-3090"), ("sparse", 16, "titan-rtx")]


def time_of(x, y, stride):
    return stride * (0.02 + 0.1 / x + 0.3 / (x * y))


def write_times(folder, stride, device, time_of=time_of):
    rows = "".join(f"{x},{y},{time_of(x, y, stride)}\n" for x, y in SHAPES)
    (folder / f"stride-{stride}" / f"{device}.csv").write_text("local_x,local_y,time_ms\n" + rows)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    (folder / "scale.cl").write_text(SOURCE)
    for _, stride, device in TABLES:
        (case := folder / f"stride-{stride}").mkdir()
        problem = f'source = "../scale.cl"\nglobal = [1024, 1024]\n[defines]\nSTRIDE = {stride}\n'
        (case / "problem.toml").write_text(problem)
        write_times(folder, stride, device)
    index = "".join(f"stride-{stride},{family},{device}\n" for family, stride, device in TABLES)
    (folder / "tables.csv").write_text("case,family,device\n" + index)
    return folder


@pytest.fixture(scope="module")
def evaluation(folder):
    return wgprune.evaluate(folder, runs=4)


def fraction(x, y):
    return time_of(32, 16, 1) / time_of(x, y, 1)


def test_baselines(folder, evaluation):
    scores = evaluation.tables[0].scores
    assert scores["random"].values["pick1"] == pytest.approx(fmean(fraction(*shape) for shape in SHAPES))
    assert scores["256 work-items"].curve[:3] == pytest.approx(
        [fraction(16, 16), fraction(32, 8), fraction(32, 8)]
    )
    # An RTX 3090 holds 48 warps in at most 16 groups: a group needs three warps to fill it.
    full = [fraction(x, y) for x, y in SHAPES if x * y >= 96]
    assert scores["highest occupancy"].values["pick1"] == pytest.approx(fmean(full))


def test_the_model_is_scored_on_what_rank_and_tune_give(folder, evaluation):
    case, scores = folder / "stride-1", evaluation.tables[0].scores["model"]
    ranking = wgprune.rank(case, "rtx-3090", case / "rtx-3090.csv")
    errors = [abs(c.predicted_ms / time_of(*c.local_size[:2], 1) - 1) for c in ranking]
    assert scores.values["pick1"] == pytest.approx(fraction(*ranking.best.local_size[:2]))
    assert (scores.values["kept"], scores.values["error"]) == pytest.approx(
        (ranking.kept.sum(), fmean(errors))
    )
    trials = wgprune.tune(case, "rtx-3090", budget=4, replay=case / "rtx-3090.csv").trials
    assert scores.curve == pytest.approx(np.maximum.accumulate([fraction(*t.local_size[:2]) for t in trials]))


def test_families_count_equally(evaluation):
    a, b, c = (table.scores["model"].values["error"] for table in evaluation.tables)
    assert evaluation.overall["model"].values["error"] == pytest.approx(((a + b) / 2 + c) / 2)


def test_own_rankers(folder):
    def true_ms(ranking):
        return time_of(*ranking.candidates.local_size.T[:2], 1)

    def tenth_over(ranking):
        ms = 1.1 * true_ms(ranking)
        return wgprune.Prediction(ms, predicted_ms=ms, low_ms=ms / 1.2, high_ms=ms)

    rankers = {"true": true_ms, "reversed": lambda ranking: -true_ms(ranking), "over": tenth_over}
    scores = wgprune.evaluate(folder, "-1/", rankers=rankers, runs=0).overall
    assert scores["true"].values == pytest.approx({"pick1": 1, "shape1": 1, "shape3": 1, "spearman": 1})
    assert scores["reversed"].values["pick1"] == pytest.approx(fraction(2, 1))
    assert [scores["over"].values[name] for name in ("error", "coverage")] == pytest.approx([0.1, 1])


def test_terms_are_switched_off_one_at_a_time(folder, evaluation):
    scores = wgprune.evaluate(folder, "-1/", without="all", runs=0).overall
    assert [name for name in scores if name.startswith("without")] == [f"without {s}" for s in SWITCHES]
    assert scores["model"].values["error"] == evaluation.tables[0].scores["model"].values["error"]
    assert scores["without DRAM"].values["error"] != scores["model"].values["error"]


@pytest.mark.parametrize("leave_out", ["family", "device"])
def test_a_left_out_table_meets_nothing_that_was_fitted_on_it(folder, tmp_path, monkeypatch, leave_out):
    def left_out():
        return wgprune.evaluate(copy, "-1/", leave_out=leave_out, runs=3).tables[0]

    copy = shutil.copytree(folder, tmp_path / "copy")
    before = left_out()
    # Neither the shipped fit nor the other table of the same family and device may matter.
    write_times(copy, 2, "rtx-3090", lambda x, y, _: x * y)
    monkeypatch.setitem(fitted().factors, "gpu", dict.fromkeys(fitted().factors["gpu"], 3.0))
    wide = {"checked": 9.0, "unchecked": 9.0}
    for kind in ("relative", "absolute"):
        monkeypatch.setitem(fitted().log_error, kind, wide)
    assert left_out() == before
    write_times(copy, 16, "titan-rtx", lambda *row: 4 * time_of(*row))
    assert left_out().predicted_ms != before.predicted_ms


def test_a_dask_cluster_gives_the_same_scores(folder, evaluation):
    distributed = pytest.importorskip("distributed")
    on_loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with distributed.Client(n_workers=1, threads_per_worker=2, **on_loopback) as client:
        assert wgprune.evaluate(folder, runs=4, executor=client.get_executor(pure=False)) == evaluation


def test_the_command_with_a_ranker_and_two_processes(folder, evaluation, tmp_path):
    from matplotlib.image import imread

    (tmp_path / "mine.py").write_text("def largest(r):\n    return -r.candidates.local_size.prod(axis=1)\n")
    flags = ["--ranker", "mine:largest", "--jobs", "2", "--runs", "4", "--out", "out", "--format", "json"]
    command = [sys.executable, "-P", "-m", "wgprune", "evaluate", folder, *flags]
    document = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert document["overall"]["mine:largest"]["curve"] == pytest.approx([1] * 4)
    assert document["overall"]["model"]["values"] == evaluation.overall["model"].values
    assert document == json.loads((tmp_path / "out/scores.json").read_text())
    rows = list(csv.DictReader((tmp_path / "out/scores.csv").read_text().splitlines()))
    assert [row["pick1"] for row in rows if row["method"] == "mine:largest"] == ["1"] * 3
    assert all(imread(tmp_path / "out" / name).std() > 0 for name in ("predicted.png", "runs.png"))


def test_the_plots_show_the_scores(evaluation):
    from wgprune.reports.evaluation_plots import plot_curves, plot_predictions

    dense, sparse = plot_predictions(evaluation).axes
    assert (dense.get_title(), len(dense.collections)) == ("dense", 2)
    measured_ms = sparse.collections[0].get_offsets()[:, 0].tolist()
    assert measured_ms == pytest.approx(sorted(time_of(x, y, 16) for x, y in SHAPES))
    (line,) = plot_curves({"a $ and $": (0.5, 0.75)}, "").axes[0].lines
    assert line.get_xydata().tolist() == [[1, 0.5], [2, 0.75]]


def test_a_broken_table_does_not_lose_the_others(folder, tmp_path, capsys):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "stride-2/rtx-3090.csv").unlink()
    assert main(["evaluate", str(copy), "--runs", "0"]) == 2
    out, err = capsys.readouterr()
    assert "stride-1/rtx-3090" in out and "stride-16/titan-rtx" in out and "stride-2/" not in out
    assert "stride-2/rtx-3090: " in err and "No such file" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--only", "("], "not a regular expression"),
        (["--only", "gemm"], "matches no table"),
        (["--without", "magic"], "no term 'magic'"),
        (["--runs", "999999"], "from 0 to 10,000"),
        (["--ranker", "no_such_module:f"], "No module named"),
        (["--ranker", "math"], "expected MODULE:FUNCTION"),
        (["--ranker", "builtins:len", "--only", "-1/"], "expected a number for each of 16"),
    ],
)
def test_bad_flags(folder, capsys, monkeypatch, flags, message):
    monkeypatch.setattr(sys, "path", list(sys.path))
    joined = [f"{flag}={value}" for flag, value in zip(flags[::2], flags[1::2], strict=True)]
    assert main(["evaluate", str(folder), *joined]) == 2
    assert message in capsys.readouterr().err


def test_leaving_out_the_only_family_is_refused(folder):
    with pytest.raises(wgprune.InputError, match="no table remains"):
        wgprune.evaluate(folder / "stride-1", leave_out="family")


def test_further_tables_are_fitted_to_and_not_scored(folder):
    alone = folder / "stride-1"
    helped = wgprune.evaluate(alone, leave_out="family", fit_also=[folder], runs=0)
    assert helped.tables == wgprune.evaluate(folder, "-1/", leave_out="family", runs=0).tables
    with pytest.raises(wgprune.InputError, match="without leave_out"):
        wgprune.evaluate(alone, fit_also=[folder])


def test_no_row_that_ran_on_the_h100_is_refused():
    measured = Path(__file__).parents[1] / "benchmarks" / "measured" / "large"
    evaluation = wgprune.evaluate(measured, only="spmv_csr/|convolution|gemm|sobel", runs=0)
    assert [table.scores["model"].values["refused"] for table in evaluation.tables] == [0] * 4


def test_what_record_writes_is_read(pocl, tmp_path):
    problem = wgprune.make_problem(SOURCE, global_size=(1024, 8), defines={"STRIDE": 1})
    (recording,) = wgprune.record(
        problem, tmp_path / "out", on="Portable", sample=3, store=tmp_path / "store"
    )
    (table,) = wgprune.evaluate(tmp_path / "out", runs=3).tables
    assert table.measured_ms == pytest.approx(sorted(trial.time_ms for trial in recording.trials), rel=1e-6)
    assert table.scores["model"].values["tuned"] == 1
