// Adds the cells 1 and 3 to the right and 2 below. `in` has 3 more columns and 2 more rows.
#define T(x, y) t[(y) * (get_local_size(0) + 3) + (x)]
#define IN(x, y) in[(y) * (width + 3) + (x)]

__kernel void unwritten_halo_2d(__global const uint *in, __global uint *out, __local uint *t, const int width)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int lx = get_local_id(0), ly = get_local_id(1);
    T(lx, ly) = IN(x, y);
    if (lx + 3 >= get_local_size(0))
        T(lx + 3, ly) = IN(x + 3, y);
    if (ly < 2)
        T(lx, ly + get_local_size(1)) = IN(x, y + get_local_size(1));
    barrier(CLK_LOCAL_MEM_FENCE);
    out[y * width + x] = T(lx + 1, ly) + T(lx + 3, ly) + T(lx, ly + 2);
}
