// y = A x for a matrix in compressed sparse rows. LANES work-items share a row, so that its reads coalesce.
__kernel void spmv_csr_vector(__global const int *row_start, __global const ushort *columns,
                              __global const float *values, __global const float *x, __global float *y,
                              const int rows)
{
    __local float partial[GROUP];

    const int lid = get_local_id(0);
    const int lane = lid & (LANES - 1);
    const int row = get_global_id(0) / LANES;

    float sum = 0.0f;
    if (row < rows) {
        const int end = row_start[row + 1];
        for (int i = row_start[row] + lane; i < end; i += LANES)
            sum += values[i] * x[columns[i]];
    }
    partial[lid] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int offset = LANES / 2; offset > 0; offset /= 2) {
        if (lane < offset)
            partial[lid] += partial[lid + offset];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    if (lane == 0 && row < rows)
        y[row] = partial[lid];
}
