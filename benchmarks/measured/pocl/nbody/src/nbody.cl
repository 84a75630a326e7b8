// All-pairs gravitational acceleration. A body is (x, y, z, mass). Each group stages as many bodies at a
// time as it has work-items; places past the last body get no mass.
__kernel void nbody(__global const float4 *bodies, __global float4 *acceleration, __local float4 *staged,
                    const int n, const float softening)
{
    const int i = get_global_id(0);
    const int lid = get_local_id(0);
    const int size = get_local_size(0);
    const float4 self = bodies[min(i, n - 1)];

    float3 total = (float3)(0.0f);
    for (int base = 0; base < n; base += size) {
        staged[lid] = base + lid < n ? bodies[base + lid] : (float4)(0.0f);
        barrier(CLK_LOCAL_MEM_FENCE);

        for (int j = 0; j < size; j++) {
            const float4 other = staged[j];
            const float3 r = other.xyz - self.xyz;
            const float inverse = rsqrt(dot(r, r) + softening);
            total += other.w * inverse * inverse * inverse * r;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    if (i < n)
        acceleration[i] = (float4)(total, 0.0f);
}
