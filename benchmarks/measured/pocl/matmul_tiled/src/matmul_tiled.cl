// C (m x n) = A (m x k) B (k x n) through TILE x TILE blocks in local memory.
// A work-item computes WORK rows of one column. Blocks past the edge are filled with zeros.
#define STEP (TILE / WORK)

__kernel void matmul_tiled(__global const float *a, __global const float *b, __global float *c,
                           const int m, const int n, const int k)
{
    __local float a_tile[TILE][TILE];
    __local float b_tile[TILE][TILE];

    const int tx = get_local_id(0);
    const int ty = get_local_id(1);
    const int col = get_group_id(0) * TILE + tx;
    const int top = get_group_id(1) * TILE;

    float sum[WORK];
    for (int w = 0; w < WORK; w++)
        sum[w] = 0.0f;

    for (int base = 0; base < k; base += TILE) {
        for (int w = 0; w < WORK; w++) {
            const int r = ty + w * STEP;
            a_tile[r][tx] = (top + r < m && base + tx < k) ? a[(top + r) * k + base + tx] : 0.0f;
            b_tile[r][tx] = (base + r < k && col < n) ? b[(base + r) * n + col] : 0.0f;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        for (int i = 0; i < TILE; i++) {
            const float b_value = b_tile[i][tx];
            for (int w = 0; w < WORK; w++)
                sum[w] += a_tile[ty + w * STEP][i] * b_value;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    for (int w = 0; w < WORK; w++) {
        const int row = top + ty + w * STEP;
        if (row < m && col < n)
            c[row * n + col] = sum[w];
    }
}
