__kernel void tree_rounds_up(__global const uint *in, __global uint *total, __local uint *t, const int n)
{
    const uint i = get_global_id(0), lid = get_local_id(0);
    t[lid] = i < n ? in[i] : 0;
    uint live = get_local_size(0);
    while (live > 1) {
        const uint kept = (live + 1) >> 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid + kept < live)
            t[lid] += t[lid + kept];
        live = kept;
    }
    if (lid == 0)
        atomic_add(total, t[0]);
}
