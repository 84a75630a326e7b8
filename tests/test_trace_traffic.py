"""Sums in global memory, atomics, images and staging, against counts made on paper."""

import pytest

import wgprune
from wgprune.hardware.catalogue import load_device
from wgprune.search.study import Study

ARGUMENTS = "__global const float *a, __global float *out, __global float *other, __global int *bins, int n"


def workload(body, arguments=ARGUMENTS, device=None, shape=(32,), **args):
    source = f"""__kernel void k({arguments}) {{
        const int l = get_local_id(0), i = get_global_id(0), j = get_global_id(1);
        {body}
    }}"""
    problem = wgprune.make_problem(
        source, global_size=[4096, 64][: len(shape)], local_size=shape, args={"n": 100, **args}
    )
    return Study(problem, device or load_device("rtx-3090")).workload


def test_a_sum_in_global_memory_is_stored_each_time_and_loaded_once():
    w = workload("for (int x = 0; x < n; x++) out[i] += a[x * 4096 + i];")
    assert w.global_requests[0] == pytest.approx(100 + 100 + 1)


@pytest.mark.parametrize(
    ("body", "requests"),
    [("out[i] += a[x]; other[i] = x;", 400), ("out[i + 32 * x] += a[x];", 300)],
    ids=["another store may alias", "the cell moves"],
)
def test_it_is_loaded_again_where_the_register_may_be_stale(body, requests):
    assert workload(f"for (int x = 0; x < n; x++) {{ {body} }}").global_requests[0] == pytest.approx(requests)


@pytest.mark.parametrize(("index", "operations"), [("0", 1), ("l", 4), ("l / 16", 16), ("8 * l", 32)])
def test_atomics_go_by_the_sector_and_lanes_with_one_address_take_turns(index, operations):
    w = workload(f"atomic_inc(bins + {index});")
    assert w.atomic_operations[0] == operations
    assert w.atomic_chain[0] == pytest.approx(128 * operations)


def test_random_atomics_contend_within_the_size_of_their_buffer():
    few, many = (
        workload("atomic_inc(bins + as_int(a[i]));", bins={"size": size}).atomic_chain[0]
        for size in (64, 1 << 20)
    )
    assert few == pytest.approx(4096, rel=0.05) and many < few / 50


@pytest.mark.parametrize("shape", [(32, 1), (1, 32), (4, 8)])
def test_an_image_costs_the_same_in_either_direction(shape):
    arguments = "__read_only image2d_t from, __write_only image2d_t to, int n"
    w = workload("write_imagef(to, (int2)(i, j), read_imagef(from, (int2)(i, j)));", arguments, shape=shape)
    assert (w.load_sector_bytes[0], w.store_sector_bytes[0], w.image_bytes[0]) == (512, 512, 1024)


@pytest.mark.parametrize(
    ("inside", "after", "staged"), [("t[32 * x + l] = s;", "", 100), ("", "t[l] = s;", 0)]
)
def test_only_a_loop_that_stores_to_local_memory_fills_it(inside, after, staged):
    w = workload(
        f"""__local float t[3200];
        float s = 0;
        for (int x = 0; x < n; x++) {{ s += a[4096 * x + i]; {inside} }}
        {after}
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = t[31 - l];"""
    )
    assert (w.path_global_loads[0], w.path_staging_loads[0]) == pytest.approx((100, staged))


def test_fermi_fetches_lines_only_through_its_l1(tmp_path):
    (tmp_path / "d.toml").write_text('inherits = "gtx-480"\nl1_caches_global = false\n')
    cached, direct = load_device("gtx-480"), load_device(tmp_path / "d.toml")
    fetched = [workload("out[i] = a[32 * i];", device=d).load_sector_bytes[0] for d in (cached, direct)]
    assert fetched == [32 * 128, 32 * 32]


@pytest.mark.parametrize(
    ("step", "is_serial"),
    [
        ("p = bins[p];", True),
        ("if (a[p] < 0.5f) p = 2 * p + 1; else p = 2 * p + 2;", True),
        ("s = a[(int)s];", True),
        ("s += a[p]; p = (5 * p + 1) & 1023;", False),
        ("p += bins[x];", False),
    ],
)
def test_a_load_that_gives_the_next_address_is_waited_for_each_time(step, is_serial):
    w = workload(f"int p = i; float s = l; for (int x = 0; x < n; x++) {{ {step} }} out[i] = s + a[p];")
    assert w.path_global_rounds[0] >= 100 if is_serial else w.path_global_rounds[0] <= 30


@pytest.mark.parametrize(
    ("step", "steps"), [("s = s * s + 1; s = s * s + 2;", 200), ("s = s * s + 1; t = t * t + 2;", 100)]
)
def test_only_operations_that_wait_for_each_other_lengthen_the_chain(step, steps):
    w = workload(f"float s = a[i], t = a[l]; for (int x = 0; x < n; x++) {{ {step} }} out[i] = s + t;")
    assert steps <= w.path_chain[0] < steps + 15
