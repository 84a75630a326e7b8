// One round of all-pairs shortest paths: every pair tries a route through node `via`.
__kernel void floyd_warshall(__global const float *dist, __global float *shorter, const int n, const int via)
{
    const int to = get_global_id(0);
    const int from = get_global_id(1);
    shorter[from * n + to] = fmin(dist[from * n + to], dist[from * n + via] + dist[via * n + to]);
}
