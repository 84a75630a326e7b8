#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#define LEFT(id, s) (2 * (s) * (id))

__kernel void tree_doubling(__global const uint *in, __global uint *total, const int n)
{
    __local uint t[1024];
    const int i = get_global_id(0), lid = get_local_id(0);
    t[lid] = i < n ? in[i] : 0;
    SYNC();
    for (int s = 1; s < get_local_size(0); s *= 2) {
        if (LEFT(lid, s) < get_local_size(0))
            t[LEFT(lid, s)] += t[LEFT(lid, s) + s];
        SYNC();
    }
    if (lid == 0)
        atomic_add(total, t[0]);
}
