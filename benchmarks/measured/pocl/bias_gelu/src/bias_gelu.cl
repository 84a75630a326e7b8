// A dense layer's bias and GELU activation. The data is stored as half and computed on as float.
__kernel void bias_gelu(__global const half *in, __global const float *bias, __global half *out,
                        const int rows, const int cols)
{
    const int col = get_global_id(0);
    const int row = get_global_id(1);
    if (col >= cols || row >= rows)
        return;

    const float v = vload_half(row * cols + col, in) + bias[col];
    const float gate = tanh(0.7978845608f * (v + 0.044715f * v * v * v));
    vstore_half(0.5f * v * (1.0f + gate), row * cols + col, out);
}
