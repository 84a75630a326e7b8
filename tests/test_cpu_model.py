"""The model of CPUs: counts derived on paper, orderings, and its fit beside the GPUs'."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import wgprune
from wgprune.estimate.fitting import fit
from wgprune.hardware.catalogue import load_device
from wgprune.harness.datasets import find_tables
from wgprune.search.study import Study

MEASURED = Path(__file__).parent.parent / "benchmarks" / "measured"
CPU = load_device("generic-cpu")
HEAD = """__kernel void k(__global const float *a, __global float *b, __global int *h, int n) {
    const int x = get_global_id(0), y = get_global_id(1), i = y * n + x;"""
COPY = "b[i] = a[i];"
COLUMN = "float s = 0; for (int k = 0; k < 128; k++) s += a[k * PITCH + x]; b[i] = s;"
SUM = "float s = 0; for (int k = 0; k < n; k++) s += a[k]; b[i] = s;"


def study(body, shape=(256, 1), size=(1024, 1024), device=CPU, **defines):
    problem = wgprune.make_problem(f"{HEAD}{body}}}", global_size=size, args={"n": size[0]}, defines=defines)
    return Study(problem, device, {"local_x": np.array(shape[:1]), "local_y": np.array(shape[1:])})


def time_ms(*arguments, **keywords):
    return study(*arguments, **keywords).ranking().predicted_ms[0]


@pytest.mark.parametrize(
    ("body", "width"),
    [
        (COPY, 256),
        ("if (x < n) b[i] = exp(a[i]) / a[y];", 256),
        ("float s = 0; for (int k = 0; k < 3; k++) s += a[i + k]; b[i] = s;", 256),
        ("b[i] = a[i] * sin((float)n);", 256),
        (SUM, 0),
        ("b[i] = sin(a[i]);", 0),
        ("b[i] = a[x * n + y];", 0),
        ("b[i] = a[h[i]];", 0),
        ("atomic_inc(h + i);", 0),
        ("vstore4(vload4(i, a), i, b);", 0),
        ("const float v = a[i]; barrier(CLK_GLOBAL_MEM_FENCE); b[i] = v;", 0),
    ],
)
def test_only_straight_code_on_adjacent_scalars_is_vectorised(body, width):
    assert study(body).workload.vector_width[0] == width


def test_a_stream_misses_each_line_once_and_is_foreseen():
    w = study(COPY).workload
    lines = 2 * 256 * 4 / 64
    assert (w.l1_misses[0], w.l2_misses[0]) == pytest.approx((lines, lines), rel=0.01)
    assert w.stray_misses[0] < 0.01 * lines


def test_a_column_stays_in_l1_unless_its_pitch_is_a_power_of_two():
    """128 lines take 8 KB; a page apart, they all fall in one set."""
    plain, aliased = (study(COLUMN, PITCH=pitch).workload.l1_misses[0] for pitch in (1040, 1024))
    assert plain == pytest.approx(129 * 256 / 16, rel=0.05)
    assert aliased == pytest.approx(128 * 256, rel=0.05)


def test_distant_accesses_miss_apart_and_taps_together():
    far, near = (
        study(f"b[i] = a[i] + a[i + {gap}];").workload.l2_misses[0] / (256 / 16) for gap in (1 << 22, 1)
    )
    assert (far, near) == pytest.approx((3, 2), rel=0.05)


def test_a_sum_waits_for_each_step_but_not_for_its_neighbours_in_an_array():
    four = """float s[4] = {0};
        for (int k = 0; k < n; k++) for (int j = 0; j < 4; j++) s[j] += a[k + j];
        b[i] = s[0] + s[1] + s[2] + s[3];"""
    assert study(SUM).workload.chained_steps[0] == study(four).workload.chained_steps[0] == 256 * 1024


def test_tiny_and_tall_groups_are_slow():
    wide = time_ms(COPY)
    assert time_ms(COPY, (1, 1)) > 5 * wide
    assert time_ms(COPY, (1, 256)) > 5 * wide


def test_work_is_shared_by_as_many_cores_as_have_a_group():
    def on(cores, shape):
        device = replace(CPU, compute_units=cores, l2_bytes=cores << 19, launch_us=0)
        return time_ms(SUM, shape, (4096, 1), device)

    assert on(2, (16, 1)) / on(16, (16, 1)) == pytest.approx(8, rel=0.05)
    assert on(16, (4096, 1)) / on(16, (16, 1)) == pytest.approx(16, rel=0.1)


def test_wider_vectors_help_only_what_is_vectorised():
    def gain(body):
        return time_ms(body) / time_ms(body, device=replace(CPU, warp_size=16))

    assert gain("float v = a[i]; for (int k = 0; k < 100; k++) v = v * v + 1; b[i] = v;") > 1.7
    assert gain(SUM) == pytest.approx(1, rel=0.02)


def test_explain_has_no_word_of_banks_or_local_tiles():
    def advice(kernel, device):
        account = wgprune.explain(kernel, device).at
        return str([account.findings, [line.notes for line in account.lines]])

    assert "bank" in advice("transpose", "rtx-3090")
    assert "bank" not in advice("transpose", CPU)
    reuse = advice("matmul_naive", CPU)
    assert "missed-reuse" in reuse
    assert "local memory" not in reuse


def test_cpus_and_gpus_are_fitted_apart(tmp_path):
    def left_out():
        return wgprune.evaluate(tmp_path, "pocl-copy/", leave_out="family", runs=0).tables

    for kernel in ("copy", "vector_add"):
        shutil.copytree(MEASURED / "pocl" / kernel, tmp_path / f"pocl-{kernel}")
    alone = left_out()
    shutil.copytree(MEASURED / "large" / "reduction", tmp_path / "reduction")
    assert left_out() == alone
    with pytest.raises(wgprune.InputError, match="separate models"):
        fit([table.sample() for table in find_tables(tmp_path)])
