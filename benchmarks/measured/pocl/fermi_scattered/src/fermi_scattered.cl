// Gathers from pseudo-random places: each work-item of a warp needs its own cache line, and uses one word of it.
static uint scramble(uint h)
{
    h *= 2654435761u;
    h ^= h >> 15;
    return h * 2246822519u >> 4;
}

__kernel void fermi_scattered(__global const float *in, __global float *out, const uint n)
{
    const uint i = get_global_id(1) * n + get_global_id(0);
    out[i] = in[scramble(i) % (n * n)];
}
