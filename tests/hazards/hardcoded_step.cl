// One group a row.
__kernel void hardcoded_step(__global const uint *in, __global uint *out, const int width)
{
    in += get_group_id(0) * width;
    out += get_group_id(0) * width;
    for (int col = get_local_id(0); col < width; col += 32)
        out[col] += in[col];
}
