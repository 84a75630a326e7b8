"""`analyze`: facts, constraints, formats, a user's own pass, and writing the source back."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wgprune
from wgprune import cli
from wgprune.findings.finding import KINDS
from wgprune.findings.size_rules import rule_for

DOCS = Path(__file__).parents[1] / "docs"
HAZARDS = Path(__file__).parent / "hazards"
ROWS = """__kernel void rows(__global const float *a, __global const int *at, __global float *y, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    float sum = a[at[i]] + a[get_group_id(0)] + a[i % 7];
    for (int j = 0; j < n; j += STEP) sum += a[i * n + j];
    y[i] = sum;
}
"""
REVERSE = """__kernel void reverse(__global float *a) {
    __local float t[%d];
    t[get_local_id(0)] = a[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[get_global_id(0)] = t[get_local_size(0) - 1 - get_local_id(0)];
}
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(tmp_path)
    Path("rows.cl").write_text(ROWS)
    Path("my reverse.cl").write_text(REVERSE % 64)

    def run(*arguments):
        try:
            status = cli.main(["analyze", "-q", *arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *(stream.decode("latin-1") for stream in capsysbinary.readouterr())

    return run


def test_facts_keep_arguments_and_tuning_macros_symbolic():
    (kernel,) = wgprune.analyze(ROWS, parameters={"STEP": [1, 2]}).kernels
    patterns = [(a.buffer, a.pattern, a.uniformity) for a in kernel.accesses]
    assert patterns == [
        ("at", "contiguous", "work-item"),
        ("a", "indirect", "work-item"),
        ("a", "uniform", "group"),
        ("a", "irregular", "work-item"),
        ("a", "strided", "work-item"),
        ("y", "contiguous", "work-item"),
    ]
    strides, (loop,) = kernel.accesses[4].strides, kernel.loops
    assert (strides["local_id(0)"], strides[loop.counter]) == ("n * 4", "STEP * 4")
    assert loop.trips in ("(n + STEP - 1) / STEP", "(STEP + n - 1) / STEP")
    assert [(p.possible, p.cause) for p in kernel.padding] == [(True, "guarded by global_id(0) < n")]
    assert "indirect-address" in {assumption.id for assumption in kernel.assumptions}


@settings(max_examples=6)
@given(st.integers(17, 1023))
def test_the_limit_of_a_local_array_is_exact(cells):
    (kernel,) = wgprune.analyze(REVERSE % cells).kernels
    assert kernel.sizes == f"local_x <= {cells}"
    assert {(c.id, c.position.line) for c in kernel.constraints} >= {("overrun", 3)}
    assert [(a.name, a.bytes) for a in kernel.local_memory] == [("t", str(4 * cells))]
    assert [(b.position.line, b.uniformity) for b in kernel.barriers] == [(4, "launch")]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("tree_shift", "local_x is a power of two"),
        ("tree_rounds_up", "any"),
        ("tile_matmul", "only 8x8"),
        ("required_macro", "only 8x4"),
        ("hardcoded_index", "local_x <= 64"),
        ("overrun_pointer", "local_x * local_y <= 96"),
        ("unwritten_halo_2d", "local_x >= 3 and local_y >= 2"),
    ],
)
def test_constraints(name, sizes):
    (kernel,) = wgprune.analyze(HAZARDS / f"{name}.cl").kernels
    assert kernel.sizes == sizes
    undeclared = sizes != "any" and "required" not in name
    assert ("size-constraint" in {finding.id for finding in kernel.findings}) == undeclared


def test_what_arguments_decide_is_not_stated_as_a_rule():
    early, flat = wgprune.analyze(HAZARDS / "return_direct.cl", HAZARDS / "guard_flat_index.cl").kernels
    assert [(c.rule, c.arguments) for c in early.constraints] == [("depends on the arguments", ("n",))]
    assert [padding.possible for padding in flat.padding] == [None, True]


def test_a_rule_without_an_exact_form_names_only_sizes_that_pass():
    shapes = np.array([(x, y) for x in range(1, 33) for y in range(1, 33)])
    passed = (shapes[:, 1] - 1) * 16 + shapes[:, 0] <= 128
    assert rule_for(shapes, passed, ~passed) == "local_x <= 32 and local_y <= 7, and some other sizes"


def test_findings_cover_every_variant():
    source = "__kernel void k(__global float *a) {\n#if WIDE\n*a *= 0.1;\n#endif\n}"
    (kernel,) = wgprune.analyze(source, parameters={"WIDE": [0, 1]}).kernels
    assert (kernel.variants, [finding.id for finding in kernel.findings]) == (2, ["accidental-double"])


def test_the_device_gives_its_macros():
    source = "#ifdef __NV_CL_C_VERSION\n#define k nvidia\n#endif\n__kernel void k() {}"
    assert [wgprune.analyze(source, device=d).kernels[0].name for d in (None, "rtx-3090")] == ["k", "nvidia"]


def test_formats(run):
    files = ["rows.cl", "my reverse.cl", "-DSTEP=1"]
    status, text, _ = run(*files)
    assert status == 0
    assert re.search(r"^rows\.cl:5:46: warning: .* \[uncoalesced-access\]$", text, re.MULTILINE)
    assert "work-group size: local_x <= 64" in text
    document = json.loads(run(*files, "--format", "json")[1])
    assert [(k["name"], k["file"]) for k in document["kernels"]] == [
        ("rows", files[0]),
        ("reverse", files[1]),
    ]
    assert run(*files, "--format", "dot")[1].count("digraph") == 2

    sarif = json.loads(run(*files, "--format", "sarif")[1])
    (log,) = sarif["runs"]
    rules = log["tool"]["driver"]["rules"]
    assert sarif["version"] == "2.1.0"
    for key in (
        "shortDescription",
        "fullDescription",
        "help",
    ):  # GitHub needs each, of at most 1,024 characters.
        assert all(0 < len(rule[key]["text"]) <= 1024 for rule in rules)
    assert len(log["results"]) == len(run(*files, "--format", "findings")[1].splitlines()) == 3
    assert all(rules[result["ruleIndex"]]["id"] == result["ruleId"] for result in log["results"])
    place = log["results"][0]["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("my%20reverse.cl", 3)


def test_fail_on(run):
    def status(kinds):
        return run("rows.cl", "-DSTEP=1", "--fail-on", kinds)[0]

    kinds = ("bank-conflict", "bank-conflict,uncoalesced-access", "all", "uncoalesced")
    assert list(map(status, kinds)) == [0, 1, 1, 2]


def test_a_bad_file_does_not_hide_the_others(run):
    status, out, errors = run("rows.cl", "absent.cl", "my reverse.cl")
    assert (status, "kernel reverse" in out) == (2, True)
    assert "rows.cl:5:" in errors
    assert "absent.cl" in errors
    with pytest.raises(wgprune.InputError, match="no kernel 'other'"):
        wgprune.analyze(REVERSE % 64, kernel="other")


def test_the_pass_in_the_manual(run, monkeypatch):
    Path("checks.py").write_text(re.search(r"```python\n(.*?)```", (DOCS / "passes.md").read_text(), re.S)[1])
    Path("sum.cl").write_text(
        "__kernel void sum(__global int *a, __global int *total, int n) {\n"
        "    for (int i = get_global_id(0); i < n; i += 64) {\n"
        "        atomic_add(total, a[i]);\n"
        "        atomic_inc(a + i);\n"
        "    }\n"
        "    atomic_inc(total + 1);\n}"
    )
    monkeypatch.setattr("sys.path", sys.path.copy())
    status, out, _ = run("sum.cl", "--pass", "checks:atomics_in_loops", "--fail-on", "looped-atomic")
    assert (status, re.findall(r"sum\.cl:(\d).*\[looped-atomic\]", out)) == (1, ["3"])
    assert run("sum.cl", "--pass", "checks:absent")[0] == 2


def test_the_manual_lists_every_finding():
    assert re.findall(r"^\| `([\w-]+)` \|", (DOCS / "findings.md").read_text(), re.MULTILINE) == list(KINDS)


NEW = b"__attribute__((ATTR(32, 8, 1)))"
BODY = b"(__global float *a) { a[get_global_id(1)] = get_global_id(0); }"
OLD = b"__attribute__((ATTR(4, 4, 1)))"
# In each, <old|new> marks the only bytes that may change.
REWRITES = [
    b"\xef\xbb\xbf/* caf\xe9 \xe2\x82 \x0c */ __kernel<| NEW> void k BODY\r\n// end\r\n",
    b"// \xc3\xa9\r\n#define A \\\r\n 1\r\n\tkernel<| NEW>\r\nvoid k BODY",
    b"/* OLD */\rkernel __attribute__((vec_type_hint(int), <ATTR(4,\n(4), 1)|ATTR(32, 8, 1)>)) void k BODY",
    b"__kernel void k(__global float *a) <OLD|NEW>;\n<OLD|NEW> __kernel void k BODY",
    b"__kernel void k(__global float *a);\n__kernel<| NEW> void k BODY",
    b"__kernel OLD void other BODY\n__kernel<| NEW> void k BODY\n__kernel void last BODY",
    b"#define SIZE(x) __attribute__((ATTR(x, 1, 1)))\n__kernel <SIZE(4)|NEW> void k BODY",
    b"#define ENTRY __kernel void\nENTRY <|NEW >k BODY",
    b"#define ENTRY(name) __kernel void name\n<|NEW >ENTRY(k) BODY",
    b"#define NAME k\n__kernel<| NEW> void NAME BODY",
    b"#ifdef ABSENT\n<OLD|NEW>\n#endif\n__kernel<| NEW> void k BODY",
]


def spelled(template, attribute, side):
    text = re.sub(rb"<([^<>|]*)\|([^<>|]*)>", rb"\%d" % side, template)
    return text.replace(b"NEW", NEW).replace(b"OLD", OLD).replace(b"BODY", BODY).replace(b"ATTR", attribute)


@pytest.mark.parametrize("template", REWRITES)
@pytest.mark.parametrize("attribute", [b"work_group_size_hint", b"reqd_work_group_size"])
def test_only_the_attribute_changes(tmp_path, template, attribute):
    path, required = tmp_path / "k.cl", attribute.startswith(b"reqd")
    path.write_bytes(spelled(template, attribute, 1))
    assert wgprune.with_size(path, (32, 8), required, kernel="k") == spelled(template, attribute, 2)


@pytest.mark.skipif(not shutil.which("clang-16"), reason="needs clang-16")
def test_clang_sees_the_written_size():
    command = ["clang-16", "-x", "cl", "-target", "spir", "-S", "-emit-llvm", "-o", "-", "-"]
    # One file, with a name of its own for each kernel and macro.
    sources = (spelled(template, b"reqd_work_group_size", 2) for template in REWRITES)
    renamed = (re.sub(rb"\b(k|ENTRY)\b", rb"\1_%d" % n, source) for n, source in enumerate(sources))
    module = subprocess.run(
        command, input=b"\n".join(renamed), capture_output=True, check=True
    ).stdout.decode()
    (size,) = re.findall(r"^(!\d+) = !{i32 32, i32 8, i32 1}", module, re.MULTILINE)
    assert len(re.findall(rf"^define.*@k_\d+\(.*!reqd_work_group_size {size}\b", module, re.M)) == len(
        REWRITES
    )


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (b"#define ENTRY __kernel OLD void\nENTRY k BODY", "a macro or a header gives k"),
        (b"#define BOTH __kernel void j BODY __kernel void k BODY\nBOTH", "a macro defines k"),
        (b'#include "k.h"\n', "outside the file"),
    ],
)
def test_what_cannot_be_rewritten_is_refused(tmp_path, template, cause):
    (tmp_path / "k.h").write_bytes(b"__kernel void k" + BODY)
    (path := tmp_path / "k.cl").write_bytes(spelled(template, b"reqd_work_group_size", 1))
    with pytest.raises(wgprune.SourceError, match=cause):
        wgprune.with_size(path, (32, 8), True, kernel="k")


def test_writing_from_the_command_line(run):
    path = Path("my reverse.cl")
    path.chmod(0o640)
    status, _, errors = run(path.name, "--require", "128", "--in-place")
    assert (status, "local_x <= 64" in errors, path.read_text()) == (1, True, REVERSE % 64)
    status, _, errors = run(path.name, "--require", "32")
    assert (status, "sizes without a fault disagree" in errors, "--baseline" in errors) == (1, True, True)
    assert run(path.name, "--require", "16", "--baseline", "32")[0] == 1
    status, written, _ = run(path.name, "--require", "32", "--baseline", "32")
    assert (status, path.read_text()) == (0, REVERSE % 64)
    assert run(path.name, "--require", "32", "--may-differ", "a", "--in-place") == (0, "", "")
    assert (path.read_text(), path.stat().st_mode & 0o777) == (written, 0o640)
    assert wgprune.analyze(path).kernels[0].sizes == "only 32"
    assert run(path.name, "--hint", "16")[0] == 1
    assert [
        run(path.name, *flags)[0] for flags in (["--hint", "0"], ["--hint", "1x1x1x1"], ["--in-place"])
    ] == [2] * 3
