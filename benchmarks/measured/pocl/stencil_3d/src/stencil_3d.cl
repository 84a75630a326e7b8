// One Jacobi sweep of Poisson's equation in double precision, over the inside of a grid with a one-cell halo.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define AT(x, y, z) (((z) * (ny + 2) + (y)) * (nx + 2) + (x))

__kernel void stencil_3d(__global const double *u, __global const double *rhs, __global double *next,
                         const int nx, const int ny, const int nz)
{
    const int x = get_global_id(0) + 1;
    const int y = get_global_id(1) + 1;
    const int z = get_global_id(2) + 1;
    if (x > nx || y > ny || z > nz)
        return;

    const double around = u[AT(x - 1, y, z)] + u[AT(x + 1, y, z)] + u[AT(x, y - 1, z)] + u[AT(x, y + 1, z)]
                        + u[AT(x, y, z - 1)] + u[AT(x, y, z + 1)];
    next[AT(x, y, z)] = (around - rhs[AT(x, y, z)]) * (1.0 / 6.0);
}
