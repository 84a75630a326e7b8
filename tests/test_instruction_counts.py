"""Instructions for one more iteration of a loop, against listings of NVIDIA's and AMD's compilers."""

import pytest

import wgprune
from wgprune.hardware.catalogue import load_device
from wgprune.ir.built_ins import CALLS
from wgprune.ir.costs import INSTRUCTION_SETS, costs
from wgprune.search.study import Study

NVIDIA, AMD = "a100-pcie-40gb", "mi50"
UNITS = ("fp32", "fp64", "int", "special", "branch", "scalar")
EXACT = "-cl-fp32-correctly-rounded-divide-sqrt"


def whole(source, device=NVIDIA, n=1024, **keys):
    problem = wgprune.make_problem(source, global_size=[4096], local_size=[32], args={"n": n}, **keys)
    w = Study(problem, load_device(device)).workload
    return {unit: float(getattr(w, unit)[0]) for unit in UNITS}


def iteration(body, device=NVIDIA, loop="int j = 0; j < n; j++", unroll="unroll 1", **keys):
    source = f"""kernel void k(global const float4 *a, global const int *p, global float *out, int n) {{
        const int i = get_global_id(0);
        float s = out[i];
        int u = p[i];
        {f"#pragma {unroll}" if unroll else ""}
        for ({loop}) {{ {body} }}
        out[i] = s + u;
    }}"""
    short, long = (whole(source, device, n, **keys) for n in (1024, 2048))
    return {unit: (long[unit] - short[unit]) / 1024 for unit in UNITS}


def added(statement, device=NVIDIA, **keys):
    """To a loop that loads four floats and an integer, and uses them."""
    loads = "float4 v = a[i * n + j]; int q = p[i * n + j]; s += dot(v, v); u ^= q;"
    with_it, without = (iteration(loads + extra, device, **keys) for extra in (statement, ""))
    return {unit: round(more, 1) for unit in UNITS if abs(more := with_it[unit] - without[unit]) > 0.05}


def counts(**by_unit):
    return pytest.approx(dict.fromkeys(UNITS, 0) | by_unit, abs=0.02)


def test_every_built_in_has_a_cost():
    for table in map(costs, INSTRUCTION_SETS):
        assert [name for name in CALLS if f"{name} float" not in table and f"{name} int" not in table] == []


def test_an_unrolled_loop_shares_its_round_and_its_pointers_step():
    # 16 LDG, 16 FADD, and once: IADD3, ISETP, IADD3, IADD3.X, BRA.
    assert iteration("s += out[i * n + j];", unroll="") == counts(fp32=1, int=4 / 16, branch=1 / 16)


def test_a_stride_at_run_time_takes_an_instruction_for_each_access():
    # An IMAD.WIDE before each LDG.
    assert iteration("s += out[j * n + i];", unroll="") == counts(fp32=1, int=1 + 2 / 16, branch=1 / 16)


def test_amd_counts_a_uniform_loop_on_its_scalar_unit():
    # v_add_co, v_addc, v_add_f32; s_add, s_cmp, s_cbranch.
    assert iteration("s += out[i * n + j];", AMD, unroll="") == counts(fp32=1, int=2, scalar=3)


def test_amd_widens_each_index_that_starts_at_a_global_id():
    # v_add, v_ashrrev, v_lshlrev_b64, v_mov, v_add_co, v_addc.
    assert iteration("s += out[j * n + i];", AMD)["int"] == pytest.approx(6, abs=0.5)


def test_an_unsigned_index_is_computed_for_each_copy():
    signed, unsigned = (
        iteration("s += out[i + j];", loop=f"{type_} j = 0; j < n; j++", unroll="unroll 4")["int"]
        for type_ in ("int", "uint")
    )
    assert signed == pytest.approx(4 / 4)
    assert unsigned == pytest.approx(2 + 2 / 4, abs=0.3)  # IADD3 and IMAD.WIDE.U32, at times with a MOV


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        ("(v.y > v.x) != (v.z > v.x)", {"int": 2}),  # FSETP, FSETP.XOR
        ("(v.y <= v.x && v.x < v.z) || (v.z <= v.x && v.x < v.y)", {"int": 5}),  # four FSETP, PLOP3
        ("v.y - v.x == 0 || (v.x - v.y) * (v.x - v.z) < 0", {"int": 2, "fp32": 4}),
    ],
)
def test_spellings_of_one_test_differ_as_their_code_does(between, expected):
    # Beside the test, the comparison's result becomes a number and is added.
    assert added(f"u += {between};") == expected | {"int": expected["int"] + 2}


def test_amd_joins_tests_on_its_scalar_unit():
    assert added("s = v.x < v.y && v.z < v.w ? v.x : s;", AMD) == {"int": 3, "scalar": 1}


def test_a_short_arm_needs_no_branch_and_a_long_one_does():
    assert "branch" not in added("if (v.x > 0) s += v.y;")
    for spelling in ("if (v.x > 0) s = log(s);", "s = v.x > 0 ? log(s) : s;"):
        assert added(spelling)["branch"] == 3  # BSSY, BRA, BSYNC


def test_a_short_arm_runs_whether_or_not_a_lane_takes_it():
    assert added("if (i < 0) s = s * v.y;")["fp32"] == 1


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), {"fp32": 5, "int": 2, "special": 1}),  # two range tests, four scalings, MUFU.RCP, FMUL
        ((EXACT,), {"fp32": 5, "int": 1, "special": 1, "branch": 3}),  # FCHK, and a jump round the slow path
        (("-cl-fast-relaxed-math",), {"fp32": 3, "int": 1, "special": 1}),
    ],
)
def test_a_division_costs_what_its_precision_takes(options, expected):
    assert added("s = s / v.x;", options=options) == expected


def test_cuda_divides_exactly_unless_told_otherwise():
    source = """__global__ void k(float *a, float *b, int n) {
        a[blockIdx.x * blockDim.x + threadIdx.x] /= b[threadIdx.x];
    }"""
    exact, fast = (whole(source, language="cuda", options=o) for o in ((), ("--use_fast_math",)))
    assert (exact["branch"] - fast["branch"], exact["fp32"]) == (3, 5)


def test_a_divisor_is_prepared_once():
    assert added("s = s / n;") == {"fp32": 3}
    assert added("s = s / 4;") == {"fp32": 1}


@pytest.mark.parametrize(
    ("quotient", "instructions"),
    [("(uint)u / 16", 1), ("u / 16", 3), ("u / 10", 3), ("u / n", 15), ("u / q", 25)],
)
def test_an_integer_division_costs_by_its_divisor(quotient, instructions):
    assert sum(added(f"u = {quotient};").values()) == instructions


def test_a_remainder_follows_from_its_quotient():
    assert sum(added("u = u / q ^ u % q;").values()) == 25 + 1 + 1


def test_negation_and_magnitude_are_free():
    assert added("s = -s * fabs(v.x);") == {"fp32": 1}


def test_a_kernel_pays_for_its_start():
    # MOV, S2R, HFMA2, ULDC, S2R, IMAD, two IMAD.WIDE, EXIT.
    found = whole(
        "kernel void k(global float *a, global float *b, int n) { int i = get_global_id(0); b[i] = a[i]; }"
    )
    assert (found["int"], found["branch"]) == pytest.approx((8, 1), abs=0.3)


def test_one_double_operation_on_floats_is_done_in_floats():
    assert added("s = s * 0.5;") == {"fp32": 1}
    assert added("s = s * 0.1;") == {"fp64": 3}  # 0.1 is no float: F2F, DMUL, F2F
    assert added("s = s / 9.0;")["fp64"] == 10
    assert "fp64" not in added("s = s / 9.0;", AMD) | added("s = s / 9.0;", options=(EXACT,))


def test_amd_masks_lanes_between_two_pairs_of_tests():
    between = "(v.y <= v.x && v.x < v.z) || (v.z <= v.x && v.x < v.y)"
    pairs, plain = (added(f"u += {test};", AMD) for test in (between, "(v.y > v.x) != (v.z > v.x)"))
    assert (pairs["int"] - plain["int"], plain["scalar"]) == (2, 1)
    assert pairs["scalar"] >= 8


def test_a_step_at_run_time_costs_a_division_before_an_unrolled_loop():
    source = """kernel void k(global const float *a, global float *out, int n) {
        float s = 0;
        for (int j = get_local_id(0); j < n; j += %s) s += a[j];
        out[get_global_id(0)] = s;
    }"""
    signed, unsigned = (whole(source % step) for step in ("(int)get_local_size(0)", "get_local_size(0)"))
    assert (signed["special"], unsigned["special"]) == (3, 0)  # I2F, MUFU.RCP, F2I
    assert unsigned["branch"] > 1024 / 32 > 2 * signed["branch"]


def test_a_coordinate_of_an_image_needs_no_conversion():
    source = """kernel void k(read_only image2d_t in, sampler_t how, global float *out, int n) {
        out[get_global_id(0)] = read_imagef(in, how, (float2)(out[get_global_id(0)], 0.5f)).x;
    }"""
    assert whole(source)["special"] == 0


def test_a_long_sum_takes_an_addition_for_each_term():
    def source(terms):
        total = " + ".join(f"p[i + {k}]" for k in range(terms))
        return f"""kernel void k(global int *p, global int *out, int n) {{
            int i = get_global_id(0);
            out[i] = {total};
        }}"""

    assert whole(source(210))["int"] - whole(source(10))["int"] == pytest.approx(200)
