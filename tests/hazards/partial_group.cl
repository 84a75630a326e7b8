__kernel void partial_group(__global const uint *in, __global uint *out)
{
    const size_t i = get_group_id(0) * get_enqueued_local_size(0) + get_local_id(0);
    out[i] += in[i];
}
