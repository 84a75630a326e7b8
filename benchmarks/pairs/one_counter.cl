// A total made by atomics.
__kernel void before(__global const int *a, __global const int *b, __global int *out, int n)
{
    int i = get_global_id(0);
    atomic_add(out, a[i]);
}

__kernel void after(__global const int *a, __global const int *b, __global int *out, int n)
{
    __local int part[256];
    int own = get_local_id(0), sum = 0;
    for (int j = 0; j < 16; j++)
        sum += a[get_global_id(0) + j * get_global_size(0)];
    part[own] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int apart = 128; apart > 0; apart /= 2) {
        if (own < apart)
            part[own] += part[own + apart];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (own == 0)
        atomic_add(out, part[0]);
}
