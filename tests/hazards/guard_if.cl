__kernel void guard_if(__global const uint *in, __global uint *out, const int n)
{
    const int i = get_global_id(0);
    if (i < n)
        out[i] += in[i];
}
