// One explicit step of the heat equation on a five-point stencil. The border keeps its values.
__kernel void stencil(__global const float *in, __global float *out, const int width, const int height,
                      const float alpha)
{
    const int x = get_global_id(0);
    const int y = get_global_id(1);
    if (x >= width || y >= height)
        return;

    const int i = y * width + x;
    float value = in[i];
    if (x > 0 && x < width - 1 && y > 0 && y < height - 1)
        value += alpha * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width] - 4.0f * value);
    out[i] = value;
}
