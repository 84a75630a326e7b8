// A square filter with clamped edges. The group loads its tile and halo together, whatever its shape.
#define TAPS (2 * RADIUS + 1)

__kernel void convolution(__global const float *in, __constant float *weights, __global float *out,
                          __local float *tile, const int width, const int height)
{
    const int lx = get_local_id(0);
    const int ly = get_local_id(1);
    const int x = get_global_id(0);
    const int y = get_global_id(1);
    const int tile_width = get_local_size(0) + 2 * RADIUS;
    const int tile_height = get_local_size(1) + 2 * RADIUS;

    for (int ty = ly; ty < tile_height; ty += get_local_size(1)) {
        const int row = clamp(y - ly + ty - RADIUS, 0, height - 1);
        for (int tx = lx; tx < tile_width; tx += get_local_size(0))
            tile[ty * tile_width + tx] = in[row * width + clamp(x - lx + tx - RADIUS, 0, width - 1)];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (x < width && y < height) {
        float sum = 0.0f;
        for (int dy = 0; dy < TAPS; dy++)
            for (int dx = 0; dx < TAPS; dx++)
                sum += weights[dy * TAPS + dx] * tile[(ly + dy) * tile_width + lx + dx];
        out[y * width + x] = sum;
    }
}
