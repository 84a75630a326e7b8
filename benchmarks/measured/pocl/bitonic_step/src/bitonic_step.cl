// One compare-and-exchange pass of a bitonic sort, in place. `gap` and `run` are powers of two.
__kernel void bitonic_step(__global float *keys, const uint gap, const uint run)
{
    const uint pair = get_global_id(0);
    const uint low = ((pair & ~(gap - 1)) << 1) | (pair & (gap - 1));
    const uint high = low + gap;

    const float a = keys[low];
    const float b = keys[high];
    const bool ascending = (low & run) == 0;
    keys[low] = ascending ? fmin(a, b) : fmax(a, b);
    keys[high] = ascending ? fmax(a, b) : fmin(a, b);
}
