// A sum for each group, which one work-item adds up.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    if (get_local_id(0) == 0) {
        float sum = 0;
        for (int j = 0; j < 4096; j++)
            sum += a[get_group_id(0) * 4096 + j];
        out[get_group_id(0)] = sum;
    }
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    __local float part[256];
    int own = get_local_id(0);
    float sum = 0;
    for (int j = own; j < 4096; j += 256)
        sum += a[get_group_id(0) * 4096 + j];
    part[own] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int apart = 128; apart > 0; apart /= 2) {
        if (own < apart)
            part[own] += part[own + apart];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (own == 0)
        out[get_group_id(0)] = part[0];
}
