// y = alpha A x + beta y for a column-major A, one row a work-item: neighbours read neighbouring elements.
__kernel void gemv(__global const float *a, __global const float *x, __global float *y,
                   const int rows, const int cols, const float alpha, const float beta)
{
    const int row = get_global_id(0);
    if (row >= rows)
        return;

    float sum = 0.0f;
    for (int col = 0; col < cols; col++)
        sum = mad(a[col * rows + row], x[col], sum);
    y[row] = alpha * sum + beta * y[row];
}
