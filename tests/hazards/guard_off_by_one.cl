__kernel void guard_off_by_one(__global const uint *in, __global uint *out, const int n)
{
    const int i = get_global_id(0);
    if (i > n)
        return;
    out[i] += in[i];
}
