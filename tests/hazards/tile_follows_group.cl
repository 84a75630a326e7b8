__kernel void tile_follows_group(__global const uint *in, __global uint *out, __local uint *stage, const int n)
{
    const int lid = get_local_id(0), size = get_local_size(0);
    const uint self = in[get_global_id(0)];

    uint smaller = 0;
    for (int base = 0; base < n; base += size) {
        if (base + lid < n)
            stage[lid] = in[base + lid];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < min(size, n - base); j++)
            smaller += stage[j] < self;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = smaller;
}
