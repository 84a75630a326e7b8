#define HALO 6

__kernel void written_halo(__global const uint *in, __global uint *out, __local uint *t)
{
    const int lid = get_local_id(0), size = get_local_size(0);
    for (int j = lid; j < size + HALO; j += size)
        t[j] = in[get_group_id(0) * size + j];
    barrier(CLK_LOCAL_MEM_FENCE);

    uint sum = 0;
    for (int d = 0; d <= HALO; d++)
        sum += t[lid + d];
    out[get_global_id(0)] = sum;
}
