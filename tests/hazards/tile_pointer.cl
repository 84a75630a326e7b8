// The array has room for large groups, but the loops take 32 elements a step.
__kernel void tile_pointer(__global const uint *in, __global uint *out, const int n)
{
    __local uint stage[1024];
    const uint self = in[get_global_id(0)];
    __global const uint *next = in + get_local_id(0);

    uint smaller = 0;
    int left = n;
    while (left > 0) {
        *(stage + get_local_id(0)) = *next;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < 32; j++)
            smaller += stage[j] < self;
        barrier(CLK_LOCAL_MEM_FENCE);
        next += 32;
        left -= 32;
    }
    out[get_global_id(0)] = smaller;
}
