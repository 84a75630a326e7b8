"""The command line: flags, streams and exit statuses."""

import csv
import json
import queue
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import wgprune
from wgprune import cli, console
from wgprune.cli import flags
from wgprune.commands import devices as devices_command
from wgprune.confirm.driver import discovery
from wgprune.hardware.live import LiveDevice

KERNEL = """
__kernel void scale(__global float *x, float factor, int n) {
    for (int k = 0; k < PER_ITEM; k++) {
        int i = get_global_id(0) * PER_ITEM + k;
        if (i < n) x[i] *= factor;
    }
}
"""
TARGET = ["scale.cl", "--global", "65536 // PER_ITEM", "--arg", "n=65536", "--param", "PER_ITEM=1,2"]
MODELLED = [*TARGET, "--device", "rtx-3090"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scale.cl").write_text(KERNEL)

    def run(*arguments):
        try:
            status = cli.main(arguments)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def test_flags_mirror_the_problem_file(run, monkeypatch):
    np.save("data.npy", np.arange(3))
    problems = []
    monkeypatch.setattr("wgprune.cli.rank.run", lambda o: problems.append(flags.problem_from(o, o.target)))
    sizes = ["--global", "ceil_div(N, T),8", "--local", "32x2", "--no-pad", "--restrict", "T in (1, 2)"]
    macros = ["--options", "-DN=64", "-DM=2", "--param", "T=1,2", "--param", "U=int,unsigned int"]
    values = [
        "--arg",
        "a=1,b=min(N, 2)",
        "--arg",
        "v=1e0,2.5f",
        "--arg",
        "d=data.npy",
        "--size",
        "x=max(N, 1)",
    ]
    assert run("rank", "scale.cl", *sizes, *macros, *values, "--baseline", "32x2 T=1,U=unsigned int")[0] == 0
    (problem,) = problems
    assert (problem.global_size, problem.local_size, problem.pad) == (("ceil_div(N, T)", 8), (32, 2), False)
    assert (problem.program.options, problem.program.defines) == (("-DN=64",), {"M": "2"})
    assert problem.parameters == {"T": (1, 2), "U": ("int", "unsigned int")}
    assert problem.baseline == {"local_x": 32, "local_y": 2, "T": 1, "U": "unsigned int"}
    args = problem.args
    assert (args["a"], args["b"], args["x"].size) == (1, "min(N, 2)", "max(N, 1)")
    assert (args["v"].tolist(), args["d"].data.tolist()) == ([1, 2.5], [0, 1, 2])


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_each_command_has_help_and_a_function(run, command):
    status, out, _ = run(command, "--help")
    assert (status, out.split()[:3]) == (0, ["usage:", "wgprune", command])
    functions = {"capture": "capture_application", "run": "run_application", "plan": "load_plan"}
    assert callable(getattr(wgprune, functions.get(command, command)))


def test_prune_lists_the_rows_that_rank_keeps(run):
    ranked, pruned = (rows(run(command, *MODELLED, "--format", "csv")[1]) for command in ("rank", "prune"))
    assert 0 < len(pruned) < len(ranked)
    assert pruned == [row for row in ranked if row["kept"] == "1"]
    assert all(row["reason"] for row in ranked if row["kept"] == "0")


def test_the_formats_and_python_agree_on_the_best(run):
    problem = wgprune.load_problem(
        "scale.cl", global_size="65536 // PER_ITEM", args={"n": 65536}, parameters={"PER_ITEM": [1, 2]}
    )
    best = wgprune.rank(problem, "rtx-3090").best
    (listed,) = json.loads(run("rank", *MODELLED, "--format", "json", "--top", "1")[1])["candidates"]
    assert (listed["settings"], listed["predicted_ms"]) == (best.settings, best.predicted_ms)
    assert run("rank", *MODELLED)[1].splitlines()[3].split()[0] == str(best.local_size[0])


def test_listed_candidates_appear_once_with_the_refused_last(run, tmp_path):
    (tmp_path / "c.csv").write_text("PER_ITEM,local_x\n1,2048\n2,128\n2,128\n")
    status, out, _ = run("rank", *MODELLED, "--candidates", "c.csv", "--format", "csv")
    listed = [(row["local_x"], row["safety"] == "refused", bool(row["predicted_ms"])) for row in rows(out)]
    assert (status, listed) == (0, [("128", False, True), ("2048", True, False)])


@pytest.mark.parametrize(("command", "prints"), [("rank", True), ("prune", False)])
def test_no_legal_candidate(run, command, prints):
    status, out, err = run(command, *MODELLED, "--local", "2048")
    assert (status, bool(out)) == (1, prints)
    assert "no legal candidate on rtx-3090" in err


@pytest.mark.parametrize("restriction", ["PER_ITEM > 999", "local_x > 9999"])
def test_restrictions_that_leave_no_candidate(run, restriction):
    status, _, err = run("rank", *MODELLED, "--restrict", restriction)
    assert status == 1 and "satisfies them all" in err


def test_replay_needs_no_device(run, tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "find_devices", pytest.fail)
    (tmp_path / "t.csv").write_text("PER_ITEM,local_x,time_ms\n1,64,2.0\n2,128,1.0\n")
    status, out, _ = run("tune", *MODELLED, "--replay", "t.csv", "--budget", "2", "--format", "csv")
    assert (status, [row["local_x"] for row in rows(out) if row["best"] == "1"]) == (0, ["128"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.cl"], "gone.cl: no such file"),
        (["scale.cl"], "global: missing"),
        ([*TARGET, "--device", "rtx-3099"], "unknown device 'rtx-3099'"),
        ([*MODELLED, "--arg", "n"], "--arg: expected NAME=VALUE"),
        ([*MODELLED, "--param", "T=1,,2"], "--param: a value is missing"),
        ([*MODELLED, "--top", "-1"], "--top: expected a whole number"),
        ([*MODELLED, "--restrict", "per_item > 1"], "did you mean 'PER_ITEM'"),
        ([*MODELLED, "--candidates", "gone.csv"], "gone.csv: No such file"),
    ],
)
def test_bad_input(run, arguments, message):
    status, out, err = run("rank", *arguments)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(KeyboardInterrupt, 130, "interrupted"), (KeyError, 70, "internal error")],
)
def test_no_traceback(run, monkeypatch, error, status, message):
    def fail(_):
        raise error

    monkeypatch.delenv("WGPRUNE_DEBUG", raising=False)
    monkeypatch.setattr(cli.devices, "run", fail)
    found, _, err = run("devices")
    assert (found, err.count("\n"), message in err) == (status, 1, True)


def test_a_closed_pipe_is_silent(run):
    command = [sys.executable, "-m", "wgprune", "rank", *MODELLED, "--format", "json", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_progress_starts_late_and_is_sparse_in_a_log(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(console.time, "monotonic", lambda: clock[0])
    progress = console.Progress(quiet=False)
    for clock[0] in (0.5, 2, 3, 8):
        progress(f"at {clock[0]}")
    assert capsys.readouterr() == ("", "at 2\nat 8\n")


def test_a_step_that_began_in_the_quiet_start_is_shown_while_it_lasts(monkeypatch):
    clock, lines = [0.0], queue.SimpleQueue()
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(console, "tell", lambda *said: list(map(lines.put, said)))
    monkeypatch.setattr(console, "_TICK_S", 0.001)
    with console.Progress(quiet=False) as progress:
        progress("tracing")
        for clock[0] in (3, 40):
            assert lines.get(timeout=30) == f"tracing ({clock[0]} s)"
    assert lines.empty()


def gpu(index, name, units):
    limits = (1024, (1024, 1024, 64), 49152, 1 << 20, 128, 1 << 34, 1 << 32, 1, 32)
    return LiveDevice(index, "NVIDIA CUDA", name, "NVIDIA", "1", "gpu", "OpenCL 3.0", units, 1700, *limits)


def test_the_only_gpu_is_the_default_model(monkeypatch):
    monkeypatch.setattr(discovery, "find_devices", lambda: (gpu(0, "NVIDIA GeForce RTX 3090", 82),))
    assert devices_command.choose_model(None).name == "rtx-3090"


@pytest.mark.parametrize("found", [(), (gpu(0, "NVIDIA GeForce RTX 3090", 82), gpu(1, "Tesla T4", 40))])
def test_otherwise_a_device_is_asked_for(run, monkeypatch, found):
    monkeypatch.setattr(discovery, "find_devices", lambda: found)
    status, _, err = run("rank", *TARGET)
    assert (status, "--device" in err, "`wgprune devices`" in err) == (2, True, True)


def test_devices_without_a_runtime(run, monkeypatch):
    monkeypatch.setattr(discovery, "find_devices", tuple)
    status, out, err = run("devices", "--format", "csv")
    assert (status, "pocl-opencl-icd" in err) == (0, True)
    assert {row["name"]: row["compute_units"] for row in rows(out)}["rtx-3090"] == "82"


def test_devices_names_the_model_of_a_live_device(run, pocl):
    live = json.loads(run("devices", "--format", "json")[1])["live"]
    assert {device["name"]: device["model"]["vendor"] for device in live}[pocl.devices[0].name] == "cpu"


def test_record_writes_a_table_that_replays(run, pocl):
    status, out, _ = run("record", *TARGET, "--sample", "2", "--out", "times", "--format", "csv")
    (recorded,) = rows(out)
    assert (status, recorded["case"], recorded["ok"]) == (0, "scale", "2")
    assert "Best: " in run("tune", *MODELLED, "--replay", recorded["table"])[1]


def test_dispatch_has_an_entry_for_each_size(run, pocl):
    target = ["scale.cl", "--global", "n", "--arg", "n=1", "-DPER_ITEM=1"]
    status, out, _ = run("dispatch", *target, "--for", "n=4096,256", "--budget", "2")
    assert (status, [entry["sizes"] for entry in json.loads(out)["entries"]]) == (
        0,
        [{"n": 256}, {"n": 4096}],
    )
