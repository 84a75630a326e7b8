__kernel void scaled_transpose(__global const float *src, __global float *dst, const int n)
{
    const int x = get_global_id(0);
    const int y = get_global_id(1);
    dst[x * n + y] = 0.5f * src[y * n + x];
}
