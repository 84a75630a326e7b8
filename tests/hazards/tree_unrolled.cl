#define FOLD(s)                       \
    do {                              \
        barrier(CLK_LOCAL_MEM_FENCE); \
        if (lid < (s))                \
            t[lid] += t[lid + (s)];   \
    } while (0)

__kernel void tree_unrolled(__global const uint *in, __global uint *total, const int n)
{
    __local uint t[256];
    const int i = get_global_id(0), lid = get_local_id(0);
    t[lid] = i < n ? in[i] : 0;
    FOLD(32);
    FOLD(16);
    FOLD(8);
    FOLD(4);
    FOLD(2);
    FOLD(1);
    if (lid == 0)
        atomic_add(total, t[0]);
}
