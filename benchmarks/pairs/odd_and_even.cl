// Neighbours take different branches.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    int i = get_global_id(0);
    float x = a[i], sum = 0;
    if (i % 2 == 0) {
        for (int term = 0; term < 500; term++)
            sum = sum * x + 1;
    } else {
        for (int term = 0; term < 500; term++)
            sum = (sum - 1) * x;
    }
    out[i] = sum;
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    int id = get_global_id(0), i = (id / 64 * 32 + id % 32) * 2 + id / 32 % 2;
    float x = a[i], sum = 0;
    if (i % 2 == 0) {
        for (int term = 0; term < 500; term++)
            sum = sum * x + 1;
    } else {
        for (int term = 0; term < 500; term++)
            sum = (sum - 1) * x;
    }
    out[i] = sum;
}
