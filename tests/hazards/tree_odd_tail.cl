// Halves and rounds down, but the first work-item picks up the cell that an odd count leaves over.
__kernel void tree_odd_tail(__global const uint *in, __global uint *total, __local uint *t, const int n)
{
    const int i = get_global_id(0), lid = get_local_id(0);
    t[lid] = i < n ? in[i] : 0;
    for (int live = get_local_size(0); live > 1; live /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < live / 2)
            t[lid] += t[lid + live / 2];
        if (lid == 0 && live % 2 == 1)
            t[0] += t[live - 1];
    }
    if (lid == 0)
        atomic_add(total, t[0]);
}
