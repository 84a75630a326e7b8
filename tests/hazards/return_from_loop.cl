// One group a row. Work-items that run out of columns leave the loop, and with it the barriers.
__kernel void return_from_loop(__global const uint *in, __global uint *out, __local uint *t, const int width)
{
    const int lid = get_local_id(0), start = get_group_id(0) * width;
    for (int col = lid; col < width; col += get_local_size(0)) {
        t[lid] = in[start + col];
        barrier(CLK_LOCAL_MEM_FENCE);
        out[start + col] += t[lid];
    }
}
