// A division by a square root.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    int i = get_global_id(0);
    float x = a[i], sum = 0;
    for (int k = 1; k <= 64; k++)
        sum += x / sqrt(x + k);
    out[i] = sum;
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    int i = get_global_id(0);
    float x = a[i], sum = 0;
    for (int k = 1; k <= 64; k++)
        sum += x * rsqrt(x + k);
    out[i] = sum;
}
