// The global size is in no address, but it is in the result.
__kernel void pitch_value(__global const uint *in, __global uint *out, const int n)
{
    const int i = get_global_id(0);
    if (i < n)
        out[i] = in[i] * get_global_size(0);
}
