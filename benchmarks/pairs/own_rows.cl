// A matrix times a vector, with a row for each work-item.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    int row = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k];
    out[row] = sum;
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    int row = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[k * n + row] * b[k];
    out[row] = sum;
}
