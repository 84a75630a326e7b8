"""The IR computes what PoCL computes."""

import random
import warnings

import numpy as np
import pyopencl as cl
import pytest
from test_lowering_oracle import check_form, interpret, variants_of

from wgprune.lowering.program import Lowerer

ITEMS, GROUP, OUTPUTS = 12, 4, 96

SHARED = """
#define I(e) (*o++ = (long)(e))
#define F(e) (*p++ = (float)(e))
#define I4(e) { long4 t_ = convert_long4(e); vstore4(t_, 0, o); o += 4; }
#define F4(e) { vstore4(e, 0, p); p += 4; }
typedef struct { char c; int i; short s[3]; float2 v; } Mixed;
typedef struct __attribute__((packed)) { char c; int i; } Packed;
typedef struct { char c, d __attribute__((aligned(8))), e; int i __attribute__((packed)); char f[2]; } Spaced;
typedef struct { char c; __attribute__((aligned(4))) char d, e; struct { char f, g; } h, k; } Shared;
typedef struct Outer { Mixed m; struct { int u, w; }; global const int *from; } Outer;
typedef union { float f; uint u; uchar b[4]; ushort2 h; } Bits;
enum Colour { RED, GREEN = 5, BLUE };
constant int PRIMES[] = {2, 3, 5, 7, 11, 13};
constant float2 CORNERS[2][2] = {{(float2)(1, 2), (float2)(3, 4)}, {(float2)(5.0f)}};
constant int SCALE = 3 * BLUE;

void split(int v, int *high, int *low) { *high = v >> 4; if (v < 0) return; *low = v & 15; }
void order(int *a, int *b) { if (*a > *b) { int t = *a; *a = *b; *b = t; } }
int find(global const int *in, int bit) { for (int k = 0; k < 9; k++) if (in[k] & bit) return k; return -1; }
Mixed make(int v) { Mixed m = {v, v * 2, {1, 2, v}, (float2)(v, 0.5f)}; return m; }
int total(const int t[], int n) { int s = 0; while (n--) s += t[n]; return s; }
int next(int *state) { return *state = (*state * 5 + 3) & 1023; }
int __attribute__((overloadable)) kind(int v) { return 1; }
int __attribute__((overloadable)) kind(float v) { return 2; }
"""

KERNELS = {
    "conversions": """
        uint u = a; char c = a; uchar uc = b; short s = a * 300; ushort us = s; ulong ul = a; bool t = a & 6;
        I(u); I(c); I(uc); I(s); I(us); I(ul >> 3); I(t); I(t + t); I(a < u); I(a < 1u); I(a < 1L); I(c < uc);
        I(a / 7); I(a % 7); I(u / 7); I(a >> 2); I(u >> 2); I(u << (b & 63)); I(uc << 4); I(~uc); I(-us);
        I(-u);
        I(i - 5 < 0); I(get_global_id(0) - 5 < 7); I(a / (size_t)3); I(x * 10); I((uchar)(int)fabs(x * 9));
        I(0xFFFFFFFF + a); I(4294967295 + a); I(010 + 'a' + '\\n' + '\\xff'); I(1ul << 40); I(1 << 33); I(!a);
        I(sizeof(Mixed)); I(sizeof(Packed)); I(sizeof(float3)); I(sizeof PRIMES); I(sizeof(c + c));
        I(sizeof(Outer)); I(sizeof(Spaced)); I(sizeof(Shared));
        I(sizeof(a++)); I(a); I(vec_step(float3)); I(SCALE); I(kind(a) + 10 * kind(x)); I(b > 0 ? -1 : 1u);
        c += 200; I(c); uc /= -3; I(uc); s *= 0.5f; I(s); us >>= 3; I(us); I(uc++); I(--uc); I((a, b));
        F(a / 3); F(a / 3.0f); F(u); F(0x1.8p1f * x); F(1 ? 1 : 2.5f); F((1 ? 1 : 2.5f) / 2); F(-x); F(t);
    """,
    "vectors": """
        int4 v = vload4(0, in + i), w = (int4)(a, v.zy, 3); float4 q = (float4)(x, y, 1, -2);
        I4(v + w * 2); I4(v.wzyx - 1); I4(v < w); I4(!v); I4(v > 0 && w > 0); I4(v > w ? v : w); I4(~v >> 1);
        I4(q >= 0.0f); I(any(v < 0)); I(all((v < 500) & (w < 500))); I4(select(v, w, v));
        I4(convert_char4(v) + (char)100);
        v.xz = w.yy; v.hi.y++; v.odd += 5; I4(v); int8 e = (int8)(v, w); I4(e.even); I4(e.s7520);
        I(e.hi.lo.s1);
        I((int4)(1, 2, a, 4).z); I4(shuffle(v, (uint4)(3, 3, 0, 5))); I4(shuffle2(v, w, as_uint4(w)));
        int3 t = v.xyz; t.z = 9; vstore3(convert_long3(t), 1, o); o += 6; I(((int *)&w)[b & 3]); I(v[2]);
        ((global long4 *)(out + (i + 1) * OUTPUTS))[-1].wx = (long2)(a, b);
        F4(q * x); F4(-q); F4((float4)2); F(dot(q, q)); F(length(q.xy)); F(distance(q, q.yxzw));
        F4(normalize(q));
        F4(cross(q, q.zxyw)); F4(((global const float4 *)f)[i].zwxy); F(CORNERS[a & 1][b & 1].y);
        F4(q > 0 ? q : 7.0f);
    """,
    "integer_functions": """
        uint u = a * 9999991u;
        I(min(a, b)); I(max(u, 7u)); I(clamp(a, -9, 50)); I(abs(a)); I(abs_diff(a, b)); I(mad24(a, b, 3));
        I(mul24(a, b));
        I(hadd(a, b)); I(rhadd(u, ~u >> 1)); I(rotate(u, (uint)b)); I(rotate((char)a, (char)3)); I(clz(a));
        I(popcount(u));
        I(mul_hi(u, u)); I(mul_hi((int)u, b)); I(mad_hi(u, 77u, u)); I(add_sat((char)a, (char)b));
        I(sub_sat(u, 1u << 31));
        I(mad_sat((short)a, (short)b, (short)9)); I(upsample((char)a, (uchar)b)); I(bitselect(a, b, 0xF0));
        I(select(a, b, a & 1));
        I(convert_uchar_sat(a)); I(convert_char_sat(u)); I(convert_uint_sat(a)); I(convert_int_sat(x * 1e9f));
        I(convert_uchar_sat_rte(x * 90)); I(convert_int_rtp(x)); I(convert_int_rtn(x));
        I(convert_int_rte(a * 0.5f));
        I(as_int(x)); I4(as_uchar4(u)); I(as_uint((uchar4)(a, b, 3, 4))); I(as_long((float2)(x, y)));
        I(as_uint(1.5f));
        I(as_uint(as_float(0x80000000))); I(mul_hi((ulong)u << 31, (ulong)u << 9)); I(clz((uchar)b));
        I(popcount(12));
    """,
    "float_functions": """
        float z = fabs(x) + 0.5f, second; int exponent;
        F(floor(x)); F(ceil(x)); F(round(a * 0.5f)); F(rint(a * 0.5f)); F(trunc(x)); F(sqrt(z)); F(rsqrt(z));
        F(pow(z, y));
        F(exp(x)); F(log2(z)); F(sin(x)); F(atan2(x, y)); F(fmod(x, 0.75f)); F(fmin(x, y)); F(mad(x, y, z));
        F(mix(x, y, 0.25f));
        F(step(x, y)); F(smoothstep(-1.0f, 2.0f, x)); F(clamp(x, 0.0f, 1.0f)); F(sign(x)); F(copysign(z, y));
        F(fdim(x, y));
        F(maxmag(x, y)); F(minmag(x, y)); F(degrees(x)); F(ldexp(x, b & 3)); F(pown(x, 3)); F(hypot(x, y));
        F(atanpi(x));
        F(fract(x, &second)); F(second); F(modf(x, &second)); F(second); F(sincos(x, &second)); F(second);
        F(frexp(x, &exponent)); I(exponent); I(ilogb(z)); I(isless(x, y)); I(isnan(sqrt(x)));
        I(isinf(z / (a & 1))); I(signbit(x)); I(isfinite(x)); I4(isgreater((float4)(x, y, 0, 1), (float4)0));
        vstore_half(x, 0, (global half *)o); F(vload_half(0, (global half *)o)); o++;
    """,
    "records": """
        Mixed m = make(a), n = {.v = (float2)(x, y), .s[1] = b};
        Outer outer = {m, {4, b}, in + i}, *link = &outer;
        I(m.c); I(m.s[2]); F(m.v.x); I(n.i); I(n.s[1]); F(n.v.y); I(make(b).i); I(make(b).s[a & 1]);
        if (a > b) link->m = n; link->w++; I(outer.m.i); I(outer.w + outer.u); I(outer.from[1]);
        Bits bits; bits.f = x; I(bits.u); I(bits.b[2]); bits.b[1] = a; bits.h.y ^= 1; I(bits.u); F(bits.f);
        global Mixed *kept = (global Mixed *)o; o += 6; kept[0] = m; kept[1].i = 7; kept[1].s[b & 1] = 8;
        n = *kept; I(n.s[2]); F(kept->v.y);
        for (int k = 0; k < 2; k++) kept[k].c = 0;
        *(global long *)kept = 0; ((global long *)kept)[1] = 0;
        ((global Packed *)o)->i = a; o++;
        int grid[2][3] = {1, 2, 3, {a}}, sparse[6] = {[4] = b, 9}; I(grid[1][0] + grid[0][2] + grid[1][2]);
        I(sparse[a & 3] + sparse[4 + (b & 1)]); I(*(int *)&y); char word[] = "ab\\t";
        I(word[a & 3] + sizeof word); I(((Mixed){1, b}).i); I(PRIMES[(uint)a % 6] + PRIMES[2]);
    """,
    "helpers": """
        int high, low = -1, state = i, t[4] = {a, b, 3, 4}; const int weights[4] = {1, 4, 6, 4};
        split(a, &high, &low); I(high); I(low); order(&a, &b); I(a); I(b); I(find(in + i, 64));
        I(total(t, b & 3));
        for (int k = 0; k < 3; k++) { I(next(&state)); order(&high, &state); } I(high); I(weights[b & 3]);
        I(a > 0 && next(&state) > 500); I(state); I(a > 0 || in[i + 2] > 0); I(b > 0 ? state++ : in[i]);
        I(state);
        I((a & 1) ?: b); I(({ int twice = a * 2; twice + 1; })); I(!(a < 0 && in[3] < b) ? 1 : in[4]);
        int window[4] = {0};
        for (int k = 0; k < 5; k++) { window[0] = window[1]; window[1] = window[2]; window[2] = in[i + k]; }
        I(window[0]); I(window[3]);
    """,
    "pointers": """
        global const int *from = in + i, *end = from + 5, *maybe = a > 0 ? from + 2 : 0, *late;
        int sum = 0; for (; from < end; from++) { sum += *from; late = from; } I(sum); I(end - in); I(*late);
        I(from[-2]); I(maybe ? *maybe : 1); I(maybe == 0); I(!maybe); I(*(b & 1 ? from : in)); I(1[from]);
        I(*(2 + from - 1));
        I(*(global const short *)((global const char *)from + 2)); I(*(global const int *)((size_t)from + 4));
        global const int *rows[2] = {in, in + 9}; I(rows[a & 1][i]); int *inner = &sum, **indirect = &inner;
        **indirect = 4; I(sum);
    """,
    "switches": """
        for (int k = 0; k < 6; k++) {
            int r = 0;
            switch (in[i + k] & 15) {
                int scratch;
                case 0: r = 1;
                case 1: case GREEN: r += 2; break;
                default: scratch = k; r = scratch * 3;
                case 6 ... 9: if (a > 0) break; r++; { case 10: r += 7; } break;
                case 11: continue;
                case 12: switch (b & 1) { case 0: r = 40; break; default: r = 50; } r++; break;
                case 13: return;
            }
            I(r);
        }
        switch (BLUE) { case RED: I(1); case BLUE: I(2); case GREEN: I(3); break; default: I(4); }
        switch (a & 1) { case 1: I(5); } switch (a) { default: I(6); }
    """,
    "jumps": """
        int k = 0, sum = 0;
        if (a > 200) goto middle;
        sum = 100;
    middle:;
    again:
        sum += in[i + k];
        if (++k < 2) goto again;
    inner:
        sum ^= k;
        if (++k < 4) goto again;
        if (k < 6 && sum & 1) goto inner;
        I(sum); I(k);
        for (int r = 0; r < 3; r++) for (int c = 0; c < 3; c++) {
            if (in[i + r * 3 + c] > 300) goto found; sum++;
        }
        sum = -1;
    found:
        I(sum);
        do { if (b > 0) break; sum = 5; if (a > 0) continue; sum = 6; } while (0); I(sum);
        k = 0; do { if (k & 1) continue; sum += k; } while (++k < 3 || (k < 8 && in[i + k] > 0)); I(sum);
        I(k);
        while (1) { if (sum++ & 2) break; } I(sum); for (;;) { sum *= 2; break; } I(sum); while (0) sum = 0;
        if (a > 0) goto within; if (b > 0) { I(1); within: I(2); } else I(3);
        goto last; I(4); int skipped; last: skipped = 3; I(skipped);
    """,
    "groups": """
        local int tile[8], sums[4]; int lane = get_local_id(0);
        event_t copied = async_work_group_strided_copy(tile, in + get_group_id(0), 7, 2, 0);
        wait_group_events(1, &copied);
        sums[lane] = tile[lane + 3];
        for (int step = get_local_size(0) / 2; step; step /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (lane < step) sums[lane] += sums[lane + step];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        I(sums[0]); I(get_num_groups(0)); I(get_global_size(a & 1)); I(get_work_dim());
        I(get_global_offset(0));
    """,
}


class RandomKernel:
    """Nested control flow over integers of mixed types, free of undefined behaviour."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.labels = 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def variable(self):
        return self.pick("u", "c", "s", "w", "v.x", "v.y", "t[1]", "t[2]", "*r", "d[u & 3]")

    def expression(self, depth):
        if depth == 0:
            return self.pick(
                self.variable(), self.variable(), self.pick("a", "b", "0", "3", "-2", "in[u & 15]")
            )
        x, y, z = (self.expression(self.random.randrange(depth)) for _ in range(3))
        return self.pick(
            f"(({self.pick('uint', 'ulong')}){x} {self.pick(*'+-*', '<<')} {y})",
            f"({x} {self.pick(*'&|^<>', '<=', '==', '>>', '&&', '||', '&&', '||')} {y})",
            f"({x} {self.pick(*'/%')} (({y} & 7) + 1))",
            f"({x} ? {y} : {z})",
            f"({self.pick('(char)', '(ushort)', '(int)', '!', '~')}{x})",
        )

    def statement(self, depth, jumps):
        test = self.expression(2)
        if depth == 0:
            simple = f"{self.variable()} {self.pick('=', '^=', '|=')} {test};"
            return self.pick(simple, simple, simple, "order(r, &t[2]);", f"if ({test}) {self.pick(*jumps)};")
        self.labels += 1
        name, inside = f"n{self.labels}", (*jumps, "break", "continue")

        def body(jumps):
            return "{" + " ".join(self.statement(self.random.randrange(depth), jumps) for _ in range(3)) + "}"

        return self.pick(
            lambda: f"if ({test}) {body(jumps)} else {body(jumps)}",
            lambda: f"for (int {name} = 0; {name} < 3 && {test}; {name}++) {body(inside)}",
            lambda: (
                f"{{ int {name} = 0; do {body(inside)} while (++{name} < 2 || ({name} < 3 && {test})); }}"
            ),
            lambda: f"switch ({test} & 3) {{ case 0: {body((*jumps, 'break'))} case 2: {body(jumps)} }}",
            lambda: f"{{ {body((*jumps, f'goto {name}'))} {name}:; }}",
            lambda: f"{{ int {name} = 0; {name}: {body((*jumps, f'if ({name}++ < 2) goto {name}'))} }}",
        )()

    def __str__(self):
        start = """uint u = a; char c = b; short s = 0; ulong w = i; uint2 v = 1;
            int t[3] = {0}, d[4] = {a}, e = b, *r = &e;"""
        report = (
            "I(u); I(c); I(s); I(w); I(v.x); I(v.y); I(t[1]); I(t[2]); I(e); I(d[0] ^ d[1] ^ d[2] ^ d[3]);"
        )
        return start + "".join(self.statement(3, ("u++",)) + report for _ in range(3))


def source_of(bodies):
    kernels = [
        f"""kernel void {name}(global const int *in, global const float *f,
                               global long *out, global float *floats) {{
            int i = get_global_id(0), a = in[i], b = in[i + 1]; float x = f[i], y = f[i + 1];
            global long *o = out + i * OUTPUTS; global float *p = floats + i * OUTPUTS;
            {body}
        }}"""
        for name, body in bodies.items()
    ]
    return "\n".join([f"#define OUTPUTS {OUTPUTS}", SHARED, *kernels])


def compare(context, program, variant, name):
    generator = np.random.default_rng(1)
    ours = {
        "in": generator.integers(-500, 500, 64).astype(np.int32),
        "f": generator.uniform(-4, 4, 64).astype(np.float32),
        "out": np.zeros((ITEMS, OUTPUTS), np.int64),
        "floats": np.zeros((ITEMS, OUTPUTS), np.float32),
    }
    theirs = {key: array.copy() for key, array in ours.items()}
    queue = cl.CommandQueue(context)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in theirs.values()]
    cl.Kernel(program, name)(queue, (ITEMS,), (GROUP,), *buffers)
    for array, buffer in zip(theirs.values(), buffers, strict=True):
        cl.enqueue_copy(queue, array, buffer)

    kernel = Lowerer().lower(variant, name)
    check_form(kernel)
    interpret(kernel, ours, ITEMS, GROUP)
    assert not kernel.assumptions
    assert theirs["out"].any()
    assert np.argwhere(ours["out"] != theirs["out"]).tolist() == []
    assert np.argwhere(~np.isclose(ours["floats"], theirs["floats"], rtol=1e-4, atol=1e-5)).tolist() == []


def build(context, bodies):
    source = source_of(bodies)
    with warnings.catch_warnings(action="ignore"):
        return context, cl.Program(context, source).build(["-w"]), variants_of(source)[0]


CASES = KERNELS | {f"random_{seed}": str(RandomKernel(seed)) for seed in range(5)}


@pytest.fixture(scope="module")
def built(pocl):
    return build(pocl, CASES)


@pytest.mark.parametrize("name", CASES)
def test_results_equal_those_of_pocl(built, name):
    compare(*built, name)
