static int cell(const int row, const int col)
{
    return row << 3 | col;
}

__kernel void tile_shifts(__global const uint *in, __global uint *out, const int width)
{
    __local uint t[64];
    const int tx = get_local_id(0), ty = get_local_id(1);
    const int left = get_global_id(0) - tx, top = get_global_id(1) - ty;
    t[cell(ty, tx)] = in[(top + ty) * width + left + tx];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + ty) * width + top + tx] = t[cell(tx, ty)];
}
