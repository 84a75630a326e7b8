"""What the trace expects a compiler to emit, against counts made on paper for one warp of 32."""

import pytest

import wgprune
from wgprune.hardware.catalogue import load_device
from wgprune.search.study import Study

ARGUMENTS = "__global const float *a, __global const float4 *v, __global float *out, int n"


def workload(body, device="rtx-3090", n=1000):
    source = f"""__kernel void k({ARGUMENTS}) {{
        __local float t[1024];
        const int l = get_local_id(0), i = get_global_id(0);
        float s = 0;
        {body}
        out[i] = s;
    }}"""
    problem = wgprune.make_problem(source, global_size=[4096], local_size=[32], args={"n": n})
    return Study(problem, load_device(device)).workload


def test_an_unrolled_nest_loads_each_address_once():
    w = workload("for (int x = 0; x < 4; x++) for (int y = 0; y < 5; y++) s += a[i + x + y];")
    assert w.global_loads[0] == 32 * 20
    assert w.global_requests[0] == pytest.approx(8 + 1)


def test_an_invariant_load_leaves_the_loop():
    w = workload("for (int x = 0; x < n; x++) s = s * s + a[i];")
    assert w.global_requests[0] == pytest.approx(1 + 1)
    assert w.fp32[0] == pytest.approx(1000)  # fused


def test_a_load_stays_in_a_loop_that_writes_its_buffer():
    w = workload("for (int x = 0; x < n; x++) { s += out[i]; out[i + 4096] = s; }")
    assert w.global_requests[0] >= 1000


@pytest.mark.parametrize(("index", "loads"), [("4 * l + x", 1), ("2 * l + x", 2), ("l + x", 4)])
def test_local_loads_merge_as_far_as_their_alignment_is_known(index, loads):
    fill = "for (int x = 0; x < 32; x++) t[32 * x + l] = 1; barrier(CLK_LOCAL_MEM_FENCE);"
    w = workload(fill + f"for (int x = 0; x < 4; x++) s += t[{index}];")
    assert w.local_requests[0] == pytest.approx(32 + loads)


def test_components_of_one_vector_are_one_load():
    w = workload("s = v[i].x + v[i].y + v[i].z + v[i].w;")
    assert w.global_requests[0] == 1 + 1
    assert w.load_sector_bytes[0] == 32 * 16


def test_neighbouring_floats_are_not_known_to_be_aligned():
    assert workload("s = a[2 * i] + a[2 * i + 1];").global_requests[0] == 2 + 1


def test_a_private_array_stays_in_registers_only_with_constant_indices():
    fill = "float p[8]; for (int x = 0; x < 8; x++) p[x] = a[i + 4096 * x];"
    constant, varying = (
        workload(fill + "for (int x = 0; x < 8; x++) s += p[x];"),
        workload(fill + "s = p[n % 8];"),
    )
    assert (constant.array_words[0], constant.scratch_requests[0]) == (8, 0)
    assert (varying.scratch_words[0], varying.scratch_requests[0]) == (8, 8 + 1)


def test_uniform_loads_go_to_a_scalar_unit_where_there_is_one():
    body = "s = a[get_group_id(0)];"
    assert workload(body).global_requests[0] == 2
    assert workload(body, "radeon-pro-w7800").global_requests[0] == 1


def test_only_a_loop_with_a_constant_step_overlaps_its_loads():
    loop = "for (int x = 0; x < n; x += {}) s += a[i + 4096 * x];"
    assert workload(loop.format(1), n=64).path_global_rounds[0] == pytest.approx(64 / 4)
    assert workload(loop.format("get_local_size(1)"), n=64).path_global_rounds[0] == pytest.approx(64)
