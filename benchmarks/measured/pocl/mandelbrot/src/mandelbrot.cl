// Escape times of the Mandelbrot set. The trip count depends on computed values, so warps diverge at the rim.
// Without fused multiply-adds every device counts the same.
#pragma OPENCL FP_CONTRACT OFF

__kernel void mandelbrot(__global int *escape, const int width, const int height, const float step,
                         const int limit)
{
    const int x = get_global_id(0);
    const int y = get_global_id(1);
    if (x >= width || y >= height)
        return;

    const float2 c = (float2)(x * step - 2.0f, y * step - 1.0f);
    float2 z = c;
    int count = 0;
    while (count < limit && z.x * z.x + z.y * z.y <= 4.0f) {
        z = (float2)(z.x * z.x - z.y * z.y, 2.0f * z.x * z.y) + c;
        count++;
    }
    escape[y * width + x] = count;
}
