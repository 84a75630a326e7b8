// The 64 is the data's block length, not the group's size.
__kernel void index_in_blocks(__global const uint *in, __global uint *out, const int n)
{
    const int block = get_global_id(0) >> 6, lane = get_global_id(0) % 64;
    if (block * 64 + lane < n)
        out[block * 64 + lane] += in[block * 64 + lane];
}
