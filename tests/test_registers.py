"""The register estimator: its shape, its fit, and its agreement with compilers on a kernel it never saw."""

import importlib
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wgprune.estimate.registers import register_demand, weighted_sum
from wgprune.hardware.catalogue import load_device
from wgprune.problem.loading import make_problem
from wgprune.search.study import Study
from wgprune.trace.workload import FIELDS, Workload

DEVICES = [load_device(name) for name in ("rtx-3090", "mi50", "mali-g78")]
HELD = [name for name in FIELDS if name.endswith("_words")] + ["code_instructions"]
each_device = pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.vendor)

OUTER_PRODUCTS = """
__kernel void outer(__global float* c, __global const float* a, __global const float* b, int n) {
    const int id = get_global_id(0);
    float sum[T][T] = {{0}};
    #pragma unroll 1
    for (int k = 0; k < n; k++) {
        #pragma unroll
        for (int i = 0; i < T; i++) {
            #pragma unroll
            for (int j = 0; j < T; j++)
                sum[i][j] += a[(k * T + i) * 1024 + id] * b[(k * T + j) * 1024 + id];
        }
    }
    #pragma unroll
    for (int i = 0; i < T; i++) {
        #pragma unroll
        for (int j = 0; j < T; j++) c[(i * T + j) * 1024 + id] = sum[i][j];
    }
}
"""

# Each value is used by two rows of outputs, if these are less than 15 rows of the input apart.
WINDOWS = """
__kernel void windows(__global float* out, __global const float* in, __constant float* weight) {
    const int id = get_global_id(0);
    float sum[4][WIDE] = {{0}};
    #pragma unroll
    for (int i = 0; i < 15; i++) {
        #pragma unroll
        for (int j = 0; j < 15; j++) {
            #pragma unroll
            for (int y = 0; y < 4; y++) {
                #pragma unroll
                for (int x = 0; x < WIDE; x++)
                    sum[y][x] += in[(y * APART + i) * 2048 + x * 32 + j + id] * weight[i * 15 + j];
            }
        }
    }
    for (int y = 0; y < 4; y++)
        for (int x = 0; x < WIDE; x++)
#if GUARD
            if (id + x + y < 1000)
#endif
            out[(y * WIDE + x) * 1024 + id] = sum[y][x];
}
"""


def workload(**figures):
    figures = {"group_size": 64} | figures
    length = max(np.size(figure) for figure in figures.values())
    return Workload(**{name: np.zeros(length) + figures.get(name, 0) for name in FIELDS})


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "benchmarks")
    return importlib.import_module


@each_device
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.fixed_dictionaries(dict.fromkeys(HELD, st.integers(0, 10_000))), st.sampled_from(HELD))
def test_holding_more_never_takes_fewer_registers(device, figures, name):
    demand = register_demand(workload(**figures | {name: figures[name] + np.array([0, 1, 500])}), device)
    assert demand[0] >= 1
    assert (np.diff(demand) >= 0).all()


@each_device
def test_a_word_of_a_large_array_takes_about_one_register(device):
    small, large = register_demand(workload(array_words=np.array([500, 1500])), device)
    assert 0.8 < (large - small) / 1000 < 1.3


@each_device
def test_independent_loads_alone_never_spill(device):
    loads = workload(global_batch_words=1e6, local_batch_words=1e6, code_instructions=1e7)
    assert register_demand(loads, device) < 128


def windows(device, **settings):
    parameters = {"APART": [16], "GUARD": [0], "WIDE": [2]} | settings
    problem = make_problem(WINDOWS, global_size=1024, local_size=64, parameters=parameters)
    return Study(problem, device).workload


@pytest.mark.parametrize(("device", "wide"), [(DEVICES[0], 5), (DEVICES[1], 2)], ids=["nvidia", "amd"])
def test_values_kept_between_unrolled_iterations_spill(device, wide):
    overlapping, apart = register_demand(windows(device, APART=[4, 16], WIDE=[wide]), device)
    assert overlapping > 2 * apart
    assert apart < 100


def test_guarded_stores_keep_every_load_waiting_on_amd_alone():
    nvidia, amd = (windows(device, GUARD=[0, 1]) for device in DEVICES[:2])
    assert nvidia.reused_words.tolist() == [0, 0]
    assert amd.reused_words.tolist() == [0, 15 * 15 * 4 * 2]
    free, guarded = register_demand(amd, DEVICES[1])
    assert free < 256 < guarded


def test_a_nest_too_long_to_unroll_keeps_no_load_waiting():
    # 15 * 15 * 4 * 5 products take three instructions each, against a limit of 8,000.
    assert windows(DEVICES[1], GUARD=[1], WIDE=[5]).reused_words.tolist() == [0]


def test_the_fit_finds_planted_weights_among_outliers(benchmark_module):
    fitting, random = benchmark_module("fit_registers"), np.random.default_rng(0)
    rows = workload(**{name: np.exp(random.uniform(0, 6, 600)) for name in HELD})
    truth = weighted_sum(
        rows, {"base": 10, "first_array_words": 1, "more_array_words": 1.1, "first_local_words": 2}
    )
    labels = fitting.Labels(np.arange(600) % 100, truth * np.where(np.arange(600) % 40, 1, 5), rows, "amd")
    weights = fitting.fit(labels)
    assert weights["more_array_words"] == pytest.approx(1.1, rel=0.03)
    assert weighted_sum(rows, weights) == pytest.approx(truth, rel=0.08)


def test_a_kernel_with_many_rows_does_not_dominate_the_fit(benchmark_module):
    fitting = benchmark_module("fit_registers")
    kernels = np.array([0] * 1000 + [1, 2, 3, 4] * 8)
    rows = workload(groups=np.ones(len(kernels)))
    weights = fitting.fit(fitting.Labels(kernels, np.where(kernels, 20.0, 100.0), rows, "amd"))
    assert weighted_sum(rows, weights)[0] == pytest.approx(20, rel=0.1)


@pytest.mark.skipif(
    not (shutil.which("clang-16") and shutil.which("ptxas") and Path("/usr/lib/clc").exists()),
    reason="needs clang-16, libclc and ptxas",
)
@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_estimates_are_near_the_compilers_counts(benchmark_module, vendor, tmp_path):
    labelling = benchmark_module("register_labels")
    problem = make_problem(OUTER_PRODUCTS, global_size=1024, local_size=64, args={"n": 100})
    problem = replace(problem, parameters={"T": [4, 8, 12]})
    labels = benchmark_module("fit_registers").Labels.of(
        list(labelling.samples(problem, vendor, tmp_path)), vendor
    )
    assert (labels.registers > np.array([4, 8, 12]) ** 2).all()
    demand = register_demand(labels.workload, load_device(labelling.DEVICES[vendor]))
    # Twice the typical error in docs/registers.md.
    typical = {"nvidia": 1.35, "amd": 1.40}[vendor]
    assert np.abs(np.log(demand / labels.registers)).max() < 2 * np.log(typical)
