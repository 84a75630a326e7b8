__local uint *own_pair(__local uint *base)
{
    return base + ((get_local_id(1) * get_local_size(0) + get_local_id(0)) << 1);
}

__kernel void overrun_pointer(__global const uint *in, __global uint *out, const int width)
{
    __local uint t[192];
    const int i = get_global_id(1) * width + get_global_id(0);
    __local uint *p = own_pair(t);
    *p++ = in[i];
    *p = in[i + 1];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = p[-1] + *p;
}
