// The gradient magnitude of each channel of an image. The sampler repeats the edge pixels.
__constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

#define PIXEL(dx, dy) read_imagef(src, nearest, at + (int2)(dx, dy))

__kernel void sobel(__read_only image2d_t src, __write_only image2d_t dst)
{
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (at.x >= get_image_width(dst) || at.y >= get_image_height(dst))
        return;

    const float4 falling = PIXEL(1, 1) - PIXEL(-1, -1);
    const float4 rising = PIXEL(1, -1) - PIXEL(-1, 1);
    const float4 gx = falling + rising + 2.0f * (PIXEL(1, 0) - PIXEL(-1, 0));
    const float4 gy = falling - rising + 2.0f * (PIXEL(0, 1) - PIXEL(0, -1));
    write_imagef(dst, at, sqrt(gx * gx + gy * gy));
}
