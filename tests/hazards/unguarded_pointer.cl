static size_t position(void)
{
    return get_group_id(0) * get_local_size(0) + get_local_id(0);
}

__kernel void unguarded_pointer(__global const uint *in, __global uint *out)
{
    in += position();
    out += position();
    *out += *in;
}
