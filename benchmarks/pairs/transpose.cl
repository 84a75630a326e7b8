// A transpose.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    int x = get_global_id(0), y = get_global_id(1);
    out[x * n + y] = a[y * n + x];
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    __local float tile[32][33];
    int lx = get_local_id(0), ly = get_local_id(1), left = 32 * get_group_id(0), top = 32 * get_group_id(1);
    for (int r = 0; r < 32; r += 8)
        tile[ly + r][lx] = a[(top + ly + r) * n + left + lx];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int r = 0; r < 32; r += 8)
        out[(left + ly + r) * n + top + lx] = tile[lx][ly + r];
}
