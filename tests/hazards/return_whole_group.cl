__kernel void return_whole_group(__global const uint *in, __global uint *out, __local uint *t, const int n)
{
    const int i = get_global_id(0), lid = get_local_id(0);
    if (i - lid >= n)
        return;
    t[lid] = in[min(i, n - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < n)
        out[i] = t[lid] + (lid > 0 ? t[lid - 1] : in[max(i - 1, 0)]);
}
