// A local array that no two work-items share.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    __local float sum[256];
    int i = get_global_id(0), own = get_local_id(0);
    float x = a[i];
    sum[own] = 0;
    for (int term = 0; term < 100; term++) {
        sum[own] = sum[own] * x + 1;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[i] = sum[own];
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    int i = get_global_id(0);
    float x = a[i], sum = 0;
    for (int term = 0; term < 100; term++)
        sum = sum * x + 1;
    out[i] = sum;
}
