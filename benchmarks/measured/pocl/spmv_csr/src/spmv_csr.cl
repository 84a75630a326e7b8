// y = A x for a matrix in compressed sparse rows, one row a work-item. Rows differ in length, so warps diverge.
__kernel void spmv_csr(__global const int *row_start, __global const ushort *columns,
                       __global const float *values, __global const float *x, __global float *y, const int rows)
{
    const int row = get_global_id(0);
    if (row < rows) {
        float sum = 0.0f;
        const int end = row_start[row + 1];
        for (int i = row_start[row]; i < end; i++)
            sum += values[i] * x[columns[i]];
        y[row] = sum;
    }
}
