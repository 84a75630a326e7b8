// C (m x n) = A (m x k) B (k x n), row-major, one element a work-item. Only the caches give reuse.
__kernel void matmul_naive(__global const float *a, __global const float *b, __global float *c,
                           const int m, const int n, const int k)
{
    const int col = get_global_id(0);
    const int row = get_global_id(1);
    if (row < m && col < n) {
        float sum = 0.0f;
        for (int i = 0; i < k; i++)
            sum += a[row * k + i] * b[i * n + col];
        c[row * n + col] = sum;
    }
}
