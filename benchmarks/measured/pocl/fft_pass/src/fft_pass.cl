// One radix-2 pass of a Stockham FFT: merges pairs of transforms of length `span` into ones twice as long.
static float2 complex_mul(const float2 a, const float2 b)
{
    return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

__kernel void fft_pass(__global const float2 *in, __global float2 *out, const int span)
{
    const int i = get_global_id(0);
    const int pairs = get_global_size(0);
    const int phase = i & (span - 1);

    const float angle = -M_PI_F * phase / span;
    const float2 even = in[i];
    const float2 odd = complex_mul(in[i + pairs], (float2)(cos(angle), sin(angle)));

    const int j = 2 * i - phase;
    out[j] = even + odd;
    out[j + span] = even - odd;
}
