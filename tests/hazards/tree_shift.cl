__kernel void tree_shift(__global const uint *in, __global uint *total, __local uint *t, const int n)
{
    const uint i = get_global_id(0), lid = get_local_id(0);
    t[lid] = i < n ? in[i] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint s = get_local_size(0) >> 1; s > 0; s >>= 1) {
        if (lid < s)
            t[lid] += t[lid + s];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lid == 0)
        atomic_add(total, t[0]);
}
