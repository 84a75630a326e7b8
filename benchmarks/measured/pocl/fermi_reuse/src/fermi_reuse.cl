// Multiplies square matrices without local memory. A group of X x Y work-items reads each element of A
// X times and each of B Y times, so its shape and the size of the L1 cache decide the traffic.
__kernel void fermi_reuse(__global const float *a, __global const float *b, __global float *c, const int n)
{
    const int col = get_global_id(0);
    const int row = get_global_id(1);
    __global const float *left = a + row * n;
    __global const float *right = b + col;

    float sum = 0.0f;
    for (int i = 0; i < n; i++, right += n)
        sum += left[i] * *right;
    c[row * n + col] = sum;
}
