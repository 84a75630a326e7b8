#define TILE 8

__kernel void tile_matmul(__global const uint *a, __global const uint *b, __global uint *out, const int width)
{
    __local uint a_tile[TILE][TILE], b_tile[TILE][TILE];
    const int tx = get_local_id(0), ty = get_local_id(1);
    const int col = get_global_id(0), row = get_global_id(1);

    uint sum = 0;
    for (int base = 0; base < width; base += TILE) {
        a_tile[ty][tx] = a[row * width + base + tx];
        b_tile[ty][tx] = b[(base + ty) * width + col];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            sum += a_tile[ty][k] * b_tile[k][tx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[row * width + col] = sum;
}
