#define LOG_SIDE 3
#define SIDE (1 << LOG_SIDE)
#define KERNEL(x, y) __attribute__((reqd_work_group_size(x, y, 1))) __kernel

KERNEL(SIDE, SIDE / 2) void required_macro(__global const uint *in, __global uint *out, const int width)
{
    const int i = get_global_id(1) * width + get_global_id(0);
    out[i] += in[i];
}
