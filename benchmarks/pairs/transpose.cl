// A transpose.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    int x = get_global_id(0), y = get_global_id(1);
    out[x * n + y] = a[y * n + x];
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    __local float tile[16][17];
    int lx = get_local_id(0), ly = get_local_id(1), left = 16 * get_group_id(0), top = 16 * get_group_id(1);
    tile[ly][lx] = a[(top + ly) * n + left + lx];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + ly) * n + top + lx] = tile[lx][ly];
}
