#define GROUP 512

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void large_group_required(__global const uint *in, __global uint *out)
{
    out[get_global_id(0)] += in[get_global_id(0)];
}
