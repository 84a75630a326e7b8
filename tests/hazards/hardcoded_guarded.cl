#define ORIGIN(dimension, log_size) (get_group_id(dimension) << (log_size))

__kernel void hardcoded_guarded(__global const uint *in, __global uint *out, const int width, const int height)
{
    const int x = ORIGIN(0, 3) + get_local_id(0);
    const int y = ORIGIN(1, 2) + get_local_id(1);
    if (x < width && y < height)
        out[y * width + x] += in[y * width + x];
}
