"""`capture`, `run`, and the commands on a captured folder, when things go well and when they do not."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from applications import command, last_line, plain, rows_of

import wgprune
from wgprune.capture import library
from wgprune.cli import main
from wgprune.reports.application import plan_text

HABITS = ["plain=262144", "local", "steps=3"]


@pytest.fixture(scope="module")
def captured(tmp_path_factory, host):
    folder = tmp_path_factory.mktemp("captured") / "out"
    wgprune.rank_application(
        wgprune.capture_application([host, *HABITS], folder), "generic-cpu", folder / "plan.json"
    )
    return folder


@pytest.fixture
def out(captured, tmp_path, monkeypatch):
    """A copy, since a capture may be moved."""
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(captured, "out"))


def fails(capsys, *words):
    assert main(list(map(str, words))) == 2
    return capsys.readouterr().err


def test_two_commands_tune_a_program(host, tmp_path):
    words = host, "plain=262144", "local", "exit=0"
    done = command(
        tmp_path,
        "tune",
        "--out",
        "tuned",
        "--budget",
        3,
        "--format",
        "csv",
        "--html",
        "tuned/a.html",
        "--",
        *words,
    )
    rows = {row["kernel"]: row for row in rows_of(done)}
    twice, sums = rows["twice"], rows["sums"]
    assert (twice["launches"], twice["global"], twice["now"], twice["safety"]) == (
        "1",
        "262144",
        "1",
        "proved",
    )
    assert twice["best"] != "1" and float(twice["gain"]) > 1
    assert (sums["now"], sums["best"], sums["changed"]) == ("8", "8", "0")
    assert json.loads((tmp_path / "tuned/plan.json").read_text())["measured"]
    assert "measured" in (tmp_path / "tuned/a.html").read_text()
    done = command(tmp_path, "run", "--plan", "tuned/plan.json", "--", *words)
    assert done.stdout == plain(tmp_path, *words)
    assert (
        last_line(done)
        == f"wgprune: changed {sum(int(row['changed']) for row in rows.values())} of 3 launches"
    )


def test_tune_trusts_no_replay_that_differs_from_what_the_program_computed(out):
    [kind] = [kind for kind in wgprune.open_capture(out).kinds if kind.kernel == "twice"]
    with (out / kind.samples[0].after["b"]).open("r+b") as file:
        file.seek(4096)
        file.write(b"\1")
    [row] = [row for row in wgprune.tune_application(out, budget=2).rows if row.kernel == "twice"]
    assert (row.changed, row.note[:13]) == (0, "not confirmed")


def test_the_formats_agree(out, capsys):
    assert main(["rank", "out", "--device", "rtx-3090", "--format", "json", "--plan", "gpu.json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["schema"], document["device"], document["launches"]) == (1, "rtx-3090", 6)
    first = document["kinds"][0]
    assert (first["kernel"], first["now"], first["safety"]) == ("twice", [1], "proved")
    saved = sum(kind["share"] * (1 - 1 / kind["gain"]) for kind in document["kinds"])
    assert document["gain"] == pytest.approx(1 / (1 - saved))
    assert wgprune.rank(first["problem"], "rtx-3090").best.safety == "proved"
    assert main(["plan", "gpu.json"]) == 0
    assert ["twice", "262144", "1", str(*first["best"])] in [
        r.split()[:4] for r in capsys.readouterr().out.splitlines()
    ]
    assert main(["explain", "out", "--device", "rtx-3090", "--kernel", "twice", "--html", "page.html"]) == 0
    assert f"{document['gain']:.2f} times as fast" in capsys.readouterr().out
    page = Path("page.html").read_text()
    assert "Where the time goes" in page and "<h1>twice on rtx-3090</h1>" in page and "<h1>sums" not in page


def test_only_the_user_lets_a_buffer_differ(out):
    def sums(**keywords):
        return next(
            r for r in wgprune.rank_application(out, "rtx-3090", **keywords).rows if r.kernel == "sums"
        )

    assert sums().note == "no other size is shown to be right"
    assert sums(may_differ=["b"]).note == ""
    with pytest.raises(wgprune.InputError, match="no captured kernel has a buffer 'c'"):
        sums(may_differ=["c"])


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("kernels/twice.toml", "262144", "1024"),
        ("programs/*/*.cl", "2 *", "3 *"),
        ("kernels/twice.toml", "\nb = ", '\nb = { shares = "a" } # '),
    ],
)
def test_an_edited_problem_gives_the_program_no_size(out, file, old, new):
    [path] = out.glob(file)
    path.write_text(path.read_text().replace(old, new))
    [row] = [row for row in wgprune.rank_application(out, "rtx-3090").rows if row.kernel == "twice"]
    assert "edited" in row.note and not row.rules


@pytest.mark.parametrize("words", [["capture", "--out", "new"], ["run", "--plan", "out/plan.json"]])
def test_the_program_keeps_its_streams_arguments_and_status(out, words):
    script = 'cat; printf "%s\\n" "$@"; exit 7'
    done = command(
        ".", *words, "--", "sh", "-c", script, "sh", "--options", "--", "a b", input="in\n", status=7
    )
    assert done.stdout == "in\n--options\n--\na b\n"
    assert "never loaded" in done.stderr
    assert "No such file" in command(".", *words, "--", "./missing", status=127).stderr
    assert not Path("new").exists()


def test_a_signal_to_run_reaches_the_program(out):
    script = "trap 'exit 9' TERM; echo ready; for n in $(seq 200); do sleep 0.05; done"
    words = [sys.executable, "-m", "wgprune", "run", "--plan", out, "--", "sh", "-c", script]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == 9


@pytest.mark.parametrize(
    ("end", "status"), [("crash", 139), ("signal=9", 137), ("exit=3", 3), ("kill_all", -signal.SIGKILL)]
)
def test_what_was_recorded_before_a_crash_opens(host, tmp_path, end, status):
    command(tmp_path, "capture", "--out", "out", "--", host, "plain", "steps=200", end, status=status)
    rows = wgprune.rank_application(tmp_path / "out", "rtx-3090").rows
    assert {(row.kernel, row.launches, row.kind.has_data) for row in rows} == {
        ("twice", 1, True),
        ("advance", 200, True),
    }
    assert all(row.changed for row in rows)


def test_a_record_that_was_cut_is_passed_over(host, tmp_path):
    command(tmp_path, "capture", "--out", "out", "--", host, "plain", "kill_all", status=-signal.SIGKILL)
    log = (tmp_path / "out/data/log").read_bytes()
    for length in range(0, len(log), 97):
        copy = Path(shutil.copytree(tmp_path / "out", tmp_path / str(length)))
        (copy / "data/log").write_bytes(log[:length])
        assert wgprune.open_capture(copy).launches == (length > log.index(b";", log.index(b"call")))


@pytest.mark.parametrize(("room", "kernels"), [(100_000, {"twice", "maybe"}), (1, {"twice"})])
def test_a_disk_that_fills_costs_only_the_data(host, tmp_path, room, kernels):
    plain(tmp_path, host, "null_pointer")  # The driver's cache is filled while there is room.
    words = host, "plain", f"no_room={room}", "null_pointer"
    done = command(tmp_path, "capture", "--out", "out", "--", *words)
    assert done.stdout == plain(tmp_path, *words)
    assert "not everything could be saved" in done.stderr
    assert {
        row.kernel for row in wgprune.rank_application(tmp_path / "out", "rtx-3090").rows if row.changed
    } == kernels


def test_records_outlive_a_full_disk_at_the_end(host, tmp_path, monkeypatch):
    def full(*_):
        raise wgprune.InputError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(wgprune.InputError, match="the records are kept"):
        patch.setattr("wgprune.capture.assembly.write_index", full)
        wgprune.capture_application([host, "overlap", "plain"], tmp_path / "out")
    assert [kind.has_data for kind in wgprune.open_capture(tmp_path / "out").kinds] == [True, True]


@pytest.mark.parametrize("cap", [0, 3])
def test_the_cap_holds(host, tmp_path, cap):
    capture = wgprune.capture_application(
        [host, "plain", "steps=50", "same_buffer", "image"], tmp_path / "out", cap
    )
    assert sum(path.stat().st_size for path in (tmp_path / "out/data").iterdir()) <= cap * 2**20
    assert any(kind.has_data for kind in capture.kinds) == bool(cap)
    assert all(row.changed for row in wgprune.rank_application(capture, "rtx-3090").rows)


def test_nothing_of_the_users_is_overwritten(out, capsys):
    Path("notes").write_text("mine")
    assert "holds an earlier capture" in fails(capsys, "capture", "--out", "out", "--", "touch", "ran")
    assert "no empty folder" in fails(capsys, "capture", "--out", ".", "--", "touch", "ran")
    for name in ("notes", "out/capture.json", "out/kernels/twice.toml"):
        assert "is no plan" in fails(capsys, "rank", "out", "--device", "a10", "--plan", name)
    assert "no .html file" in fails(capsys, "rank", "out", "--device", "a10", "--html", "notes")
    assert Path("notes").read_text() == "mine" and not Path("ran").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("capture --out new", "after --"),
        ("run --plan out true", "after --"),
        ("tune -- /bin/true", "--out FOLDER"),
        ("tune", "name a TARGET"),
        ("tune out --out new", "need a program"),
        ("rank out --device a10 --global 64", "--global is only for one problem"),
        ("rank out --device a10 --grid 64", "--grid is only for one problem"),
        ("tune /bin/true", "is a program, not a kernel"),
        ("tune --out new /bin/true", "--out FOLDER -- COMMAND"),
        ("rank out --device a10 --device a40", "one device"),
        ("rank copy --device a10 --plan p.json", "--plan is only for a captured"),
        ("prune out --device a10", "a captured folder"),
        ("explain out --device a10 --kernel twise", "twice"),
    ],
)
def test_bad_usage_is_named(out, capsys, words, message):
    assert message in fails(capsys, *words.split())


@pytest.mark.parametrize(("name", "advice"), [("app", "write ./app"), ("app.py", "write `python app.py`")])
def test_a_program_in_this_folder_that_does_not_start_gets_advice(out, name, advice):
    Path(name).touch()
    assert advice in command(".", "capture", "--out", "new", "--", name, status=127).stderr


def test_a_prediction_says_when_its_architecture_was_never_checked(out):
    def doubts(device):
        return any("never been checked" in note for note in wgprune.rank_application(out, device).notes)

    assert (doubts("unknown-gpu"), doubts("rtx-3090")) == (True, False)


def test_a_plan_for_another_device_changes_nothing(out, host):
    wgprune.rank_application(out, "rtx-3090", "gpu.json")
    done = command(".", "run", "--plan", "gpu.json", "--", host, *HABITS)
    assert "the plan is for rtx-3090" in done.stderr
    assert last_line(done) == "wgprune: changed 0 of 6 launches"


def test_another_programs_plan_changes_nothing(out, host):
    outcome = wgprune.run_application([host, "null_pointer"], out)
    assert (outcome.status, outcome.changed, outcome.launches) == (0, 0, 1)
    assert "none of the plan's kernels" in outcome.notes[0]


def test_an_edited_plan_changes_nothing(out, host, capsys):
    document = json.loads((out / "plan.json").read_text())
    Path("laid_out.json").write_text(json.dumps(document, indent=4).replace("\n", "\r\n"), "utf-8-sig")
    assert wgprune.run_application([host, *HABITS], "laid_out.json").changed == 4
    document["kinds"][0]["rules"][0]["local"] = [2]
    Path("edited.json").write_text(json.dumps(document))
    outcome = wgprune.run_application([host, *HABITS], "edited.json")
    assert (outcome.changed, outcome.launches) == (0, 6) and "edited or damaged" in outcome.notes[0]
    assert "edited or damaged" in fails(capsys, "plan", "edited.json")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "",
        lambda text: "[]",
        lambda text: "[" * 100_000,
        lambda text: text.replace('"schema": 1', '"schema": 2'),
        lambda text: text.replace('"rules"', '"rulers"'),
        lambda text: text.replace('"mask": "', '"mask": "0'),
    ],
)
def test_a_damaged_plan_is_refused_before_the_program_runs(out, capsys, damage):
    Path("bad.json").write_text(damage((out / "plan.json").read_text()))
    assert fails(capsys, "run", "--plan", "bad.json", "--", "touch", "ran").startswith("wgprune: bad.json: ")
    assert not Path("ran").exists()


def test_a_damaged_index_is_named(out, capsys):
    (out / "capture.json").write_text('{"schema": 1, "kinds": [{}]}')
    assert "capture.json: damaged" in fails(capsys, "rank", "out", "--device", "a10")


def test_a_size_that_the_driver_refuses_passes_through(out, host):
    plan = wgprune.load_plan(out)
    [entry] = [entry for entry in plan.changes if entry.kernel == "twice"]
    huge = entry._replace(rules=(entry.rules[0]._replace(local_size=(262144,)),))
    Path("huge.json").write_text(plan_text(plan._replace(entries=(huge,))))
    done = command(".", "run", "--plan", "huge.json", "--", host, HABITS[0])
    assert done.stdout == plain(".", host, HABITS[0])
    assert "the driver refused" in done.stderr and last_line(done) == "wgprune: changed 0 of 1 launches"


def test_without_a_compiler_only_capture_and_run_fail(out, capsys, monkeypatch):
    monkeypatch.setattr(library, "BUILT_NAME", "missing.so")
    monkeypatch.setenv("XDG_CACHE_HOME", os.getcwd())
    monkeypatch.setenv("CC", "no-such-compiler")
    assert main(["capture", "--out", "new", "--", "true"]) == 1
    assert "Install a C compiler" in capsys.readouterr().err and not Path("new").exists()
    assert main(["rank", "out", "--device", "a10"]) == 0


def test_other_systems_are_told_what_to_use(out, capsys, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert main(["run", "--plan", "out", "--", "true"]) == 1
    assert "only on Linux" in capsys.readouterr().err


def test_a_capture_that_is_under_way_is_left_to_finish(host, tmp_path):
    script = '"$0" plain; "$1" -m wgprune rank out --device a10; "$0" plain'
    done = command(tmp_path, "capture", "--out", "out", "--", "sh", "-c", script, host, sys.executable)
    assert "still being captured" in done.stderr
    assert wgprune.open_capture(tmp_path / "out").launches == 2


@pytest.mark.parametrize("place", ["capture.assembly.Lowerer.lower", "capture.study.rank_candidates"])
def test_a_fault_of_ours_is_one_kinds_note(host, tmp_path, monkeypatch, place):
    monkeypatch.delenv("WGPRUNE_DEBUG", raising=False)
    monkeypatch.setattr(f"wgprune.{place}", lambda *_: 1 / 0)
    [row] = wgprune.rank_application(
        wgprune.capture_application([host, "plain"], tmp_path / "out"), "a10"
    ).rows
    assert "internal error" in row.note and not row.changed
