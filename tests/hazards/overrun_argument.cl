// The host gives `t` 25 cells, whatever the group size.
__kernel void overrun_argument(__global const uint *in, __global uint *out, __local uint *t)
{
    const int i = get_global_id(0), lid = get_local_id(0);
    if (lid == 0)
        t[get_local_size(0)] = in[i + get_local_size(0)];
    t[lid] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = t[lid] + t[lid + 1];
}
