"""A CUDA kernel is judged as the same kernel in OpenCL is."""

import tomllib
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

import wgprune
from wgprune.frontend.source import read_source
from wgprune.problem.loading import load_problem, make_problem
from wgprune.runtime import analysis
from wgprune.safety.space import open_space

HERE = Path(__file__).parent
INSTANCES = {
    "symv": "symv<BLOCK, SLICES>",
    "transpose": "transpose<float, TILE, ROWS, PAD>",
    "matmul_tiled": "matmul_tiled<TILE, WORK>",
    "black_scholes": "black_scholes<REAL>",
}
CORPUS = [
    *INSTANCES,
    "gemv",
    "fermi_coalesced",
    "fermi_reuse",
    "fermi_scattered",
    "reduction",
    "nbody",
    "convolution",
    "stencil",
]
DEVICE = replace(wgprune.load_device("rtx-3090"), local_offset_bytes=0)
"""Only the OpenCL driver puts a word before local arrays."""
EXACT = "-cl-fp32-correctly-rounded-divide-sqrt"
SIZES = ["transpose_square", "halo_1d", "blelloch", "table_to_local", "row_per_group"]


def twin_of(problem, name):
    program = replace(problem.program, sources=(read_source(HERE / "cuda" / "twins.cu"),))
    return load_problem(replace(problem, program=program), language="cuda", kernel=INSTANCES.get(name, name))


def workload_of(problem):
    with analysis():
        space, refusals = open_space(problem, DEVICE)
        return space.take(np.flatnonzero(~refusals.refused)[::7]).workload(4096)


@pytest.mark.parametrize("name", CORPUS)
def test_a_twin_has_the_workloads_verdicts_and_order_of_its_original(name):
    original = load_problem(name)
    twin = twin_of(original, name)
    # CUDA's divisions and square roots round correctly.
    original = replace(original, program=replace(original.program, options=(EXACT,)))
    ours, theirs = workload_of(twin), workload_of(original)
    for field in fields(theirs):
        np.testing.assert_allclose(
            getattr(ours, field.name), getattr(theirs, field.name), 1e-6, err_msg=field.name
        )
    ours, theirs = wgprune.rank(twin, DEVICE), wgprune.rank(original, DEVICE)
    for column in ("origin", "safety", "kept"):
        assert getattr(ours, column).tolist() == getattr(theirs, column).tolist()


@pytest.mark.parametrize("name", SIZES)
def test_a_twin_keeps_the_sizes_that_its_original_keeps(name):
    case = tomllib.loads((HERE / "sizes" / "cases.toml").read_text())[name]
    args = {
        n: {"size": a.get("size", a.get("local"))} if isinstance(a, dict) else a
        for n, a in case["args"].items()
    }
    baseline = dict(zip(("local_x", "local_y"), case["intended"], strict=False))
    original = make_problem(
        HERE / "sizes" / f"{name}.cl", global_size=case["global"], args=args, baseline=baseline
    )
    ours, theirs = (
        {c.local_size for c in wgprune.prune(each, "rtx-3090")}
        for each in (twin_of(original, name), original)
    )
    assert ours == theirs != set()
