// Packed 8-bit RGB to luma, in fixed point.
__kernel void grayscale(__global const uchar *rgb, __global uchar *gray, const int pixels)
{
    const int i = get_global_id(0);
    if (i >= pixels)
        return;

    const uint3 color = convert_uint3(vload3(i, rgb));
    gray[i] = (77 * color.x + 150 * color.y + 29 * color.z + 128) >> 8;
}
