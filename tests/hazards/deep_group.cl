__kernel void deep_group(__global const uint *in, __global uint *out)
{
    const int i = (get_global_id(2) * 2 + get_global_id(1)) * 2 + get_global_id(0);
    out[i] += in[i];
}
