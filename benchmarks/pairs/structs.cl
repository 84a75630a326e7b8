// Two fields of an array of structs.
typedef struct { float x, y, z, vx, vy, vz, mass, charge; } Body;

__kernel void before(__global const Body *a, __global const float *b, __global float *out, int n)
{
    int i = get_global_id(0);
    out[i] = a[i].x + 0.5f * a[i].vx;
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    int i = get_global_id(0);
    out[i] = a[i] + 0.5f * a[3 * n + i];
}
