// Each work-item copies an equal share, rounded down.
void fill(__local uint *to, __global const uint *from, const int count)
{
    int share = count / get_local_size(0);
    to += share * get_local_id(0);
    from += share * get_local_id(0);
    while (share-- > 0)
        *to++ = *from++;
    barrier(CLK_LOCAL_MEM_FENCE);
}

__kernel void unwritten_share(__global const uint *in, __global uint *out)
{
    __local uint table[24];
    fill(table, in, 24);

    uint sum = in[get_global_id(0)];
    for (int j = 0; j < 24; j++)
        sum += table[j];
    out[get_global_id(0)] = sum;
}
