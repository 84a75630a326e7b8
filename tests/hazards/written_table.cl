__kernel void written_table(__global const uint *in, __global uint *out)
{
    __local uint table[24];
    event_t copied = async_work_group_copy(table, in, 24, 0);
    wait_group_events(1, &copied);

    uint sum = in[get_global_id(0)];
    for (int j = 0; j < 24; j++)
        sum += table[j];
    out[get_global_id(0)] = sum;
}
