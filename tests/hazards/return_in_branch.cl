uint exchange(__local uint *t, const uint value)
{
    const int me = get_local_id(1) * get_local_size(0) + get_local_id(0);
    t[me] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return t[me];
}

__kernel void return_in_branch(__global const uint *in, __global uint *out, __local uint *t,
                               const int width, const int height)
{
    const int x = get_global_id(0), y = get_global_id(1);
    if (x < width && y < height)
        out[y * width + x] += exchange(t, in[y * width + x]);
}
