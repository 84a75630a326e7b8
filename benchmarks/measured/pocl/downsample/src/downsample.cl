// Halves an image into a buffer. Sampling at the corner that four pixels share makes the filter average them.
__constant sampler_t linear = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;

__kernel void downsample(__read_only image2d_t src, __global float4 *dst, const int width, const int height)
{
    const int x = get_global_id(0);
    const int y = get_global_id(1);
    if (x < width && y < height)
        dst[y * width + x] = read_imagef(src, linear, (float2)(2 * x + 1, 2 * y + 1));
}
