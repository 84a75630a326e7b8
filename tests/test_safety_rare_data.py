"""Kernels whose result depends on the size only for rare data, groups or iterations. PoCL shows each case."""

import numpy as np
import pyopencl as cl
import pytest

import wgprune

N = 65536
HEAD = """#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
__kernel void k(__global const int *a, __global int *out, int n) {
    const int l = get_local_id(0), size = get_local_size(0), group = get_group_id(0);
    const int i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    const bool first = l == 0 && get_local_id(1) == 0;
    __local int t[1026], where[1024], flag;
"""
VOTE = "if (first) flag = 0; SYNC; if ({}) flag = 1; SYNC; out[i] = flag ? a[i] : 0;"
SERIAL = """t[l] = a[i]; SYNC;
    if (first) {{ {} s = 0; for (int x = 0; x < size; x++) s = {}; atomic_add(out, {}); }}"""
ARGMAX = """t[l] = a[i]; where[l] = i; SYNC;
    for (int s = size / 2; s > 0; s /= 2) {
        if (l < s && t[l + s] > t[l]) { t[l] = t[l + s]; where[l] = where[l + s]; }
        SYNC;
    }
    if (first) atomic_max(out, t[0] << 16 | where[0]);"""
ANY = """t[l] = a[i] > 990; SYNC;
    for (int s = size / 2; s > 0; s /= 2) { if (l < s) t[l] += t[l + s]; SYNC; }
    out[i] = min(t[0], 1);"""
PARITY = """t[l] = a[i] & 1; SYNC;
    for (int s = 128; s > 0; s /= 2) { if (l < s && l + s < size) t[l] ^= t[l + s]; SYNC; }
    if (first) atomic_xor(out + (i >> 12), t[0]);"""
CLIPPED = """if (l < 64) t[l] = 0; SYNC; atomic_inc(t + (a[i] & 63)); SYNC;
    if (l < 64) atomic_add(out + l, min(t[l], 12));"""
LATE = (
    "int s = 0; for (int x = 0; x < 3000; x++) { s += a[i + x]; if (x == 2017) s += l >= 100; } out[i] = s;"
)
# The body, the launch, the baseline, a wrong size, and the bound of data that show it.
CASES = {
    "any": (VOTE.format("a[i] > 990"), [N], [64], [128], 1000),
    "any, in large groups": (VOTE.format("a[i] == 999"), [N], [1024], [512], 1000),
    "any, in a tile": (VOTE.format("a[i] > 995"), [256, 256], [16, 16], [32, 8], 1000),
    "any, by a tree": (ANY, [N], [64], [256], 1000),
    "a tie": (ARGMAX, [N], [256], [64], 20),
    "equal neighbours": ("t[l] = a[i]; SYNC; if (l && t[l] == t[l - 1]) out[i] = 1;", [N], [128], [64], 300),
    "a short sum": (SERIAL.format("short", "s + t[x]", "s"), [N], [64], [256], 400),
    "a capped sum": (SERIAL.format("int", "min(s + t[x], 1 << 23)", "s"), [N], [64], [128], 200_000),
    "a sum modulo a prime": (SERIAL.format("int", "s + t[x]", "s % 16777213"), [N], [64], [128], 400_000),
    "a parity": (PARITY, [N], [256], [512], 1000),
    "a clipped histogram": (CLIPPED, [N], [256], [128], 1000),
    "one late iteration": (LATE, [8192], [64], [128], 1000),
    "a triangle of groups": ("if (group >= get_group_id(1)) out[i] = 1;", [256, 256], [16, 16], [8, 16], 2),
    "an index in floats": (
        "out[(int)((float)group / get_num_groups(0) * n) + l] = 1;",
        [60000],
        [100],
        [96],
        2,
    ),
}


def is_recommended(body, launch, baseline, size):
    names = ["local_x", "local_y"][: len(launch)]
    problem = wgprune.make_problem(
        f"{HEAD}{body}\n}}",
        global_size=launch,
        args={"n": launch[0]},
        baseline=dict(zip(names, baseline, strict=True)),
    )
    ranking = wgprune.rank(
        problem, "rtx-3090", {name: [side] for name, side in zip(names, size, strict=True)}
    )
    return bool(ranking.kept[0])


@pytest.mark.parametrize(("body", "launch", "baseline", "size", "below"), CASES.values(), ids=CASES)
def test_a_size_that_is_seldom_wrong_is_not_recommended(pocl, body, launch, baseline, size, below):
    queue, data = cl.CommandQueue(pocl), np.random.default_rng(1).integers(1, below, N, np.int32)
    kernel = cl.Kernel(cl.Program(pocl, f"{HEAD}{body}\n}}").build(), "k")

    def result(local):
        out = np.zeros(N, np.int32)
        buffers = [cl.Buffer(pocl, cl.mem_flags.COPY_HOST_PTR, hostbuf=each) for each in (data, out)]
        kernel(queue, launch, local, *buffers, np.int32(launch[0]))
        cl.enqueue_copy(queue, out, buffers[1])
        return out

    assert (result(baseline) != result(size)).any()
    assert not is_recommended(body, launch, baseline, size)


@pytest.mark.parametrize(
    "body",
    [
        "if (first) flag = 0; SYNC; if (a[i] > 990) flag = 1; SYNC; if (first && flag) atomic_or(out, 1);",
        "if (first) flag = 0; SYNC; if (!a[i]) atomic_inc(&flag); SYNC; if (first) atomic_add(out, flag);",
        SERIAL.format("int", "s + min(t[x] + 1, 255)", "s"),
    ],
)
def test_rare_data_cost_a_right_size_nothing(body):
    assert is_recommended(body, [N], [64], [256])
