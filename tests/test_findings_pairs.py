"""Kernels that show a finding, beside the same kernels changed as it says."""

import re

import pytest
from advice_pairs import FOLDER, PAIRS, SIDES, agree, explained, finding_in, run

import wgprune

each_pair = pytest.mark.parametrize("name", PAIRS)
OF_THE_LAUNCH = {"too-few-groups", "last-wave", "occupancy-cliff"}


@each_pair
def test_the_change_ends_the_finding_and_gains_what_was_promised(name):
    pair = PAIRS[name]
    before, after = (explained(name, side, pair.device) for side in SIDES)
    finding = finding_in(before, pair)
    assert finding.evidence and finding.cause
    assert finding.source in (FOLDER / f"{name}.cl").read_text().split("void after")[0]
    assert pair.finding not in {each.id for each in after.findings}
    gain = before.at.time_ms / after.at.time_ms
    assert gain > 1.02
    assert gain / 1.35 < finding.gain < gain * 1.35


@each_pair
def test_the_changed_kernel_gives_the_same_output(name, pocl):
    (before, _), (after, _) = run(name, pocl, PAIRS[name].small_n)
    assert agree(before, after)


IN_SOURCE = "sum_in_memory one_counter histogram divergent_tree strided_tree structs transpose swapped_ids"
IN_SOURCE += " own_rows square own_cell"


@pytest.mark.parametrize("name", IN_SOURCE.split())
def test_analyze_finds_it_without_a_launch(name):
    before, after = (
        [f for f in kernel.findings if f.id == PAIRS[name].finding]
        for kernel in wgprune.analyze(FOLDER / f"{name}.cl").kernels
    )
    assert (bool(before), after) == (True, [])


CUDA = {
    r"__kernel": "__global__",
    r"__global ": "",
    r"__local": "__shared__",
    r"restrict": "__restrict__",
    r"barrier\(\w+\)": "__syncthreads()",
    r"atomic_add": "atomicAdd",
    r"atomic_inc\((.*)\);": r"atomicAdd(\1, 1u);",
    r"native_sin": "__sinf",
    r"\buchar\b": "unsigned char",
    r"\buint\b": "unsigned",
    r"get_global_id\((\d)\)": r"(get_group_id(\1) * blockDim.\1 + get_local_id(\1))",
    r"get_global_size\((\d)\)": r"(gridDim.\1 * blockDim.\1)",
    r"get_group_id\((\d)\)": r"blockIdx.\1",
    r"get_local_id\((\d)\)": r"threadIdx.\1",
    r"(?<=Idx|Dim)\.0": ".x",
    r"(?<=Idx|Dim)\.1": ".y",
}


@each_pair
def test_it_is_found_in_cuda_too(name):
    pair = PAIRS[name]
    text = (FOLDER / f"{name}.cl").read_text()
    for pattern, replacement in CUDA.items():
        text = re.sub(pattern, replacement, text)
    original = finding_in(explained(name, "before", pair.device), pair)
    twin = explained(name, "before", pair.device, source=text, language="cuda")
    alike = [f for f in twin.findings if (f.id, f.position.line) == (original.id, original.position.line)]
    # CUDA's divisions and roots round exactly, and cost more.
    assert any(f.gain > original.gain / 1.35 for f in alike)
    assert not re.search("work-item|work-group|local memory|native_", " ".join(f.message for f in alike))


def findings(body, global_size=(2048, 2048), size=(32, 8), **keywords):
    source = f"""kernel void k(global const float *a, global const float *b, global float *out, int n) {{
        int x = get_global_id(0), y = get_global_id(1), own = get_local_id(0);
        {body.replace("WAIT", "barrier(CLK_LOCAL_MEM_FENCE);")}
    }}"""
    args = {"n": 2048} | keywords.pop("args", {})
    problem = wgprune.make_problem(source, global_size=global_size, local_size=size, args=args, **keywords)
    return [f for f in wgprune.explain(problem, "rtx-3090").findings if f.id not in OF_THE_LAUNCH]


PRODUCT = "float s = 0; for (int k = 0; k < n; k++) s += a[X * n + k] * b[%s]; out[X * n + Y] = s;"


@pytest.mark.parametrize("size", [(32, 8), (16, 16), (8, 32)])
@pytest.mark.parametrize(
    ("body", "swaps"),
    [
        ("out[X * n + Y] = a[Y * n + X];", [False, False]),
        ("out[X * n + Y] = a[X * n + Y];", [True, False]),
        ("out[X * n + Y] = a[X * n + Y] + b[Y * n + X];", [False, False]),
        (PRODUCT % "k * n + Y", [True, False]),
        (PRODUCT % "Y * n + k", [False, False]),
    ],
)
def test_a_swap_of_the_ids_is_never_advised_back(body, swaps, size):
    sides = (body.replace("X", first).replace("Y", second) for first, second in ("xy", "yx"))
    assert [any("swap" in f.action for f in findings(side, size=size)) for side in sides] == swaps


def test_one_id_that_is_split_into_row_and_column():
    split, launch = "int row = x % n, column = x / n;", ((1 << 22,), (256,))
    (turned,) = findings(split + "out[row * n + column] = a[row * n + column];", *launch)
    assert turned.action.startswith("take the column from the remainder")
    (transposing,) = findings(split + "out[row * n + column] = a[x];", *launch)
    assert "tiles through local memory" in transposing.action


UPSWEEP = """__local float part[256]; part[own] = a[x]; WAIT
for (int d = 1; d < 256; d *= 2) { if ((own + 1) % (2 * d) == 0) part[own] += part[own - d]; WAIT }
"""
LINE = (1 << 20,), (256,)


@pytest.mark.parametrize(
    ("unwanted", "body"),
    [
        ("scattered-tree", UPSWEEP + "out[x] = part[own];"),
        ("global-accumulator", "for (int k = 0; k < 99; k++) out[x] += k;"),
        ("global-accumulator", "for (int k = 0; k < 99; k++) if (a[x + k] > 2) out[x] = 1;"),
        ("global-accumulator", "for (int k = 0; k < 2; k++) out[x] += a[x + k];"),
        ("contended-atomic", "if (own == 0) atomic_inc((__global int *)out);"),
        ("contended-atomic", "atomic_inc((__global int *)out + x);"),
        ("needless-local-memory", "__local float t[256]; t[own] = sin(a[x]); WAIT out[x] = t[own ^ 1];"),
        (
            "idle-lanes",
            "if (own == 0) { float s = 0; for (int k = 0; k < 256; k++) out[x + k] = s += a[x + k]; }",
        ),
        (
            "idle-lanes",
            "if (x >= 512 * n || a[x] > 0.5f) return; float s = b[x];"
            "for (int k = 0; k < 400; k++) s = s * s + 1; out[x] = s;",
        ),
        ("slow-function", "out[x] = pow(a[x], b[x]) + pow(2.0f, 3.0f);"),
        ("uncoalesced-access", "int low = x / 2 * 4 + x % 2; out[x] = a[low] - a[low + 2];"),
    ],
)
def test_what_only_looks_like_a_fault(unwanted, body):
    assert unwanted not in {f.id for f in findings(body, *LINE, may_differ=["out"])}


SERIES = "float s = a[x]; for (int k = 0; k < 400; k++) s = s * s + 1;"
SHARED = "__local float t[256]; t[own] = a[x]; WAIT"
FIRST = "out[get_group_id(0)]"


@pytest.mark.parametrize(
    ("says", "body"),
    [
        ("reduce in the work-group", "atomic_add((__global int *)out + x / 4096, a[x]);"),
        ("copy of the 64 cells", "atomic_inc((__global int *)out + clamp((int)(a[x] * 64), 0, 63));"),
        (
            "in a tree",
            f"{SHARED} if (!own) {{ for (int k = 1; k < 256; k++) t[0] += t[k]; {FIRST} = t[0]; }}",
        ),
        (
            "in a tree",
            f"{SHARED} float m = 0; if (!own) for (int k = 0; k < 256; k++) if (t[k] > m) m = t[k];"
            "out[x] = m;",
        ),
        ("launch only", f"if (own < 4) {{ {SERIES} out[get_group_id(0) * 4 + own] = s; }}"),
        ("launch only", f"if (own % 32) return; {SERIES} out[x] = s;"),
        ("cube of rsqrt", "float s = a[x]; for (int k = 1; k < 99; k++) s += k / (s * sqrt(s)); out[x] = s;"),
        (
            "reciprocal",
            "float4 s = a[x] * (float4)(1, 2, 3, 4);"
            "for (int k = 1; k < 99; k++) s /= s.x + s.y + s.z + s.w; out[x] = s.x;",
        ),
        (
            "where it is, write x * x",
            "float s = a[x]; for (int k = 0; k < 9; k++) s = pow(s, n / 1024.0f); out[x] = s;",
        ),
        ("step the loop by the global size", "for (int k = 0; k < 16; k++) out[16 * x + k] = k;"),
    ],
)
def test_other_spellings_of_the_faults(says, body):
    assert [f for f in findings(body, *LINE, may_differ=["out"]) if says in f.action]


def test_a_draft_may_hold_a_variable_without_a_closed_form():
    body = f"{SHARED} float s = 0; for (int d = 1; d < 5; d *= 2) s += t[own + d]; out[x] = s;"
    body = body.replace("t[256];", "t[8192];").replace("s += t", "if (own < 250) s += t")
    assert "needless-local-memory" in [f.id for f in findings(body, *LINE)]


def test_a_tree_that_ends_at_its_last_cell_is_found():
    assert [f.id for f in findings(UPSWEEP + "out[x] = part[255];", *LINE)] == ["scattered-tree"]


def test_buffers_that_the_host_shares_are_not_to_be_restrict():
    body, launch = "for (int k = 0; k < n; k++) out[k * n + x] = a[k * n + x] * b[x];", ((2048,), (64,))
    assert [f.id for f in findings(body, *launch)] == ["missing-restrict"]
    assert findings(body, *launch, args={"a": wgprune.Memory(shares="out")}) == []


def test_a_float_added_by_a_loop_of_exchanges():
    body = """volatile __global int *sum = (volatile __global int *)out; int seen;
        do seen = *sum; while (atomic_cmpxchg(sum, seen, as_int(as_float(seen) + a[x])) != seen);"""
    (found,) = (f for f in findings(body, *LINE, may_differ=["out"]) if f.id == "contended-atomic")
    assert "reduce in the work-group" in found.action
    assert found.gain > 5


TUNED = "axpy_vector convolution fft_local gemm_pipelined gemv_blocked histogram matmul_tiled nbody reduction"
TUNED += " scan softmax spmv_csr_vector symv transpose"


@pytest.mark.parametrize("name", TUNED.split())
def test_a_tuned_kernel_gets_no_advice_on_its_code(name):
    findings = wgprune.explain(name, "rtx-3090", at={}).findings
    # Some have conflicts that their setting leaves, and which cost next to nothing.
    assert [
        f for f in findings if f.id not in OF_THE_LAUNCH and (f.id != "bank-conflict" or f.gain > 1.1)
    ] == []
