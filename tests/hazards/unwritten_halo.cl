#define HALO 6

__kernel void unwritten_halo(__global const uint *in, __global uint *out, __local uint *t)
{
    const int i = get_global_id(0), lid = get_local_id(0), size = get_local_size(0);
    t[lid] = in[i];
    if (lid < HALO)
        t[lid + size] = in[i + size];
    barrier(CLK_LOCAL_MEM_FENCE);

    uint sum = 0;
    for (int d = 0; d <= HALO; d++)
        sum += t[lid + d];
    out[i] = sum;
}
