// A histogram of bytes.
__kernel void before(__global const uchar *a, __global const uchar *b, __global uint *out, int n)
{
    atomic_inc(&out[a[get_global_id(0)]]);
}

__kernel void after(__global const uchar *a, __global const uchar *b, __global uint *out, int n)
{
    __local uint counts[256];
    int own = get_local_id(0);
    counts[own] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < 16; j++)
        atomic_inc(&counts[a[get_global_id(0) + j * get_global_size(0)]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&out[own], counts[own]);
}
