// The nest  for i < m, for j < n, for p < k:  c[i][j] += a[i][p] * b[p][j]  with its schedule as parameters.
//   SWAP                  0 maps j to dimension 0 and i to dimension 1; 1 maps them the other way
//   COARSEN_X, COARSEN_Y  iterations that a work-item runs in each dimension
//   CYCLIC                0 gives a work-item neighbouring iterations; 1 deals them out in turn
static int iteration(const int item, const int items, const int step, const int steps)
{
#if CYCLIC
    return step * items + item;
#else
    return item * steps + step;
#endif
}

__kernel void loop_nest(__global const float *restrict a, __global const float *restrict b,
                        __global float *restrict c, const int m, const int n, const int k)
{
    const int items_x = ((SWAP ? m : n) + COARSEN_X - 1) / COARSEN_X;
    const int items_y = ((SWAP ? n : m) + COARSEN_Y - 1) / COARSEN_Y;
    const int gx = get_global_id(0);
    const int gy = get_global_id(1);
    if (gx >= items_x || gy >= items_y)
        return;

    for (int cy = 0; cy < COARSEN_Y; cy++) {
        for (int cx = 0; cx < COARSEN_X; cx++) {
            const int x = iteration(gx, items_x, cx, COARSEN_X);
            const int y = iteration(gy, items_y, cy, COARSEN_Y);
            const int i = SWAP ? x : y;
            const int j = SWAP ? y : x;
            if (i >= m || j >= n)
                continue;
            float sum = c[i * n + j];
            for (int p = 0; p < k; p++)
                sum += a[i * k + p] * b[p * n + j];
            c[i * n + j] = sum;
        }
    }
}
