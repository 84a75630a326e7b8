// A sum for each group, whose tree picks work-items by a remainder.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    __local float part[256];
    int own = get_local_id(0);
    part[own] = a[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int apart = 1; apart < 256; apart *= 2) {
        if (own % (2 * apart) == 0)
            part[own] += part[own + apart];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (own == 0)
        out[get_group_id(0)] = part[0];
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    __local float part[256];
    int own = get_local_id(0);
    part[own] = a[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int apart = 128; apart > 0; apart /= 2) {
        if (own < apart)
            part[own] += part[own + apart];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (own == 0)
        out[get_group_id(0)] = part[0];
}
