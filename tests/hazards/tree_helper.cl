uint group_sum(__local uint *t, const uint value)
{
    const int me = get_local_id(1) * get_local_size(0) + get_local_id(0);
    __local uint *mine = t + me;
    *mine = value;

    int live = get_local_size(0) * get_local_size(1);
    while (live > 1) {
        live = live / 2;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < live)
            *mine += *(mine + live);
    }
    return *mine;
}

__kernel void tree_helper(__global const uint *in, __global uint *total, const int width)
{
    __local uint t[1024];
    const uint sum = group_sum(t, in[get_global_id(1) * width + get_global_id(0)]);
    if (get_local_id(0) == 0 && get_local_id(1) == 0)
        atomic_add(total, sum);
}
