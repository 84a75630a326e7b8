"""What the trace expects a compiler to emit, against counts made on paper for one warp of 32."""

import pytest

import wgprune
from wgprune.hardware.catalogue import load_device
from wgprune.search.study import Study

ARGUMENTS = "__global const float *a, __global const float4 *v, __global float *out, int n"
RESTRICTED = ARGUMENTS.replace("*a", "*restrict a")


def workload(body, device="rtx-3090", n=1000, arguments=ARGUMENTS):
    source = f"""__kernel void k({arguments}) {{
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
    body = fill + f"for (int x = 0; x < 4; x++) s += t[{index}];"
    assert workload(body, "radeon-pro-w7800").local_requests[0] == pytest.approx(32 + loads)
    # NVIDIA's array starts four bytes in.
    assert workload(body).local_requests[0] == pytest.approx(32 + 4)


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


@pytest.mark.parametrize(
    ("loop", "device", "copies"),
    [
        ("int x = 0; x < n; x++", "rtx-3090", 16),
        ("int x = 0; x < n; x += (int)get_local_size(1)", "rtx-3090", 4),
        ("int x = 0; x < n; x += get_local_size(1)", "rtx-3090", 1),  # an unsigned sum may wrap
        ("int x = 0; x < n; x++", "arc-a770", 4),
        ("int x = 0; x < n; x++", "radeon-pro-w7800", 1),
    ],
)
def test_a_loop_overlaps_the_loads_of_its_unrolled_copies(loop, device, copies):
    w = workload(f"for ({loop}) s += a[i + 4096 * x];", device, n=64)
    assert w.path_global_rounds[0] == pytest.approx(64 / copies)


@pytest.mark.parametrize(("pragma", "vector_loads"), [("unroll", 3), ("unroll 1", 4)])
def test_a_uniform_load_after_a_store_is_scalar_only_if_restricted(pragma, vector_loads):
    body = f"""
        #pragma {pragma}
        for (int x = 0; x < 4; x++) out[i + 4096 * x] = a[get_group_id(0) + 4096 * x];
    """
    plain, restricted = (workload(body, "radeon-pro-w7800", arguments=a) for a in (ARGUMENTS, RESTRICTED))
    assert restricted.global_requests[0] == pytest.approx(4 + 1)
    assert plain.global_requests[0] == pytest.approx(4 + 1 + vector_loads)


@pytest.mark.parametrize(
    "body",
    [
        "for (int x = 0; x < 3; x++) out[i + 4096 * x] = a[i + 4096 * x];",
        "out[i] = a[i]; out[i + 4096] = a[i + 4096]; out[i + 8192] = a[i + 8192];",
    ],
)
def test_loads_overlap_across_a_store_only_if_restricted(body):
    assert workload(body).path_global_rounds[0] == pytest.approx(3)
    assert workload(body, arguments=RESTRICTED).path_global_rounds[0] == pytest.approx(1)


def test_amd_waits_for_each_load_under_its_own_test():
    body = "for (int x = 0; x < 4; x++) if (i + x < n) s += a[i + 4096 * x];"
    assert workload(body, n=10_000).path_global_rounds[0] == pytest.approx(1)
    assert workload(body, "radeon-pro-w7800", n=10_000).path_global_rounds[0] == pytest.approx(4)


@pytest.mark.parametrize(("trips", "unrolled"), [(1000, True), (100_000, False)])
def test_a_request_to_unroll_has_a_limit(trips, unrolled):
    w = workload(f"\n#pragma unroll\nfor (int x = 0; x < {trips}; x++) s += a[i + x];")
    assert (w.code_instructions[0] > trips) == unrolled


@pytest.mark.parametrize(("index", "scattered"), [("i", 0), ("i ^ 1", 0), ("i % 2 * 3", 0), ("2 * i", 8)])
def test_four_lanes_coalesce_within_four_elements_in_any_order(index, scattered):
    assert workload(f"s = a[{index}];").scattered_quads[0] == scattered


def test_without_l1_each_half_of_a_wide_load_fetches_its_sectors():
    wide = ARGUMENTS.replace("float4", "float8")
    body = "float8 w = v[i]; s = dot(w.lo, w.hi);"
    assert workload(body, arguments=wide).load_sector_bytes[0] == 32 * 32
    assert workload(body, "tesla-k40m", arguments=wide).load_sector_bytes[0] == 2 * 32 * 32


@pytest.mark.parametrize(("pragma", "loads"), [("unroll", 0), ("unroll 1", 8)])
def test_constant_memory_is_an_operand_only_at_a_fixed_address(pragma, loads):
    body = f"\n#pragma {pragma}\nfor (int x = 0; x < 8; x++) s = s * s + c[x];"
    w = workload(body, arguments=ARGUMENTS + ", __constant float *c")
    assert w.constant_requests[0] == pytest.approx(loads)


def test_cuda_aligns_its_shared_arrays():
    source = """__global__ void k(float *out) {
        __shared__ float t[32];
        t[threadIdx.x] = threadIdx.x;
        __syncthreads();
        float s = 0;
        for (int x = 0; x < 32; x++) s += t[x];
        out[blockIdx.x * blockDim.x + threadIdx.x] = s;
    }"""
    problem = wgprune.make_problem(source, language="cuda", global_size=[4096], local_size=[32])
    assert Study(problem, load_device("rtx-3090")).workload.local_requests[0] == 1 + 32 / 4
