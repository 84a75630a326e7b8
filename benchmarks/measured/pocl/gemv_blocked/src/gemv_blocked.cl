// y = alpha A x + beta y for a column-major A. A group of BLOCK x SLICES work-items owns BLOCK rows.
// A work-item holds WORK columns in registers, and reads the next WORK while it multiplies these.
// BLOCK must divide the rows, and SLICES * WORK the columns.
#define SPAN (SLICES * WORK)

__kernel void gemv_blocked(__global const float *restrict a, __global const float *restrict x,
                           __global float *restrict y, const int rows, const int cols,
                           const float alpha, const float beta)
{
    __local float partial[SLICES][BLOCK];

    const int tx = get_local_id(0);
    const int slice = get_local_id(1);
    const int row = get_group_id(0) * BLOCK + tx;
    a += slice * WORK * rows + row;
    x += slice * WORK;

    float current[WORK], next[WORK];
    for (int w = 0; w < WORK; w++)
        current[w] = a[w * rows];

    float sum = 0.0f;
    for (int col = SPAN; col < cols; col += SPAN) {
        a += SPAN * rows;
        for (int w = 0; w < WORK; w++)
            next[w] = a[w * rows];
        for (int w = 0; w < WORK; w++) {
            sum += current[w] * x[w];
            current[w] = next[w];
        }
        x += SPAN;
    }
    for (int w = 0; w < WORK; w++)
        sum += current[w] * x[w];

    partial[slice][tx] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (slice == 0) {
        for (int s = 1; s < SLICES; s++)
            sum += partial[s][tx];
        y[row] = alpha * sum + beta * y[row];
    }
}
