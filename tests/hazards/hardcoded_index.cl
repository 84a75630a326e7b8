__kernel void hardcoded_index(__global const uint *in, __global uint *out)
{
    const int i = get_group_id(0) * 64 + get_local_id(0);
    out[i] += in[i];
}
