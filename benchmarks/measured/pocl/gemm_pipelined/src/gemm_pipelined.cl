// C (m x n) = A (m x k) B (k x n), row-major, with double buffering at three levels, each a switch:
//   PREFETCH      the next block is read from global memory into registers before this one is multiplied
//   DOUBLE_LOCAL  two local blocks take turns, which saves one barrier a step
//   DOUBLE_FRAG   the next fragment is read from local memory before this one is multiplied
// A group computes BM x BN elements and a work-item TM x TN. The blocks must divide the matrices.
// The helpers are not static: PoCL 3.1 miscompiles static ones that are given a local array.
#define ITEMS_X (BN / TN)
#define ITEMS_Y (BM / TM)
#define ITEMS (ITEMS_X * ITEMS_Y)
#define A_LOADS (BM * BK / ITEMS)
#define B_LOADS (BN * BK / ITEMS)
#define A_PITCH (BM + PAD)
#define STAGES (DOUBLE_LOCAL + 1)

int flat_id(void)
{
    return get_local_id(1) * ITEMS_X + get_local_id(0);
}

void fetch(__global const float *a, __global const float *b, const int n, const int k,
           float *a_stage, float *b_stage)
{
    for (int i = 0; i < A_LOADS; i++) {
        const int cell = flat_id() + i * ITEMS;
        a_stage[i] = a[cell / BK * k + cell % BK];
    }
    for (int i = 0; i < B_LOADS; i++) {
        const int cell = flat_id() + i * ITEMS;
        b_stage[i] = b[cell / BN * n + cell % BN];
    }
}

// A's block is stored transposed, so that a fragment of it lies along a row.
void stash(const float *a_stage, const float *b_stage, __local float *a_block, __local float *b_block)
{
    for (int i = 0; i < A_LOADS; i++) {
        const int cell = flat_id() + i * ITEMS;
        a_block[cell % BK * A_PITCH + cell / BK] = a_stage[i];
    }
    for (int i = 0; i < B_LOADS; i++)
        b_block[flat_id() + i * ITEMS] = b_stage[i];
}

void read_fragments(__local const float *a_block, __local const float *b_block, const int depth,
                    float *a_frag, float *b_frag)
{
    for (int i = 0; i < TM; i++)
        a_frag[i] = a_block[depth * A_PITCH + get_local_id(1) + i * ITEMS_Y];
    for (int j = 0; j < TN; j++)
        b_frag[j] = b_block[depth * BN + get_local_id(0) + j * ITEMS_X];
}

void outer_product(const float *a_frag, const float *b_frag, float *acc)
{
    for (int i = 0; i < TM; i++)
        for (int j = 0; j < TN; j++)
            acc[i * TN + j] += a_frag[i] * b_frag[j];
}

void multiply(__local const float *a_block, __local const float *b_block, float *acc)
{
    float a_frag[DOUBLE_FRAG + 1][TM];
    float b_frag[DOUBLE_FRAG + 1][TN];
#if DOUBLE_FRAG
    read_fragments(a_block, b_block, 0, a_frag[0], b_frag[0]);
#pragma unroll
    for (int depth = 0; depth < BK; depth += 2) {
        read_fragments(a_block, b_block, depth + 1, a_frag[1], b_frag[1]);
        outer_product(a_frag[0], b_frag[0], acc);
        if (depth + 2 < BK)
            read_fragments(a_block, b_block, depth + 2, a_frag[0], b_frag[0]);
        outer_product(a_frag[1], b_frag[1], acc);
    }
#else
#pragma unroll
    for (int depth = 0; depth < BK; depth++) {
        read_fragments(a_block, b_block, depth, a_frag[0], b_frag[0]);
        outer_product(a_frag[0], b_frag[0], acc);
    }
#endif
}

__kernel __attribute__((reqd_work_group_size(ITEMS_X, ITEMS_Y, 1)))
void gemm_pipelined(__global const float *restrict a, __global const float *restrict b,
                    __global float *restrict c, const int n, const int k)
{
    __local float a_block[STAGES][BK * A_PITCH];
    __local float b_block[STAGES][BK * BN];
    float a_stage[A_LOADS];
    float b_stage[B_LOADS];
    float acc[TM * TN];
    for (int i = 0; i < TM * TN; i++)
        acc[i] = 0.0f;

    const int top = get_group_id(1) * BM;
    const int left = get_group_id(0) * BN;
    a += top * k;
    b += left;

    fetch(a, b, n, k, a_stage, b_stage);
    stash(a_stage, b_stage, a_block[0], b_block[0]);
    barrier(CLK_LOCAL_MEM_FENCE);

    const int steps = k / BK;
    for (int next = 1; next < steps; next++) {
#if PREFETCH
        fetch(a + next * BK, b + next * BK * n, n, k, a_stage, b_stage);
#endif
        multiply(a_block[(next - 1) % STAGES], b_block[(next - 1) % STAGES], acc);
#if !DOUBLE_LOCAL
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
#if !PREFETCH
        fetch(a + next * BK, b + next * BK * n, n, k, a_stage, b_stage);
#endif
        stash(a_stage, b_stage, a_block[next % STAGES], b_block[next % STAGES]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    multiply(a_block[(steps - 1) % STAGES], b_block[(steps - 1) % STAGES], acc);

    for (int i = 0; i < TM; i++)
        for (int j = 0; j < TN; j++)
            c[(top + get_local_id(1) + i * ITEMS_Y) * n + left + get_local_id(0) + j * ITEMS_X] = acc[i * TN + j];
}
