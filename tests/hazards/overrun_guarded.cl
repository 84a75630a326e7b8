__kernel void overrun_guarded(__global const uint *in, __global uint *out)
{
    __local uint t[64];
    const int i = get_global_id(0), lid = get_local_id(0);
    if (lid < 64)
        t[lid] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    const int cached = min(64, (int)get_local_size(0));
    out[i] = in[i] + (lid + 1 < cached ? t[lid + 1] : in[i + 1]);
}
