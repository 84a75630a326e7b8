// y = A x for a batch of matrices that share one pattern, in ELLPACK form: column-major, with short
// rows filled up with column -1.
__kernel void spmv_ell(__global const short *columns, __global const float *values, __global const float *x,
                       __global float *y, const int rows, const int pitch, const int slots, const int batch)
{
    const int row = get_global_id(0);
    const int matrix = get_global_id(1);
    if (row >= rows || matrix >= batch)
        return;

    values += matrix * slots * pitch;
    x += matrix * pitch;

    float sum = 0.0f;
    for (int slot = 0; slot < slots; slot++) {
        const int col = columns[slot * pitch + row];
        if (col < 0)
            break;
        sum += values[slot * pitch + row] * x[col];
    }
    y[matrix * rows + row] = sum;
}
