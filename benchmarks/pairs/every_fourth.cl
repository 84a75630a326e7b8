// Only every fourth work-item has work.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    int i = get_global_id(0);
    if (i % 4 == 0) {
        float x = a[i], sum = 0;
        for (int term = 0; term < 500; term++)
            sum = sum * x + 1;
        out[i] = sum;
    }
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    int i = 4 * get_global_id(0);
    float x = a[i], sum = 0;
    for (int term = 0; term < 500; term++)
        sum = sum * x + 1;
    out[i] = sum;
}
