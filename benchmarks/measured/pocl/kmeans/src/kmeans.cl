// Assigns each point to its nearest centre, and counts the members. Points are stored one feature after another.
__kernel void kmeans(__global const float *points, __constant float *centres, __global int *nearest,
                     __global uint *members, const int n, const int clusters)
{
    const int i = get_global_id(0);
    if (i >= n)
        return;

    float point[FEATURES];
    for (int f = 0; f < FEATURES; f++)
        point[f] = points[f * n + i];

    int best = 0;
    float least = MAXFLOAT;
    for (int c = 0; c < clusters; c++) {
        float squared = 0.0f;
        for (int f = 0; f < FEATURES; f++) {
            const float delta = point[f] - centres[c * FEATURES + f];
            squared += delta * delta;
        }
        if (squared < least) {
            least = squared;
            best = c;
        }
    }
    nearest[i] = best;
    atomic_inc(members + best);
}
