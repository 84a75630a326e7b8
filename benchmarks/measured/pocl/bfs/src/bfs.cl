// One level of a breadth-first search: each node of the frontier marks its unvisited neighbours (level -1).
__kernel void bfs(__global const int *edge_start, __global const ushort *targets, __global const int *level,
                  __global uchar *reached, const int nodes, const int depth)
{
    const int node = get_global_id(0);
    if (node >= nodes || level[node] != depth)
        return;

    const int end = edge_start[node + 1];
    for (int edge = edge_start[node]; edge < end; edge++) {
        const int target = targets[edge];
        if (level[target] < 0)
            reached[target] = 1;
    }
}
