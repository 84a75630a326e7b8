__kernel __attribute__((work_group_size_hint(48, 1, 1)))
void required_only_hinted(__global const uint *in, __global uint *out)
{
    out[get_global_id(0)] += in[get_global_id(0)];
}
