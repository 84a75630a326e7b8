"""Each kind of finding: a kernel shows it, and changed as the finding says it does not and is faster."""

import pytest

import wgprune

N = 1 << 22


def explained(source, size, work_items=N, registers=None, **args):
    problem = wgprune.make_problem(source, global_size=work_items, local_size=size, args=args)
    return wgprune.explain(problem, "rtx-3090", registers=registers)


def mended(kind, line, before, after, least_gain, within=1.5):
    """Checks the pair, and that the finding's gain is near the one that the real change gets."""
    finding = next(finding for finding in before.findings if finding.id == kind)
    assert finding.position.line == line
    assert kind not in {finding.id for finding in after.findings}
    gain = before.at.time_ms / after.at.time_ms
    assert gain > least_gain
    assert gain / within < finding.gain < gain * within
    return finding


def static_lines(source, kind):
    return [finding.position.line for finding in wgprune.analyze(source).findings if finding.id == kind]


FIRST_FIELD = """__kernel void k(__global const float *a, __global float *out, int n) {
    int i = get_global_id(0);
    out[i] = a[%s];
}"""


def test_uncoalesced_access():
    bad, good = FIRST_FIELD % "16 * i", FIRST_FIELD % "i"
    finding = mended("uncoalesced-access", 3, explained(bad, 256), explained(good, 256), 2)
    assert "32 sectors where 4 would do" in finding.evidence
    assert (static_lines(bad, finding.id), static_lines(good, finding.id)) == ([3], [])


def test_a_narrow_group_is_told_to_widen_and_not_to_transpose():
    source = (FIRST_FIELD % "i").replace("(0);", "(0) + 4096 * get_global_id(1);")
    problem = wgprune.make_problem(source, global_size=(4096, 4096))
    findings = wgprune.explain(problem, "rtx-3090", at=(1, 256)).findings
    assert {(f.id, f.action) for f in findings} == {("uncoalesced-access", "make the work-group wider in x")}


COLUMNS = """__kernel void k(__global float *a, int rounds) {
    __local float tile[32][%d];
    int x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = a[get_global_id(1) * 2048 + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int r = 0; r < rounds; r++) sum += tile[x][(y + r) & 31];
    a[get_global_id(1) * 2048 + get_global_id(0)] = sum;
}"""


def test_bank_conflict_and_the_padding_that_ends_it():
    before, after = (explained(COLUMNS % pitch, (32, 32), (2048, 2048), rounds=64) for pitch in (32, 33))
    finding = mended("bank-conflict", 7, before, after, 3)
    assert "32-way" in finding.evidence
    assert finding.action == "pad each 32 elements of tile to 33, which ends them"
    assert (static_lines(COLUMNS % 32, finding.id), static_lines(COLUMNS % 33, finding.id)) == ([7], [])


ACCUMULATORS = """__kernel void k(__global float *a, int rounds) {
    float sum[WORDS];
    for (int part = 0; part < 384; part += WORDS) {
        #pragma unroll
        for (int j = 0; j < WORDS; j++) sum[j] = a[get_global_id(0)] + j;
        for (int r = 0; r < rounds; r++) {
            #pragma unroll
            for (int j = 0; j < WORDS; j++) sum[j] = sum[j] * sum[j] + 0.25f;
        }
        float total = 0;
        #pragma unroll
        for (int j = 0; j < WORDS; j++) total += sum[j];
        a[get_global_id(0)] = total;
    }
}"""


def test_spilled_registers():
    before, after = (explained(ACCUMULATORS.replace("WORDS", n), 1024, rounds=200) for n in ("384", "16"))
    mended("register-spill", 2, before, after, 2, within=4)


TALLY = """__kernel void k(__global const int *a, __global int *out, int rounds) {
    int count[4] = {0, 0, 0, 0}, i = get_global_id(0), v = a[i];
    for (int r = 0; r < rounds; r++) {
        %s
    }
    out[i] = count[0] * count[1] - count[2] * count[3];
}"""


def test_private_array_in_memory():
    bad = TALLY % "count[v & 3] += r; count[v >> 2 & 3] ^= r; count[v >> 4 & 3] -= r; count[v >> 6 & 3] |= r;"
    good = TALLY % "count[0] += r * v; count[1] ^= r * v; count[2] -= r * v; count[3] |= r * v;"
    mended("register-spill", 4, explained(bad, 256, rounds=500), explained(good, 256, rounds=500), 1.3, 3)
    assert (static_lines(bad, "register-spill"), static_lines(good, "register-spill")) == ([4], [])


CHASE = """__kernel void k(__global const int *next, __global int *out, int rounds) {
    __local int scratch[%d];
    int at = get_group_id(0);
    for (int r = 0; r < rounds; r++) at = next[at];
    scratch[get_local_id(0)] = at;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = scratch[get_local_id(0) ^ 1];
}"""


def test_occupancy_cliff_of_local_memory():
    # 100 KB hold two groups of 36,000 bytes. For three, each has 34,048, of which the driver takes 1,028.
    before = explained(CHASE % 9000, 32, rounds=100)
    finding = mended("occupancy-cliff", 2, before, explained(CHASE % (33020 // 4), 32, rounds=100), 1.2)
    assert finding.action == "at 33,020 it would hold 3"


def test_occupancy_cliff_of_registers():
    # 65,536 registers hold one group of 512 work-items with 65 each, and two with 64.
    before, after = (explained(CHASE % 512, 512, registers=count, rounds=100) for count in (65, 64))
    assert mended("occupancy-cliff", 1, before, after, 1.1).action == "at 64 it would hold 2"


SERIES = """__kernel void k(__global float *a, int terms) {
    float x = a[get_global_id(0)], sum = 0;
    for (int t = 0; t < terms; t++) sum = sum * x + %s;
    a[get_global_id(0)] = sum;
}"""


def shared_among(groups, size=1024):
    """The same work in all."""
    return explained(SERIES % "0.3f", size, groups * size, terms=10**8 // groups)


def test_too_few_groups():
    finding = mended("too-few-groups", 1, shared_among(4), shared_among(82), 10)
    assert "4 of the 82 work-groups" in finding.evidence


def test_costly_last_wave():
    finding = mended("last-wave", 1, shared_among(83), shared_among(82), 1.7, within=1.1)
    assert finding.evidence == "83 work-groups run in waves of 82, and the last wave has only 1"


def test_accidental_double():
    bad, good = SERIES % "0.3", SERIES % "0.3f"
    finding = mended(
        "accidental-double", 3, explained(bad, 256, terms=999), explained(good, 256, terms=999), 4, 4
    )
    assert finding.position.column == bad.splitlines()[2].index("0.3") + 1
    assert (static_lines(bad, finding.id), static_lines(good, finding.id)) == ([3], [])


@pytest.mark.parametrize(
    "source",
    [
        (SERIES % "0.3").replace("float", "double"),
        "typedef double real;\n" + (SERIES % "0.3").replace("float x", "real x"),
        (SERIES % "(float)0.3").replace("sum = 0", "sum = 0.0"),
    ],
)
def test_doubles_that_are_meant_or_cost_nothing_are_no_finding(source):
    assert static_lines(source, "accidental-double") == []


def test_missing_bounds_test():
    bad = FIRST_FIELD % "i"
    good = bad.replace("out[i]", "if (i < n) out[i]")
    before, after = (explained(source, None, 1_000_003, n=1_000_003) for source in (bad, good))
    mended("missing-bounds-test", 3, before, after, 4)
    assert (static_lines(bad, "missing-bounds-test"), static_lines(good, "missing-bounds-test")) == ([3], [])


def test_a_poor_choice_of_size_is_not_blamed_on_the_missing_guard():
    problem = wgprune.make_problem(FIRST_FIELD % "i", global_size=256 * 4099)
    assert "missing-bounds-test" not in {f.id for f in wgprune.explain(problem, "rtx-3090", at=[1]).findings}
