// Right-looking Cholesky factorization: dst = the lower triangular L with L L^H = src.
//
// It fails at a pivot that is not positive, or is within the rounding error of the diagonal element
// that it came from. One invocation or one work group covers one matrix; see workspace.h.
//
// Defines: those of matrix.h.

layout(local_size_x = LOCAL_SIZE_X) in;
#define HERMITIAN
#include "ops/linalg/matrix.h"

#define N COLUMNS
#define MIN_PIVOT FREE_VECTOR

void begin() { FOR_XY(k, 0, N) VECTOR(MIN_PIVOT, k) = max(2.0 * EPSILON * real(A(k, k)), 0.0); }

// Finishes column k of L, and subtracts its outer product from the trailing lower triangle.
void eliminate(int k)
{
    float pivot = real(A(k, k));
    bool is_positive = gb_is_finite(pivot) && !gb_is_zero(pivot) && pivot > VECTOR(MIN_PIVOT, k);
    float root = sqrt(is_positive ? pivot : 1.0);
    FOR_XY(i, k + 1, N) A(i, k) = is_positive ? A(i, k) / root : scalar(0.0);
    synchronize();
    if (is_leader) A(k, k) = scalar(root);
    if (is_leader && !is_positive) STATE(FAILED) = 1.0;
    FOR_Y(i, k + 1, N) FOR_X(j, k + 1, i + 1) A(i, j) -= times(A(i, k), conjugate(A(j, k)));
}

void finish()
{
    report_failure();
    FOR_Y(i, 0, N) FOR_X(j, 0, N) STORE_DST(i, j, j <= i ? A(i, j) : scalar(0.0));
}

void algorithm()
{
    STEP(load());
    STEP(begin());
    STEPS(k, N, eliminate(k));
    STEP(finish());
}
