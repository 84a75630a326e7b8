__kernel void tree_bounded(__global const uint *in, __global uint *total, const int n)
{
    __local uint t[1024];
    const int i = get_global_id(0), lid = get_local_id(0);
    t[lid] = i < n ? in[i] : 0;
    for (int s = 512; s > 0; s >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < s && lid + s < get_local_size(0))
            t[lid] += t[lid + s];
    }
    if (lid == 0)
        atomic_add(total, t[0]);
}
