// A sum of matrices whose rows go by x.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    int row = get_global_id(0), column = get_global_id(1);
    out[row * n + column] = a[row * n + column] + b[row * n + column];
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    int row = get_global_id(1), column = get_global_id(0);
    out[row * n + column] = a[row * n + column] + b[row * n + column];
}
