__kernel void index_from_group(__global const uint *in, __global uint *out, const int n)
{
    const int i = mad24((int)get_group_id(0), (int)get_local_size(0), (int)get_local_id(0));
    if (i < n)
        out[i] += in[i];
}
