__kernel void overrun_direct(__global const uint *in, __global uint *out)
{
    __local uint t[256];
    const int i = get_global_id(0), lid = get_local_id(0);
    t[lid] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = t[lid] + (lid + 1 < get_local_size(0) ? t[lid + 1] : in[i + 1]);
}
