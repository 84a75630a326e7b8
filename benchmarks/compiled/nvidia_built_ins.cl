// The built-ins that NVIDIA's hardware or libdevice has, in place of libclc's portable ones.
#define FUNCTION __attribute__((overloadable, always_inline))
#define HALVES1(T, f, n) FUNCTION T##n f(T##n a) { return (T##n)(f(a.lo), f(a.hi)); }
#define HALVES2(T, f, n) FUNCTION T##n f(T##n a, T##n b) { return (T##n)(f(a.lo, b.lo), f(a.hi, b.hi)); }
#define HALVES3(T, f, n) \
    FUNCTION T##n f(T##n a, T##n b, T##n c) { return (T##n)(f(a.lo, b.lo, c.lo), f(a.hi, b.hi, c.hi)); }
#define WIDTHS(M, T, f) M(T, f, 2) M(T, f, 4) M(T, f, 8) M(T, f, 16)
#define ONE(T, f, e) FUNCTION T f(T a) { return e; } WIDTHS(HALVES1, T, f) \
    FUNCTION T##3 f(T##3 a) { return (T##3)(f(a.xy), f(a.z)); }
#define TWO(T, f, e) FUNCTION T f(T a, T b) { return e; } WIDTHS(HALVES2, T, f) \
    FUNCTION T##3 f(T##3 a, T##3 b) { return (T##3)(f(a.xy, b.xy), f(a.z, b.z)); }
#define THREE(T, f, e) FUNCTION T f(T a, T b, T c) { return e; } WIDTHS(HALVES3, T, f) \
    FUNCTION T##3 f(T##3 a, T##3 b, T##3 c) { return (T##3)(f(a.xy, b.xy, c.xy), f(a.z, b.z, c.z)); }

#define LIBRARY1(F) float __nv_##F##f(float); double __nv_##F(double); \
    ONE(float, F, __nv_##F##f(a)) ONE(double, F, __nv_##F(a))
#define LIBRARY2(F) float __nv_##F##f(float, float); double __nv_##F(double, double); \
    TWO(float, F, __nv_##F##f(a, b)) TWO(double, F, __nv_##F(a, b))
LIBRARY1(fabs) LIBRARY1(floor) LIBRARY1(ceil) LIBRARY1(trunc) LIBRARY1(rint) LIBRARY1(round) LIBRARY1(logb)
LIBRARY1(sqrt) LIBRARY1(rsqrt) LIBRARY1(cbrt) LIBRARY1(exp) LIBRARY1(exp2) LIBRARY1(exp10) LIBRARY1(expm1)
LIBRARY1(log) LIBRARY1(log2) LIBRARY1(log10) LIBRARY1(log1p) LIBRARY1(sin) LIBRARY1(cos) LIBRARY1(tan)
LIBRARY1(sinpi) LIBRARY1(cospi) LIBRARY1(asin) LIBRARY1(acos) LIBRARY1(atan) LIBRARY1(sinh) LIBRARY1(cosh)
LIBRARY1(tanh) LIBRARY1(asinh) LIBRARY1(acosh) LIBRARY1(atanh) LIBRARY1(erf) LIBRARY1(erfc)
LIBRARY1(lgamma) LIBRARY1(tgamma)
LIBRARY2(fmin) LIBRARY2(fmax) LIBRARY2(copysign) LIBRARY2(fmod) LIBRARY2(remainder) LIBRARY2(hypot)
LIBRARY2(pow) LIBRARY2(atan2) LIBRARY2(nextafter)
#define WITH_EXPONENT(T, suffix) \
    T __nv_ldexp##suffix(T, int); \
    int __nv_ilogb##suffix(T); \
    FUNCTION T ldexp(T a, int n) { return __nv_ldexp##suffix(a, n); } \
    FUNCTION int ilogb(T a) { return __nv_ilogb##suffix(a); } \
    FUNCTION T pown(T a, int n) { return pow(a, (T)n); } \
    FUNCTION T rootn(T a, int n) { return pow(a, 1 / (T)n); } \
    TWO(T, powr, pow(a, b)) ONE(T, tanpi, sinpi(a) / cospi(a))
WITH_EXPONENT(float, f) WITH_EXPONENT(double, )
float __nv_fmaf(float, float, float);
double __nv_fma(double, double, double);
THREE(float, fma, __nv_fmaf(a, b, c))
THREE(double, fma, __nv_fma(a, b, c))

#define APPROXIMATE(f, e) ONE(float, native_##f, e) ONE(float, half_##f, e)
APPROXIMATE(recip, __nvvm_div_approx_f(1, a))
APPROXIMATE(sqrt, __nvvm_sqrt_approx_f(a))
APPROXIMATE(rsqrt, __nvvm_rsqrt_approx_f(a))
APPROXIMATE(exp2, __nvvm_ex2_approx_f(a))
APPROXIMATE(exp, __nvvm_ex2_approx_f(a * M_LOG2E_F))
APPROXIMATE(log2, __nvvm_lg2_approx_f(a))
APPROXIMATE(log, __nvvm_lg2_approx_f(a) * M_LN2_F)
APPROXIMATE(exp10, __nvvm_ex2_approx_f(a * (M_LN10_F / M_LN2_F)))
APPROXIMATE(log10, __nvvm_lg2_approx_f(a) * (M_LN2_F / M_LN10_F))
APPROXIMATE(tan, __nvvm_div_approx_f(__nvvm_sin_approx_f(a), __nvvm_cos_approx_f(a)))
APPROXIMATE(sin, __nvvm_sin_approx_f(a))
APPROXIMATE(cos, __nvvm_cos_approx_f(a))
TWO(float, native_divide, __nvvm_div_approx_f(a, b))
TWO(float, native_powr, native_exp2(b * native_log2(a)))

#define BOUNDED(T, f, n) FUNCTION T##n f(T##n a, T b) { return f(a, (T##n)b); }
#define CLAMPED(T, f, n) FUNCTION T##n f(T##n a, T b, T c) { return f(a, (T##n)b, (T##n)c); }
#define ORDERED(T, least, most) TWO(T, min, least) TWO(T, max, most) THREE(T, clamp, min(max(a, b), c)) \
    WIDTHS(BOUNDED, T, min) WIDTHS(BOUNDED, T, max) WIDTHS(CLAMPED, T, clamp)
#define INTEGER(T) ORDERED(T, a < b ? a : b, a > b ? a : b)
ORDERED(float, fmin(a, b), fmax(a, b)) ORDERED(double, fmin(a, b), fmax(a, b))
WIDTHS(BOUNDED, float, fmin) WIDTHS(BOUNDED, float, fmax)
INTEGER(int) INTEGER(uint) INTEGER(long) INTEGER(ulong)
FUNCTION uint abs(int a) { return a < 0 ? -a : a; }
TWO(int, mul24, a * b) THREE(int, mad24, a * b + c) TWO(uint, mul24, a * b) THREE(uint, mad24, a * b + c)

#define SATURATING(T, top) \
    FUNCTION T add_sat(T a, T b) { T c = (u##T)a + b; return ((c ^ a) & (c ^ b)) < 0 ? top ^ (a < 0 ? -1 : 0) : c; } \
    FUNCTION T sub_sat(T a, T b) { T c = (u##T)a - b; return ((c ^ a) & (a ^ b)) < 0 ? top ^ (a < 0 ? -1 : 0) : c; }
SATURATING(int, INT_MAX) SATURATING(long, LONG_MAX)

// In 32 bits, as CUDA has them.
#define SPECIAL(name, d) (d == 0 ? __nvvm_read_ptx_sreg_##name##_x() : \
    d == 1 ? __nvvm_read_ptx_sreg_##name##_y() : __nvvm_read_ptx_sreg_##name##_z())
FUNCTION size_t get_global_id(uint d) { return SPECIAL(ctaid, d) * SPECIAL(ntid, d) + SPECIAL(tid, d); }
FUNCTION size_t get_global_size(uint d) { return SPECIAL(nctaid, d) * SPECIAL(ntid, d); }

#define GEOMETRIC(T) \
    FUNCTION float length(T a) { return sqrt(dot(a, a)); } \
    FUNCTION float distance(T a, T b) { return length(a - b); } \
    FUNCTION T normalize(T a) { return a * rsqrt(dot(a, a)); }
GEOMETRIC(float2) GEOMETRIC(float3) GEOMETRIC(float4)

#define HANDLE(image) __builtin_astype(image, ulong)
#define READ(f, T, kind, letter, C, coordinates, place) \
    FUNCTION T##4 f(read_only image2d_t image, sampler_t sampler, C at) { \
        T x, y, z, w; \
        __asm__("tex.2d.v4." kind "." coordinates " {%0, %1, %2, %3}, [%4, {%5, %6}];" \
                : "=" letter(x), "=" letter(y), "=" letter(z), "=" letter(w) \
                : "l"(HANDLE(image)), place(at.x), place(at.y)); \
        return (T##4)(x, y, z, w); \
    }
#define IMAGE(read, write, T, kind, letter) \
    READ(read, T, kind, letter, int2, "s32", "r") READ(read, T, kind, letter, float2, "f32", "f") \
    FUNCTION void write(write_only image2d_t image, int2 at, T##4 texel) { \
        uint4 v = as_uint4(texel); \
        __asm__ volatile("sust.b.2d.v4.b32.trap [%0, {%1, %2}], {%3, %4, %5, %6};" \
                         :: "l"(HANDLE(image)), "r"(at.x), "r"(at.y), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w)); \
    }
IMAGE(read_imagef, write_imagef, float, "f32", "f")
IMAGE(read_imagei, write_imagei, int, "s32", "r")
IMAGE(read_imageui, write_imageui, uint, "u32", "r")
