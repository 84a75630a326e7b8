// `t` has 16 vectors for each work-item, on top of 16 KB that the kernel declares.
__kernel void growing_with_static(__global const uint *in, __global uint *out, __local uint4 *t, const int width)
{
    __local uint fixed[4096];
    const int i = get_global_id(1) * width + get_global_id(0);
    const int me = get_local_id(1) * get_local_size(0) + get_local_id(0);
    t[me << 4] = (uint4)(in[i]);
    fixed[4 * me] = out[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = fixed[4 * me] + t[me << 4].w;
}
