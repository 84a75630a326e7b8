// `t` has 64 cells for each work-item.
__kernel void growing_argument(__global const uint *in, __global uint *out, __local uint *t)
{
    const int i = get_global_id(0), last = 64 * get_local_id(0) + 63;
    t[last] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] += t[last];
}
