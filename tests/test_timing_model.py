"""The timing model against data-sheet bounds and orderings that hold on any GPU."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wgprune
from wgprune.estimate.constants import Constants, constants_for, log_spreads
from wgprune.estimate.fitting import Sample, fit, weights_of
from wgprune.estimate.timing import SWITCHES, estimate, smooth_max
from wgprune.hardware.catalogue import device_names, load_device
from wgprune.search.study import Study

ADD = """__kernel void add(__global const float *a, __global const float *b, __global float *c) {
    const size_t i = get_global_id(0); c[i] = a[i] + b[i]; }"""
COPY = """__kernel void copy(__global const float *a, __global float *b, int w) {
    const int i = get_global_id(1) * w + get_global_id(0); b[i] = a[i]; }"""
CHAINS = """__kernel void chains(__global TYPE *out, int n) {
    TYPE x = out[get_global_id(0)], p = 0, q = 1, r = 2, s = 3;
    for (int k = 0; k < n; k++) { p = p * x + x; q = q * x + x; r = r * x + x; s = s * x + x; }
    out[get_global_id(0)] = p + q + r + s; }"""
GPUS = [name for name in device_names() if load_device(name).vendor != "cpu"]


def ranked(source, global_size, device="rtx-3090", **fields):
    return wgprune.rank(wgprune.make_problem(source, global_size=global_size, **fields), device)


def chains(type_name, work_items, device="rtx-3090"):
    fields = {"local_size": [256], "args": {"n": 4096}, "defines": {"TYPE": type_name}}
    return ranked(CHAINS, [work_items], device, **fields).best


@pytest.mark.parametrize("name", GPUS)
def test_a_stream_takes_whole_warps_and_no_less_than_its_bytes_allow(name):
    device, n = load_device(name), 1 << 29
    best = ranked(ADD, [n], device).best
    assert best.local_size[0] % device.warp_size == 0
    assert 0.97 <= best.predicted_ms / (12 * n / device.dram_gb_per_s / 1e6) < 4


def test_a_stream_moves_its_bytes_once():
    best = ranked(ADD, [1 << 26]).best
    assert best.bottleneck == "DRAM"
    assert best.figures["dram_bytes"] == pytest.approx(12 << 26, rel=0.01)


def test_multiply_adds_take_no_less_than_the_peak_rate_allows():
    device = load_device("rtx-3090")
    peak_ms = 4 * 4096 * (1 << 22) / (device.compute_units * device.fp32_lanes * device.clock_mhz * 1e3)
    assert 1 <= chains("float", 1 << 22).predicted_ms / peak_ms < 2.5


def test_doubles_are_slow_only_where_they_have_few_lanes():
    consumer, server = (
        chains("double", 1 << 22, device).predicted_ms / chains("float", 1 << 22, device).predicted_ms
        for device in ("rtx-3090", "a100-pcie-40gb")
    )
    assert consumer > 20 and server < 3


def test_one_group_more_than_the_compute_units_costs_a_second_round():
    units = load_device("rtx-3090").compute_units
    half, full, over = (
        chains("double", 256 * groups).predicted_ms for groups in (units // 2, units, units + 1)
    )
    assert full == pytest.approx(half, rel=0.02)
    assert over == pytest.approx(2 * full, rel=0.1)


def test_a_fifth_warp_costs_as_much_as_four_more_on_four_schedulers():
    def arithmetic_ms(size):
        fields = {"local_size": [size], "args": {"n": 4096}, "defines": {"TYPE": "float"}}
        return ranked(CHAINS, [size], **fields).terms["arithmetic"][0]

    assert [arithmetic_ms(size) / arithmetic_ms(128) for size in (32, 160, 256)] == pytest.approx([1, 2, 2])


def test_tiny_groups_wait_only_to_be_started():
    device = load_device("h100-sxm")
    best = ranked(ADD, [1 << 26], device, local_size=[8]).best
    cycles_each = best.predicted_ms * 1e3 * device.clock_mhz / (1 << 23)
    assert best.bottleneck == "dispatch"
    assert cycles_each == pytest.approx(constants_for(device).dispatch_cycles, rel=0.03)


@pytest.mark.parametrize("device", ["rtx-3090", "mi50", "tesla-k40m", "arc-a770"])
def test_columns_and_tiny_groups_lose_to_rows(device):
    ranking = ranked(COPY, [4096, 4096], device, args={"w": 4096})
    time = {candidate.local_size[:2]: candidate.predicted_ms for candidate in ranking}
    assert time[1, 256] > 2 * time[256, 1] < time[1, 1] / 2


@settings(max_examples=15)
@given(st.sampled_from(GPUS), st.integers(12, 26))
def test_four_times_the_work_never_takes_less_time(device, power):
    small, large = (ranked(ADD, [n], device, local_size=[64]).best for n in (1 << power, 4 << power))
    assert 0 < small.low_ms < small.predicted_ms <= large.predicted_ms < large.high_ms


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=8), st.floats(0, 20))
def test_the_smooth_maximum_lies_between_the_maximum_and_the_sum(values, sharpness):
    joined = smooth_max([np.array([value]) for value in values], sharpness)[0]
    assert max(values) - 1e-6 <= joined <= sum(values) * (1 + 1e-9) + 1e-6


@pytest.fixture(scope="module")
def study():
    return Study(wgprune.load_problem("gemm_pipelined"), load_device("titan-rtx"))


@pytest.mark.parametrize("part", SWITCHES)
def test_every_switch_changes_the_estimate(study, part):
    whole, rest = (estimate(study.workload, study.device, without=name).time_ms for name in ("", part))
    assert np.isfinite(rest).all() and (whole != rest).any()


def test_no_factor_takes_a_constant_past_its_bound():
    spreads = log_spreads(load_device("mi50"))
    wild = constants_for(load_device("mi50"), {"amd": dict.fromkeys(spreads, 1e9)})
    for name, spread in spreads.items():
        assert 1 < getattr(wild, name) / getattr(Constants(), name) <= np.exp(2 * spread) * 1.0001


def test_the_fit_finds_constants_that_made_the_times(study):
    truth = replace(Constants(), issue_cost=1.4, local_cost=1.6, barrier_cycles=100)
    times = estimate(study.workload, study.device, constants=truth).time_ms
    found = fit([Sample.of("made", "made", study.device, study.workload, times, True)])
    before, after = (
        np.abs(np.log(estimate(study.workload, study.device, constants=constants).time_ms / times)).mean()
        for constants in (Constants(), constants_for(study.device, found.factors))
    )
    assert after < 0.03 < 0.1 < before


def test_a_family_counts_once_on_each_architecture(study):
    tables = [("a", "titan-rtx"), ("a", "rtx-2080-ti"), ("a", "mi50"), ("b", "titan-rtx")]
    samples = [Sample("", family, load_device(name), study.workload, [], True) for family, name in tables]
    assert weights_of(samples) == [0.5, 0.5, 1, 1]


@pytest.mark.parametrize(("floats", "groups"), [(6080, 2), (6144, 1), (12288, 1)])
def test_nvidias_four_bytes_before_a_local_array_can_cost_a_group(floats, groups):
    # Two arrays of 6,144 floats would fill Kepler's 48 KB exactly.
    source = f"""__kernel void k(__global float *a) {{
        __local float t[{floats}]; const int l = get_local_id(0);
        t[l] = a[get_global_id(0)]; barrier(CLK_LOCAL_MEM_FENCE); a[get_global_id(0)] = t[63 - l]; }}"""
    assert ranked(source, [1 << 16], "tesla-k20m", local_size=[64]).best.figures["resident_groups"] == groups
