// Adds two matrices: every access runs along a row and nothing is read twice, so a cache has nothing to give.
__kernel void fermi_coalesced(__global const float *a, __global const float *b, __global float *c)
{
    const size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    c[i] = a[i] + b[i];
}
