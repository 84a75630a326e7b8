// 2 x 2 max pooling of each channel. The launch is the output's shape and supplies its pitches.
__kernel void max_pool(__global const float2 *in, __global float *out)
{
    const size_t x = get_global_id(0);
    const size_t width = get_global_size(0);
    const size_t row = get_global_id(2) * get_global_size(1) + get_global_id(1);

    const float2 peak = fmax(in[2 * row * width + x], in[(2 * row + 1) * width + x]);
    out[row * width + x] = fmax(peak.x, peak.y);
}
