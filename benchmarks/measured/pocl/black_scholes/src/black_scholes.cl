// Prices European options from log-moneyness and the square root of the years left, for a strike of one.
// The precision is a fixed macro; the special functions set the time.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

static REAL normal_cdf(const REAL d)
{
    return erfc(-d * (REAL)M_SQRT1_2) / 2;
}

__kernel void black_scholes(__global const REAL *log_spot, __global const REAL *root_years,
                            __global REAL *call, __global REAL *put, const int n,
                            const REAL rate, const REAL volatility)
{
    const int i = get_global_id(0);
    if (i >= n)
        return;

    const REAL root = fmax(root_years[i], (REAL)0.125);
    const REAL spread = volatility * root;
    const REAL growth = rate * root * root;
    const REAL d = (log_spot[i] + growth) / spread + spread / 2;
    const REAL spot = exp(log_spot[i]);
    const REAL discount = exp(-growth);

    const REAL price = spot * normal_cdf(d) - discount * normal_cdf(d - spread);
    call[i] = price;
    put[i] = price - spot + discount;
}
