// Extra rows are stopped. Extra columns wrap into the next row.
__kernel void guard_flat_index(__global const uint *in, __global uint *out, const int width, const int height)
{
    const int i = get_global_id(1) * width + get_global_id(0);
    if (i < width * height)
        out[i] += in[i];
}
