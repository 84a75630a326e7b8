// Sums each row of a matrix. One work-group strides over a row, then folds its sums in local memory.
// The tree halves from the group size, so it is right only for powers of two.
__kernel void reduction(__global const float *in, __global float *sums, __local float *scratch, const int cols)
{
    const int row = get_group_id(0);
    const int lid = get_local_id(0);

    float sum = 0.0f;
    for (int col = lid; col < cols; col += get_local_size(0))
        sum += in[row * cols + col];
    scratch[lid] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int half_size = get_local_size(0) / 2; half_size > 0; half_size >>= 1) {
        if (lid < half_size)
            scratch[lid] += scratch[lid + half_size];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    if (lid == 0)
        sums[row] = scratch[0];
}
