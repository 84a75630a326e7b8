// The test comes too late: the load is already done.
__kernel void unguarded_read(__global const uint *in, __global uint *out, const int n)
{
    const int i = get_global_id(0);
    const uint value = in[i];
    if (i < n)
        out[i] += value;
}
