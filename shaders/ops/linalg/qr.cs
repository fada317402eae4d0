// Householder QR with LAPACK's sign convention: dst = the first V_COLUMNS columns of Q, and second = R.
// One invocation or one work group covers one matrix; see workspace.h.
//
// The reflectors are not stored. Column k of A stays as it was when reflector k was formed, and each
// use recomputes the reflector from it, in the pass over the rows that the dot product needs anyway.
//
// Defines: those of matrix.h; POSITIVE, to store the Q for which the diagonal of R is not negative.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/linalg/matrix.h"

#define RANK min(ROWS, COLUMNS)
#define DIAGONAL FREE_VECTOR  // the diagonal of R

// Brings the largest element of each column to between 1 and 2, so that no square overflows.
void scale_columns()
{
    FOR_Y(i, 0, ROWS) FOR_X(j, 0, COLUMNS) A(i, j) = scaled(A(i, j), -VECTOR(COLUMN_SCALE, j));
}

// With `is_q`, applies reflector k to column j of V. Otherwise it applies its conjugate transpose to
// column j of A. The names alpha, beta and tau are those of LAPACK's xLARFG.
void reflect_column(int k, int j, bool is_q)
{
    bool is_active = is_q ? j >= k && j < V_COLUMNS : j > k && j < COLUMNS;
    Scalar alpha = A(k, k), head = scalar(0.0), product = scalar(0.0);
    if (is_active) head = is_q ? V(k, j) : A(k, j);
    float tail = 0.0;
    FOR_Y(i, k + 1, is_active || j == k ? ROWS : 0) {
        Scalar x = A(i, k);
        tail += squared(x);
        product += times(conjugate(x), is_q ? V(i, j) : A(i, j));
    }
    vec4 sums = reduce_y(vec4(real(product), imaginary(product), tail, 0.0));
    bool is_needed = sums.z + imaginary(alpha) * imaginary(alpha) > NEGLIGIBLE;
    float beta = is_needed ? -phase(real(alpha)) * sqrt(squared(alpha) + sums.z) : real(alpha);
    if (!is_q && is_y_leader && j == k) VECTOR(DIAGONAL, k) = beta;
    if (!is_active || !is_needed) return;

    // The reflector is I - tau v v^H, where v is 1 followed by the column below the diagonal times
    // `factor`.
    Scalar tau = (scalar(beta) - alpha) / beta, factor = quotient(scalar(1.0), alpha - scalar(beta));
    Scalar change = times(is_q ? tau : conjugate(tau), head + times(conjugate(factor), scalar(sums.x, sums.y)));
    factor = times(factor, change);
    if (is_q) {
        if (is_y_leader) V(k, j) = head - change;
        FOR_Y(i, k + 1, ROWS) V(i, j) -= times(A(i, k), factor);
    } else {
        if (is_y_leader) A(k, j) = head - change;
        FOR_Y(i, k + 1, ROWS) A(i, j) -= times(A(i, k), factor);
    }
}

void triangularize(int k) { FOR_X_UNIFORM(j, COLUMNS, reflect_column(k, j, false)); }

#ifdef SECOND
void store_r()
{
    FOR_Y(i, 0, RANK) FOR_X(j, 0, COLUMNS) {
        Scalar x = i == j ? scalar(VECTOR(DIAGONAL, i)) : i < j ? A(i, j) : scalar(0.0);
        STORE_SECOND(i, j, scaled(x, VECTOR(COLUMN_SCALE, j)));
    }
}
#endif

#ifdef DST
// Q is formed in V, by applying the reflectors to the identity from the last to the first.
void begin_q()
{
    FOR_Y(i, 0, ROWS) FOR_X(j, 0, V_COLUMNS) {
        Scalar x = identity(i, j);
#ifdef POSITIVE
        if (j < RANK) x *= phase(VECTOR(DIAGONAL, j));
#endif
        V(i, j) = x;
    }
}

void accumulate(int k) { FOR_X_UNIFORM(j, V_COLUMNS, reflect_column(k, j, true)); }
void store_q() { FOR_Y(i, 0, ROWS) FOR_X(j, 0, V_COLUMNS) STORE_DST(i, j, V(i, j)); }
#endif

void algorithm()
{
    STEP(load());
    STEP(scale_columns());
    STEPS(k, RANK, triangularize(k));
#ifdef SECOND
    STEP(store_r());
#endif
#ifdef DST
    STEP(begin_q());
    STEPS(k, RANK, accumulate(RANK - 1 - k));
    STEP(store_q());
#endif
}
