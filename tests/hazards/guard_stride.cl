// The global size is only the step of a loop that covers each element once.
__kernel void guard_stride(__global const uint *in, __global uint *out, const uint n)
{
    size_t i = get_global_id(0);
    while (i < n) {
        out[i] += in[i];
        i += get_global_size(0);
    }
}
