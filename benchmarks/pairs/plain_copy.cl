// Each group reverses pieces of the input by way of local memory.
__kernel void before(__global const float *a, __global const float *b, __global float *out, int n)
{
    __local float piece[256];
    int own = get_local_id(0);
    float sum = 0;
    for (int k = 0; k < 64; k++) {
        piece[own] = b[k * 256 + own];
        barrier(CLK_LOCAL_MEM_FENCE);
        sum += piece[255 - own];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sum * a[get_global_id(0)];
}

__kernel void after(__global const float *a, __global const float *b, __global float *out, int n)
{
    int own = get_local_id(0);
    float sum = 0;
    for (int k = 0; k < 64; k++)
        sum += b[k * 256 + 255 - own];
    out[get_global_id(0)] = sum * a[get_global_id(0)];
}
