// Extra work-items stay inside the buffers, but add to the last element again.
__kernel void guard_clamps(__global const uint *in, __global uint *out, const int n)
{
    const int i = min((int)get_global_id(0), n - 1);
    out[i] += in[i];
}
