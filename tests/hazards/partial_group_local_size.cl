// In a partial group get_local_size is smaller, so that group starts at the wrong element.
__kernel void partial_group_local_size(__global const uint *in, __global uint *out)
{
    const size_t i = get_group_id(0) * get_local_size(0) + get_local_id(0);
    out[i] += in[i];
}
