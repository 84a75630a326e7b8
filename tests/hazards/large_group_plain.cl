__kernel void large_group_plain(__global const uint *in, __global uint *out, const int width)
{
    const int i = get_global_id(1) * width + get_global_id(0);
    out[i] += in[i];
}
