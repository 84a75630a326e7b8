#define LEAVE_UNLESS(condition) \
    if (!(condition))           \
    return

static bool inside(const int2 at, const int width, const int height)
{
    return width > at.x && at.y <= height - 1;
}

__kernel void guard_helper(__global const uint *in, __global uint *out, const int width, const int height)
{
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    LEAVE_UNLESS(inside(at, width, height));
    const int i = mad24(at.y, width, at.x);
    out[i] += in[i];
}
