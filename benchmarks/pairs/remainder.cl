// A remainder by an argument. N is n as a macro.
__kernel void before(__global const int *a, __global const int *b, __global int *out, int n)
{
    uint i = get_global_id(0), sum = 0;
    for (uint k = 1; k <= 64; k++)
        sum += (a[i] * k + sum) % n;
    out[i] = sum;
}

__kernel void after(__global const int *a, __global const int *b, __global int *out, int n)
{
    uint i = get_global_id(0), sum = 0;
    for (uint k = 1; k <= 64; k++)
        sum += (a[i] * k + sum) % N;
    out[i] = sum;
}
