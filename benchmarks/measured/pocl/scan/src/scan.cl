// Inclusive prefix sums of each row. One work-group takes a row a chunk at a time and carries the total.
// Within a chunk the distance doubles each step, and two local rows take turns.
__kernel void scan(__global const uint *in, __global uint *out, const int cols)
{
    __local uint chunk[2][GROUP];

    const int lid = get_local_id(0);
    const int start = get_group_id(0) * cols;

    uint carry = 0;
    for (int base = 0; base < cols; base += GROUP) {
        const int col = base + lid;
        uint sum = col < cols ? in[start + col] : 0;
        chunk[0][lid] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);

        int side = 0;
        for (int reach = 1; reach < GROUP; reach <<= 1) {
            if (lid >= reach)
                sum += chunk[side][lid - reach];
            side ^= 1;
            chunk[side][lid] = sum;
            barrier(CLK_LOCAL_MEM_FENCE);
        }

        if (col < cols)
            out[start + col] = carry + sum;
        carry += chunk[side][GROUP - 1];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
