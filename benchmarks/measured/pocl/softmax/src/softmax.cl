// Softmax of each row, one work-group a row. The trees round up, so every group size is right.
static float fold(__local float *scratch, const float value, const bool maximum)
{
    const uint lid = get_local_id(0);
    scratch[lid] = value;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint live = get_local_size(0); live > 1; live = (live + 1) / 2) {
        const uint other = lid + (live + 1) / 2;
        if (other < live)
            scratch[lid] = maximum ? fmax(scratch[lid], scratch[other]) : scratch[lid] + scratch[other];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    const float result = scratch[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return result;
}

__kernel void softmax(__global const float *in, __global float *out, __local float *scratch, const int cols)
{
    const int lid = get_local_id(0);
    const int step = get_local_size(0);
    in += get_group_id(0) * cols;
    out += get_group_id(0) * cols;

    float peak = -INFINITY;
    for (int col = lid; col < cols; col += step)
        peak = fmax(peak, in[col]);
    peak = fold(scratch, peak, true);

    float total = 0.0f;
    for (int col = lid; col < cols; col += step)
        total += exp(in[col] - peak);
    const float scale = 1.0f / fold(scratch, total, false);

    for (int col = lid; col < cols; col += step)
        out[col] = exp(in[col] - peak) * scale;
}
