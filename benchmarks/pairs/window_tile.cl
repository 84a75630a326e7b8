// The largest value in a window of 9 by 9. The input has a border.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    int x = get_global_id(0), y = get_global_id(1);
    float most = 0;
    for (int r = 0; r < 9; r++)
        for (int c = 0; c < 9; c++)
            most = fmax(most, a[(y + r) * (n + 8) + x + c]);
    out[y * n + x] = most;
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    __local float tile[24 * 24];
    int lx = get_local_id(0), ly = get_local_id(1), left = 16 * get_group_id(0), top = 16 * get_group_id(1);
    for (uint cell = 16 * ly + lx; cell < 24 * 24; cell += 256)
        tile[cell] = a[(top + cell / 24) * (n + 8) + left + cell % 24];
    barrier(CLK_LOCAL_MEM_FENCE);
    float most = 0;
    for (int r = 0; r < 9; r++)
        for (int c = 0; c < 9; c++)
            most = fmax(most, tile[(ly + r) * 24 + lx + c]);
    out[(top + ly) * n + left + lx] = most;
}
