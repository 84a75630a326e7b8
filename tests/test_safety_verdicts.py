"""Padding, junk and proofs, on kernels whose behaviour is derived on paper."""

import pytest

import wgprune

HEAD = """__kernel void k(__global const float *in, __global float *out, __global int *count, const int n) {
    const int i = get_global_id(0), lid = get_local_id(0), size = get_local_size(0); __local float t[1100];
"""
SYNC = "barrier(CLK_LOCAL_MEM_FENCE);"
RESULT = "if (lid == 0) out[get_group_id(0)] = t[0];"
TREE = "for (int s = size / 2; s > 0; s /= 2) {{ " + SYNC + " if (lid < s) t[lid] = {}; }}"
SUM = TREE.format("t[lid] + t[lid + s]")
WHOLE, ADDED = "t[lid] = floor(t[lid]);", "if (lid == 0) atomic_add(count, (int)t[0]);"
LEAST = TREE.format("fmin(t[lid], t[lid + s])") + "if (lid == 0) atomic_min(count, (int)t[0]);"


def rank(body, sizes=None, n=3072, device="rtx-3090", **fields):
    problem = wgprune.make_problem(f"{HEAD}{body}\n}}", **{"global_size": n, "args": {"n": n}} | fields)
    return wgprune.rank(problem, device, sizes and {"local_x": sizes})


def allowed(ranking):
    return sorted(ranking.candidates.local_size[~ranking.refused, 0].tolist())


def test_a_prime_size_without_a_guard_is_not_padded_and_the_gain_is_named():
    ranking = rank("out[i] = in[i];", n=1_000_003)
    assert allowed(ranking) == [1]
    (note,) = ranking.notes
    assert "no bounds test guards" in note
    assert float(note.split("gain of ")[1].split()[0]) > 4


def test_a_prime_size_with_a_guard_is_padded():
    ranking = rank("if (i < n) out[i] = in[i];", [256], n=1_000_003)
    assert (ranking.best.global_size, ranking.best.safety) == ((1_000_192, 1, 1), "proved")
    assert rank("if (i < n) out[i] = in[i];", [256], n=1_000_003, pad=False).best is None


@pytest.mark.parametrize(
    ("body", "pads"),
    [
        (f"t[lid] = i < n ? 99 * in[i] : 0; {WHOLE}{SUM} {ADDED}", True),
        (f"t[lid] = i < n ? 99 * in[i] : 1; {WHOLE}{SUM} {ADDED}", False),
        (f"t[lid] = 99 * in[min(i, n - 1)]; {WHOLE}{SUM} {ADDED}", False),
        (f"t[lid] = i < n ? 99 * in[i] + 1 : 0; {LEAST}", False),
        (f"t[lid] = i < n ? 99 * in[i] + 1 : FLT_MAX; {LEAST}", True),
        (f"t[lid] = i < n ? in[i] : 0.0f; {SYNC} if (i < n) out[i] = t[lid ^ 1];", True),
        (f"t[lid] = i < n ? in[i] : 0.0f; {SYNC} if (i < n) out[i] = t[size - 1 - lid];", False),
        ("const int left = get_global_id(0) - 2000; if (left < 0) out[i] = 1;", False),
        ("if (i < n) out[i] = 1; else count[0] = 1;", False),
    ],
)
def test_padding_only_where_the_added_work_items_change_nothing(body, pads):
    assert allowed(rank(body, [64], n=1000, baseline={"local_x": 8})) == [64] * pads


def test_a_tile_whose_added_rows_and_columns_feed_only_each_other_is_padded():
    source = """__kernel void k(__global const float *a, __global const float *b, __global float *c, int n) {
        __local float left[8][9], right[8][9];
        const int x = get_global_id(0), y = get_global_id(1), tx = get_local_id(0), ty = get_local_id(1);
        float sum = 0;
        for (int base = 0; base < n; base += 8) {
            left[ty][tx] = y < n && base + tx < n ? a[y * n + base + tx] : 0;
            right[ty][tx] = x < n && base + ty < n ? b[(base + ty) * n + x] : 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int j = 0; j < 8; j++) sum += left[ty][j] * right[j][tx];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (x < n && y < n) c[y * n + x] = sum;
    }"""
    problem = wgprune.make_problem(source, global_size=(101, 101), local_size=(8, 8), args={"n": 101})
    assert wgprune.rank(problem, "rtx-3090").best.global_size == (104, 104, 1)


def test_a_box_stencil_needs_groups_as_wide_as_its_halo():
    source = """__kernel void box(__global const float *in, __global float *out, __local float *t, int n) {
        const int x = get_global_id(0), y = get_global_id(1), lx = get_local_id(0), ly = get_local_id(1);
        const int pitch = get_local_size(0) + 10;
        for (int row = 0; ly == 0 && row < get_local_size(1) + 10; row++) {
            __global const float *from = in + (y + row) * (n + 10) + x;
            t[row * pitch + lx + 5] = from[5];
            if (lx < 5) t[row * pitch + lx] = from[0];
            if (lx >= get_local_size(0) - 5) t[row * pitch + lx + 10] = from[10];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        float sum = 0;
        for (int dy = 0; dy <= 10; dy++)
            for (int dx = 0; dx <= 10; dx++) sum += t[(ly + dy) * pitch + lx + dx];
        out[y * n + x] = sum;
    }"""
    args = {"n": 160, "t": {"size": "(local_x + 10) * (local_y + 10)"}}
    ranking = wgprune.rank(wgprune.make_problem(source, global_size=(160, 160), args=args), "rtx-3090")
    reasons = {c.local_size[:2]: c.reason for c in ranking if c.safety == "refused"}
    assert "(line 13) [unwritten-read]" in reasons[4, 32]
    assert ranking.best.safety == "checked"
    assert set(allowed(ranking)) == {5, 8, 10, 16, 20, 32, 40, 80, 160}


WARP_TAIL = " ".join(f"t[lid] += t[lid + {s}]; {SYNC}" for s in (32, 16, 8, 4, 2, 1))
TREES = {
    "a sum kept in a register": f"""float sum = t[lid] = in[i];
        for (int s = size / 2; s > 0; s /= 2) {{ {SYNC} if (lid < s) t[lid] = sum = sum + t[lid + s]; }}
        if (lid == 0) out[get_group_id(0)] = sum;""",
    "a last warp that also computes what nobody needs": f"""t[lid] = in[i];
        for (int s = size / 2; s > 32; s /= 2) {{ {SYNC} if (lid < s) t[lid] += t[lid + s]; }}
        {SYNC} if (lid < 32) {{ {WARP_TAIL.replace(SYNC, "")} }} {RESULT}""",
    "a test on the data": f"""t[lid] = in[i];
        for (int s = size / 2; s > 0; s /= 2) {{
            {SYNC} if (lid < s && t[lid + s] > t[lid]) t[lid] = t[lid + s];
        }} {RESULT}""",
    "a result that all read": f"t[lid] = in[i]; {SUM} {SYNC} out[i] = in[i] / t[0];",
    "a long loop around it": f"""for (int r = 0; r < n; r++) {{
        t[lid] = in[r * n + i]; {SUM} if (lid == 0) out[r * n + i] = t[0]; {SYNC} }}""",
}


@pytest.mark.parametrize("name", TREES)
def test_trees_that_halve_need_powers_of_two(name):
    ranking = rank(TREES[name], [64, 96, 128, 192, 256, 384], device="gtx-titan", may_differ=["out"])
    assert sorted(c.local_size[0] for c in ranking if not ranking.hazard(list(ranking).index(c))) == [
        64,
        128,
        256,
    ]


def test_a_serial_sum_of_a_fixed_length_needs_that_size():
    gather = "float sum = 0; for (int j = 0; j < {}; j++) sum += t[j]; out[get_group_id(0)] = sum;"
    body = f"t[lid] = in[i]; {SYNC} if (lid == 0) {{{{ {gather} }}}}"
    assert allowed(rank(body.format(64), [32, 64, 96, 128])) == [64]
    assert allowed(rank(body.format("size"), [32, 64, 96, 128])) == [32, 64, 96, 128]


def test_a_work_efficient_scan_needs_a_power_of_two():
    pair = "const int a = step * (2 * lid + 1) - 1, b = a + step;"
    body = f"""t[2 * lid] = in[2 * i]; t[2 * lid + 1] = in[2 * i + 1]; int step = 1;
        for (int d = size; d > 0; d /= 2, step *= 2) {{ {SYNC} if (lid < d) {{ {pair} t[b] += t[a]; }} }}
        if (lid == 0) t[2 * size - 1] = 0;
        for (int d = 1; d < 2 * size; d *= 2) {{
            step /= 2; {SYNC}
            if (lid < d) {{ {pair} const float left = t[a]; t[a] = t[b]; t[b] += left; }}
        }}
        {SYNC} out[2 * i] = t[2 * lid]; out[2 * i + 1] = t[2 * lid + 1];"""
    assert allowed(rank(body, [32, 48, 64, 96])) == [32, 64]


def test_wrong_sizes_are_refused_even_if_no_candidate_is_right():
    tree = f"t[lid] = in[i]; {SUM} {RESULT}"
    assert allowed(rank(tree, [48, 96])) == allowed(rank(tree, [48, 96], may_differ=["out"])) == []


def test_a_tile_of_an_odd_shape_is_found_when_no_candidate_has_it():
    source = """__kernel void k(__global float *x) {
        __local float t[12][20];
        t[get_local_id(1)][get_local_id(0)] = x[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        x[get_global_id(1) * 240 + get_global_id(0)] = t[11][19];
    }"""
    problem = wgprune.make_problem(source, global_size=(240, 240), local_size=(16, 8))
    assert "[unwritten-read]" in wgprune.rank(problem, "rtx-3090").failure


def test_a_small_tile_is_not_excused():
    assert allowed(rank(f"t[lid] = in[i]; {SYNC} out[i] = t[(lid + 1) % 4] + t[lid / 4 * 2000];")) == [4]


@pytest.mark.parametrize(
    ("use", "is_harmless"),
    [
        ("lid + 1 < size ? next * 0 : 0", True),
        ("next * (lid + 1 < size) * 0", False),
        ("next > 1e20f", False),
    ],
)
def test_junk_is_a_fault_only_if_it_changes_a_store(use, is_harmless):
    # Zero times junk may be NaN.
    ranking = rank(
        f"t[lid] = in[i]; {SYNC} const float next = t[lid + 1]; out[i] = in[i] + ({use});", [32, 64]
    )
    assert list(ranking.safety) == ["checked" if is_harmless else "refused"] * 2


def test_a_fault_that_the_baseline_shows_too_refuses_nothing_and_leaves_only_the_baseline():
    ranking = rank("t[lid] = in[i]; out[i] = t[lid ^ 1];", [16, 32, 64], baseline={"local_x": 64})
    assert set(ranking.safety) == {"unknown"}
    assert [c.local_size[0] for c in ranking if c.kept] == [64]
    assert any("[missing-barrier]" in note for note in ranking.notes)


def test_a_local_argument_that_data_bounds_needs_a_size():
    source = """__kernel void k(__global int *x, __local int *t) {
        for (int j = 0; j < x[0] && get_local_id(0); j++) x[j + 1] = t[j];
    }"""
    with pytest.raises(wgprune.InputError, match="no bound for the __local argument t"):
        wgprune.rank(wgprune.make_problem(source, global_size=64), "rtx-3090")


def test_an_overrun_that_only_some_data_lead_to_is_refused():
    assert allowed(rank(f"if (in[i] > 0) t[4 * lid] = 1; {SYNC} out[i] = 2;", [256, 384])) == [256]


@pytest.mark.parametrize(
    ("body", "safety"),
    [
        ("out[i] += in[i + 1];", "proved"),
        ("out[2 * i] = out[2 * i + 1]; count[0] = 1;", "proved"),
        ("out[i] = 1; out[i + n] = 2;", "proved"),
        ("for (int j = i; j < 9 * n; j += get_global_size(0)) out[j] *= 2;", "proved"),
        ("for (int j = 0; j < 4; j++) out[4 * i + j] = j;", "proved"),
        ("out[get_group_id(0) * size + lid] = in[i];", "proved"),
        ("int b = get_group_id(0) * size; out[2 * lid + 2 * b + 1] = in[lid + b];", "proved"),
        ("for (int j = i; j < 9 * n; j += size * get_num_groups(0)) out[j] *= 2;", "proved"),
        ("atomic_add(count + i % 7, i);", "proved"),
        ("out[count[i]] = in[i];", "checked"),
        ("out[i ^ 1] = in[i];", "checked"),
        ("for (int j = 0; j < 5; j++) out[4 * i + j] = j;", "unknown"),
        ("out[i] = 1; out[i + n - 1] = 2;", "unknown"),
        ("out[i] = out[i + 1];", "unknown"),
        ("out[i] += out[i + n / 2 + 7];", "unknown"),
        ("out[0] += in[i];", "unknown"),
        ("out[i / 2] = in[i];", "unknown"),
        ("out[min(i, 9)] += 1;", "unknown"),
        ("out[(uint)i * 65536u * 65536u] = i;", "unknown"),
        ("out[(uint)i * 0x10000000u] = i;", "unknown"),
        ("out[(uchar)i] = i;", "unknown"),
        ("out[atomic_inc(count)] = in[i];", "unknown"),
        ("out[i] = lid;", "unknown"),
        ("out[i] = i == 2345 ? lid : 0;", "unknown"),
        ("out[i] = count[i] == 123456 ? lid : 0;", "unknown"),
    ],
)
def test_proved_means_that_no_work_item_can_notice_the_groups(body, safety):
    (candidate,) = rank(body, [64])
    assert (candidate.safety, candidate.kept) == (safety, safety != "unknown")


@pytest.mark.parametrize("block", ["i / 768", "i >> 9", "i - i % 768", "i & ~511", "i - (i & 511)"])
def test_a_group_that_straddles_two_blocks_far_from_the_ends_is_found(block):
    body = f"if (lid == 0) t[0] = in[{block}]; {SYNC} out[i] = t[0];"
    assert allowed(rank(body, [40, 64], n=61_440, baseline={"local_x": 128})) == [64]


def test_added_work_items_that_loop_further_are_not_idle():
    body = "float sum = 0; for (int j = 0; j <= i; j++) sum += in[j]; if (i < n) out[i] = sum;"
    assert list(rank(body, [50, 64], n=1000).safety) == ["proved", "refused"]


def test_a_private_array_carries_a_loop_over_the_grid_from_one_index_to_the_next():
    body = "int seen[2] = {0}; for (int j = i; j < n; j += get_global_size(0)) out[j] = ++seen[j & 1];"
    assert "proved" not in rank(body, [32, 64], global_size="8 * local_x").safety


def test_padding_on_the_users_word_is_not_proved():
    ranking = rank("out[i] = get_global_size(0);", [50, 64], n=1000, pad=True)
    assert {c.local_size[0]: c.safety for c in ranking} == {50: "proved", 64: "refused"}


@pytest.mark.parametrize(("first_fault", "least_refused"), [(3, 100), (2100, 1)])
def test_among_thousands_of_variants_the_fastest_one_is_examined(first_fault, least_refused):
    """Each setting from `first_fault` on overruns, and the last does the least work."""
    body = f"t[lid + (P >= {first_fault}) * 1100] = in[i]; {SYNC} float sum = t[63 - lid];"
    body += "if (P < 2100) for (int j = 0; j < 16; j++) sum = sin(sum); out[i] = sum;"
    ranking = rank(body, n=1 << 22, local_size=64, parameters={"P": range(2101)})
    settings = ranking.candidates.settings["P"]
    assert 2100 in settings[ranking.refused] and ranking.refused.sum() >= least_refused
    assert settings[ranking.refused].min() >= first_fault > settings[ranking.kept].max()


def test_a_size_that_reaches_the_kernel_as_a_macro_is_not_proved():
    for body in ("out[i] = G;", "#if G > 32\nout[i] = 1;\n#else\nout[i] = 2;\n#endif"):
        assert set(rank(body, local_size="G", parameters={"G": [32, 64]}).safety) == {"unknown"}


@pytest.mark.parametrize(
    ("test", "steering"),
    [("j < count[i] && lid > 0", {"count"}), ("j < 8 && count[j]", set()), ("j < n", set())],
)
def test_buffers_that_bound_a_loop_cannot_be_random(test, steering):
    assert rank(f"for (int j = 0; {test}; j++) out[i] += 1;", [64]).use(0).steering == steering


def test_a_tolerance_of_zero_allows_no_rounding():
    body, baseline = "out[i] = (in[i] + 0.1f) * 0.7f / (size + 1) * (size + 1);", {"local_x": 64}
    assert rank(body, [96], baseline=baseline)[0].safety == "checked"
    assert rank(body, [96], baseline=baseline, rtol=0)[0].safety == "refused"


@pytest.mark.parametrize("rows", [1, 2])
def test_sizes_agree_where_an_address_has_no_bound(rows):
    source = f"""__kernel void k(__global int *out, int width, int height) {{
        int y = get_global_id(1) * {rows}, at = y * width + get_global_id(0);
        for (int k = 0; k < {rows}; ++k) if (y < height) {{ out[at] = y; ++y; at += width; }}
    }}"""
    args = {"width": 512, "height": 512, "out": {"size": 512 * 512}}
    problem = wgprune.make_problem(
        source, global_size=(512, 512 // rows), args=args, baseline={"local_x": 8, "local_y": 8}
    )
    assert wgprune.rank(problem, "rtx-3090", {"local_x": [32], "local_y": [4]})[0].safety == "checked"
