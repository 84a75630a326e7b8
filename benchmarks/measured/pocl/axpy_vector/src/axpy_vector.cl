// y += alpha x, four elements a load, in a grid-stride loop: any launch covers the vector once.
__kernel void axpy_vector(__global const float *x, __global float *y, const uint n, const float alpha)
{
    const uint quads = n / 4;
    for (size_t i = get_global_id(0); i < quads; i += get_global_size(0))
        vstore4(alpha * vload4(i, x) + vload4(i, y), i, y);

    const size_t rest = 4 * quads + get_global_id(0);
    if (rest < n)
        y[rest] += alpha * x[rest];
}
