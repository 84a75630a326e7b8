// Transposes through a local tile, so that both the reads and the writes run along rows.
// A group of TILE x ROWS work-items moves one TILE x TILE block. PAD = 1 spreads a column over the banks.
__kernel void transpose(__global const float *src, __global float *dst, const int width, const int height)
{
    __local float tile[TILE][TILE + PAD];

    const int tx = get_local_id(0);
    const int ty = get_local_id(1);
    const int left = get_group_id(0) * TILE;
    const int top = get_group_id(1) * TILE;

    for (int r = 0; r < TILE; r += ROWS)
        if (left + tx < width && top + ty + r < height)
            tile[ty + r][tx] = src[(top + ty + r) * width + left + tx];

    barrier(CLK_LOCAL_MEM_FENCE);

    for (int r = 0; r < TILE; r += ROWS)
        if (top + tx < height && left + ty + r < width)
            dst[(left + ty + r) * height + top + tx] = tile[tx][ty + r];
}
