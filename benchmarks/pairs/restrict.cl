// Each work-item scales a column, and its loads wait behind its stores.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    int x = get_global_id(0);
    for (int row = 0; row < n; row++)
        out[row * n + x] = a[row * n + x] * b[x];
}

__kernel void after(__global const float *restrict a, __global const float *restrict b, __global float *restrict out, int n)
{
    int x = get_global_id(0);
    for (int row = 0; row < n; row++)
        out[row * n + x] = a[row * n + x] * b[x];
}
