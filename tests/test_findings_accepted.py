"""Comments that suppress findings, the file of accepted ones, and the hook for pre-commit."""

import re
import shlex
from pathlib import Path

import pytest

import wgprune
from wgprune import cli

LINE = "    a[get_global_id(0) % 64] = pow(b[0], 2.0f) * 0.3;"
SOURCE = "__kernel void k(__global float *a, __global const float *b) {\n%s\n}\n"
GATE = ["--accepted", "accepted.txt", "--fail-on", "all"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    Path("src/k.cl").write_text(SOURCE % LINE)

    def run(*arguments):
        status = cli.main(["analyze", "--format", "findings", *arguments])
        out, errors = capsys.readouterr()
        return status, re.findall(r":(\d+):\d+: warning.*\[(.*)\]$", out, re.MULTILINE), errors

    return run


@pytest.mark.parametrize(
    ("comment", "left"),
    [
        ("", {"slow-function", "accidental-double"}),
        ("// wgprune: ignore", set()),
        ("// wgprune: ignore, since it is rare", set()),
        ("/* Wgprune:ignore[slow-function] */", {"accidental-double"}),
        ("// rare; wgprune: ignore [slow-function, accidental-double]", set()),
        ("// wgprune: ignore slow-function", {"accidental-double"}),
        ("// wgprune: ignore[slow-funtcion]", {"slow-function", "accidental-double"}),
        ("// wgprune: ignored", {"slow-function", "accidental-double"}),
        ("\n// wgprune: ignore", {"slow-function", "accidental-double"}),
    ],
)
def test_a_comment_suppresses_findings_on_its_line(comment, left):
    source = SOURCE % f"{LINE} {comment}"
    assert {finding.id for finding in wgprune.analyze(source).findings} - {"missing-bounds-test"} == left
    problem = wgprune.make_problem(source, global_size=1 << 20, local_size=64)
    assert {finding.id for finding in wgprune.explain(problem, "rtx-3090").findings} == left


def test_only_new_findings_fail(run):
    assert run("src/k.cl", "--fail-on", "all")[0] == 1
    assert run("src/k.cl", *GATE, "--accept")[:2] == (0, [])
    moved = "// More lines\r\n\r\n" + SOURCE % (LINE.replace(" ", "") + " /* and another format */")
    Path("src/k.cl").write_text(moved, "utf-8-sig")
    assert run(str(Path("src/k.cl").resolve()), *GATE)[:2] == (0, [])
    Path("src/k.cl").write_text(SOURCE % f"{LINE}\n    a[64] = pow(b[1], 3.0f);")
    assert run("src/k.cl", *GATE)[:2] == (1, [("3", "slow-function")])


def test_a_copy_of_an_accepted_line_is_new(run):
    run("src/k.cl", *GATE, "--accept")
    Path("src/k.cl").write_text(SOURCE % LINE + SOURCE.replace(" k(", " other(") % LINE)
    status, found, _ = run("src/k.cl", *GATE)
    assert (status, {line for line, _ in found}) == (1, {"5"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_as_windows_saves_it_and_from_another_folder(run, monkeypatch, encoding):
    run("src/k.cl", *GATE, "--accept")
    text = Path("accepted.txt").read_text().partition("\n")[2]
    Path("accepted.txt").write_bytes(
        text.replace("src/", "src\\").replace("\n", " \r\n\r\n").encode(encoding)
    )
    monkeypatch.chdir("src")
    assert run("k.cl", "--accepted", "../accepted.txt", "--fail-on", "all")[:2] == (0, [])


def test_accepting_keeps_comments_and_other_files_and_drops_what_is_mended(run):
    Path("other.cl").write_text(SOURCE % LINE)
    run("src/k.cl", "other.cl", *GATE, "--accept")
    path = Path("accepted.txt")
    path.write_text(before := path.read_text() + "# Agreed in review\n")
    run("other.cl", *GATE, "--accept")
    assert path.read_text() == before
    Path("other.cl").write_text(SOURCE % "")
    run("other.cl", "--kernel", "k", *GATE, "--accept")
    assert path.read_text() == before
    run("other.cl", *GATE, "--accept")
    assert path.read_text().splitlines() == [line for line in before.splitlines() if "other.cl" not in line]
    assert wgprune.analyze("src/k.cl").without_accepted(path).findings == ()


def test_nothing_is_lost_to_a_mistake(run):
    assert "add --accept" in run("src/k.cl", *GATE)[2]
    assert run("src/k.cl", "--accept")[0] == 2
    assert (run("src/k.cl", "absent.cl", *GATE, "--accept")[0], Path("accepted.txt").exists()) == (2, False)
    assert run("src/k.cl", "--accepted", "src/k.cl", "--accept")[0] == 2
    assert Path("src/k.cl").read_text() == SOURCE % LINE
    Path("accepted.txt").write_text("# Notes\nBuy milk\n")
    status, _, errors = run("src/k.cl", *GATE, "--accept")
    assert (status, "accepted.txt:2: expected" in errors) == (2, True)
    assert Path("accepted.txt").read_text() == "# Notes\nBuy milk\n"


def test_the_hook_fails_on_findings_and_passes_files_without_a_kernel(run):
    hook = dict(
        re.findall(r"(\w+): (.*)", (Path(__file__).parents[1] / ".pre-commit-hooks.yaml").read_text())
    )
    command = [*shlex.split(hook["entry"])[1:], *hook["args"].strip("[]").split(", ")]
    Path("host.cu").write_text("int main() { return 0; }\n")
    assert [cli.main([*command, name]) for name in ("src/k.cl", "host.cu")] == [1, 0]
    assert [bool(re.search(hook["files"], name)) for name in ("a.cl", "a.CU", "a.clj")] == [True, True, False]
