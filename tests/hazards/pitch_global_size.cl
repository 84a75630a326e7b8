__kernel void pitch_global_size(__global const uint *in, __global uint *out, const int width, const int height)
{
    const int x = get_global_id(0), y = get_global_id(1);
    if (x < width && y < height)
        out[y * get_global_size(0) + x] += in[y * get_global_size(0) + x];
}
