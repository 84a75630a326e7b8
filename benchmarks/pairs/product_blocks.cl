// A matrix product, with 16 results for each work-item.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[y * n + k] * b[k * n + x];
    out[y * n + x] = sum;
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    int x = get_global_id(0), y = 4 * get_global_id(1), apart = get_global_size(0);
    float sum[4][4] = {{0}};
    for (int k = 0; k < n; k++)
        for (int r = 0; r < 4; r++)
            for (int c = 0; c < 4; c++)
                sum[r][c] += a[(y + r) * n + k] * b[k * n + x + c * apart];
    for (int r = 0; r < 4; r++)
        for (int c = 0; c < 4; c++)
            out[(y + r) * n + x + c * apart] = sum[r][c];
}
