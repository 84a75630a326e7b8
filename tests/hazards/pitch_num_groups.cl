#define PITCH (get_num_groups(0) * get_local_size(0))

static __global uint *row_of(__global uint *image, const int y)
{
    return image + y * PITCH;
}

__kernel void pitch_num_groups(__global const uint *in, __global uint *out, const int width, const int height)
{
    const int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    row_of(out, y)[x] += in[y * width + x];
}
