__kernel __attribute__((reqd_work_group_size(48, 1, 1)))
void required_direct(__global const uint *in, __global uint *out)
{
    out[get_global_id(0)] += in[get_global_id(0)];
}
