__kernel void unwritten_table(__global const uint *in, __global uint *out)
{
    __local uint table[4][6];
    const int lid = get_local_id(0);
    if (lid < 24)
        table[lid / 6][lid % 6] = in[lid];
    barrier(CLK_LOCAL_MEM_FENCE);

    uint sum = in[get_global_id(0)];
    for (int row = 0; row < 4; row++)
        for (int col = 0; col < 6; col++)
            sum += table[row][col];
    out[get_global_id(0)] = sum;
}
