// y = alpha A x + beta y for a symmetric, column-major A, of which only the lower triangle is used.
// A group of BLOCK x SLICES work-items walks along its block row to the diagonal, then down its block
// column, whose blocks stand for the upper triangle. A work-item holds WORK columns of a block in
// registers, and reads the next block while it multiplies this one. BLOCK must divide n.
#define WORK (BLOCK / SLICES)

static void read_block(__global const float *a, const int n, float *block)
{
    for (int w = 0; w < WORK; w++)
        block[w] = a[w * n];
}

__kernel void symv(__global const float *restrict a, __global const float *restrict x,
                   __global float *restrict y, const int n, const float alpha, const float beta)
{
    __local float by_row[SLICES][BLOCK];
    __local float by_column[BLOCK][BLOCK + 1];

    const int tx = get_local_id(0);
    const int slice = get_local_id(1);
    const int diagonal = get_group_id(0) * BLOCK;
    const int first = slice * WORK;

    float current[WORK], next[WORK], column_sum[WORK];
    float row_sum = 0.0f;

    a += first * n + diagonal + tx;
    read_block(a, n, current);
    for (int col = 0; col < diagonal; col += BLOCK) {
        a += BLOCK * n;
        read_block(a, n, next);
        for (int w = 0; w < WORK; w++) {
            row_sum += current[w] * x[col + first + w];
            current[w] = next[w];
        }
    }

    float x_row = x[diagonal + tx];
    for (int w = 0; w < WORK; w++) {
        const float x_column = x[diagonal + first + w];
        row_sum += tx >= first + w ? current[w] * x_column : 0.0f;
        current[w] = tx > first + w ? current[w] : 0.0f;
        column_sum[w] = 0.0f;
    }

    for (int row = diagonal + BLOCK; row < n; row += BLOCK) {
        a += BLOCK;
        read_block(a, n, next);
        for (int w = 0; w < WORK; w++) {
            column_sum[w] += current[w] * x_row;
            current[w] = next[w];
        }
        x_row = x[row + tx];
    }

    by_row[slice][tx] = row_sum;
    for (int w = 0; w < WORK; w++)
        by_column[first + w][tx] = column_sum[w] + current[w] * x_row;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (slice == 0) {
        for (int s = 1; s < SLICES; s++)
            row_sum += by_row[s][tx];
        for (int r = 0; r < BLOCK; r++)
            row_sum += by_column[tx][r];
        y[diagonal + tx] = alpha * row_sum + beta * y[diagonal + tx];
    }
}
