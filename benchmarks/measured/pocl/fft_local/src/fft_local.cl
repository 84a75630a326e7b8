// A batch of complete FFTs of length 2^LOG_POINTS, each by one work-group in local memory.
#define POINTS (1 << LOG_POINTS)

static uint reverse_bits(uint value)
{
    uint reversed = 0;
    for (int bit = 0; bit < LOG_POINTS; bit++, value >>= 1)
        reversed = reversed << 1 | (value & 1);
    return reversed;
}

__kernel void fft_local(__global const float2 *in, __global float2 *out)
{
    __local float2 data[POINTS];

    const uint lid = get_local_id(0);
    const uint start = get_group_id(0) * POINTS;

    for (uint i = lid; i < POINTS; i += GROUP)
        data[reverse_bits(i)] = in[start + i];
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint span = 1; span < POINTS; span *= 2) {
        for (uint i = lid; i < POINTS / 2; i += GROUP) {
            const uint phase = i % span;
            const uint low = 2 * i - phase;
            const float turn = -(float)phase / span;
            const float c = cospi(turn);
            const float s = sinpi(turn);

            const float2 even = data[low];
            const float2 odd = data[low + span];
            const float2 turned = c * odd + s * (float2)(-odd.y, odd.x);
            data[low] = even + turned;
            data[low + span] = even - turned;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    for (uint i = lid; i < POINTS; i += GROUP)
        out[start + i] = data[i];
}
