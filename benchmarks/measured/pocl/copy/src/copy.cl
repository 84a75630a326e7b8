// Copies a row-major matrix. There is no guard, so the work-group has to divide the launch.
__kernel void copy(__global const float *src, __global float *dst, const int width)
{
    const int x = get_global_id(0);
    const int y = get_global_id(1);
    dst[y * width + x] = src[y * width + x];
}
