// Adds samples to a histogram. Each group counts in local memory, then merges its counts with atomics.
__kernel void histogram(__global const float *samples, __global uint *counts, const uint n,
                        const float low, const float bins_per_unit)
{
    __local uint group_counts[BINS];

    for (uint bin = get_local_id(0); bin < BINS; bin += get_local_size(0))
        group_counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint i = get_global_id(0); i < n; i += get_global_size(0)) {
        const int bin = convert_int_sat((samples[i] - low) * bins_per_unit);
        atomic_inc(&group_counts[clamp(bin, 0, BINS - 1)]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint bin = get_local_id(0); bin < BINS; bin += get_local_size(0))
        atomic_add(&counts[bin], group_counts[bin]);
}
