#define SIDE 16
#define LX get_local_id(0)
#define LY get_local_id(1)

__kernel void overrun_2d(__global const uint *in, __global uint *out, const int width)
{
    __local uint t[SIDE / 2][SIDE];
    const int i = get_global_id(1) * width + get_global_id(0);
    t[LY][LX] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = t[LY][LX] + (LX == get_local_size(0) - 1 ? in[i + 1] : t[LY][LX + 1]);
}
