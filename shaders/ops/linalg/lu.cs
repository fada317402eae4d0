// LU factorization with partial pivoting, for linear systems, inverses and determinants. One invocation
// or one work group covers one matrix and one chunk of right-hand sides; see workspace.h.
//
// The matrix is first equilibrated: its columns, and then its rows, are scaled by powers of two. L and
// U then overwrite A.
//
// Every variant also computes X, the inverse of LU, to decide whether the matrix is singular to working
// precision. Rounding changes element (j, k) by about EPSILON times the terms of the sum (LU)(j, k),
// and so changes the determinant, relatively, by X(k, j) times that. The matrix is singular if these
// changes could explain the whole determinant. Unlike a normwise condition number, this measure does
// not depend on how the rows and columns are scaled.
//
// Defines: those of matrix.h; CHUNK_COLUMNS, the columns of `rhs` that one workspace solves for; and
// one of
//   SOLVE        dst = the solution of src dst = rhs
//   INVERT       dst = the inverse
//   DETERMINANT  dst = the determinant. With SECOND, dst = its phase and second = the log of its magnitude

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/linalg/matrix.h"

#ifdef SOLVE
TENSOR_DECLARATION(2, rhsBuffer, Scalar, rhs_ptr, rhs_shift, SCALAR_SHIFT, restrict readonly);
#endif

#define N COLUMNS
#define SIGN FREE_STATE  // the sign of the row permutation, or 0 after a zero pivot
#define ROW FREE_VECTOR  // pack_row of the row's scale exponent and its index in `src`
#define SENSITIVITY (FREE_VECTOR + 1)  // for each column of X, the sum of its squared changes / EPSILON^2

int first_rhs;  // the first column of `rhs` in this workspace's chunk

float row_scale(int i) { return unpack_exponent(VECTOR(ROW, i)); }
int origin(int i) { return unpack_index(VECTOR(ROW, i)); }

void equilibrate()
{
    FOR_XY(i, 0, N) {
        float largest = ZERO_EXPONENT;
        FOR(j, 0, N) {
            float e = exponent(A(i, j));
            largest = max(largest, e == ZERO_EXPONENT ? e : e - VECTOR(COLUMN_SCALE, j));
        }
        VECTOR(ROW, i) = pack_row(largest, i);
        VECTOR(SENSITIVITY, i) = 0.0;
    }
    if (is_leader) STATE(SIGN) = 1.0;
    synchronize();
    FOR_Y(i, 0, N) FOR_X(j, 0, N) A(i, j) = scaled(A(i, j), -row_scale(i) - VECTOR(COLUMN_SCALE, j));
}

#define SWAP(type, x, y) GB_STATEMENT(type saved = x; x = y; y = saved)

void choose_pivot(int k)
{
    // The argmax is a plain max over keys: the bits of a magnitude, with the row in the lowest 7. A key
    // is at least the smallest normal number, so that it cannot flush to zero.
    float best = 0.0;
    FOR_Y(i, k, N) {
        uint size = max(floatBitsToUint(magnitude(A(i, k))) & 0x7fffff80u, 0x800000u);
        best = max(best, uintBitsToFloat(size + uint(127 - i)));
    }
    int pivot = 127 - int(floatBitsToUint(reduce_y(vec4(0.0, 0.0, 0.0, best)).w) & 127u);
    // This runs at most once, for i == pivot. As a loop, it keeps register indices constant.
    FOR(i, max(pivot, k + 1), min(pivot + 1, N)) if (i > k) {
        FOR_XY(j, 0, N) SWAP(Scalar, A(i, j), A(k, j));
        if (is_leader) {
            SWAP(float, VECTOR(ROW, i), VECTOR(ROW, k));
            STATE(SIGN) = -STATE(SIGN);
        }
    }
}

// A zero pivot is replaced by 1, which keeps the rest finite. SIGN records that there was one.
Scalar pivot_at(int k) { return magnitude(A(k, k)) < NEGLIGIBLE ? scalar(1.0) : A(k, k); }

void eliminate(int k)
{
    choose_pivot(k);
    synchronize();
    if (is_leader && magnitude(A(k, k)) < NEGLIGIBLE) STATE(SIGN) = 0.0;
    FOR_XY(i, k + 1, N) A(i, k) = quotient(A(i, k), pivot_at(k));
    synchronize();
    FOR_Y(i, k + 1, N) FOR_X(j, k + 1, N) A(i, j) -= times(A(i, k), A(k, j));
}

// The right-hand sides are the N columns of the identity, followed by this chunk of `rhs`. V holds
// V_COLUMNS of them, starting at `first`: one at a time with IN_REGISTERS, and otherwise all.
#define SOLUTION(i, j) V(i, V_COLUMNS == 1 ? 0 : j)

void load_rhs(int first)
{
    FOR_Y(i, 0, N) FOR_X(j, 0, V_COLUMNS) {
        Scalar x = identity(i, first + j);
#ifdef SOLVE
        int column = min(first_rhs + first + j - N, rhs_columns - 1);
        if (first + j >= N) x = scaled(rhs_ptr[AT(rhs_attrs, rhs_shift, origin(i), column)], -row_scale(i));
#endif
        V(i, j) = x;
    }
}

// Step k of forward substitution with L.
void forward(int k) { FOR_Y(i, k + 1, N) FOR_X(j, 0, V_COLUMNS) V(i, j) -= times(A(i, k), V(k, j)); }

// Step k of back substitution with U. Row k of X is then final, so this also adds its terms to
// SENSITIVITY.
void backward(int k, int first)
{
    FOR_XY(j, 0, V_COLUMNS) V(k, j) = quotient(V(k, j), pivot_at(k));
    FOR_XY(j, first, min(first + V_COLUMNS, N)) {
        // Clamp the weight: an element of X may overflow and yet multiply only zeros, as in a
        // triangular matrix.
        float weight = uintBitsToFloat(min(gb_size_bits(magnitude(SOLUTION(k, j))), 0x7d000000u));
        float sum = j <= k ? squared(weight * A(j, k)) : 0.0;
        FOR(t, 0, min(j, k + 1)) sum += squared(times(weight * A(j, t), A(t, k)));
        VECTOR(SENSITIVITY, j) += sum;
    }
    synchronize();
    FOR_Y(i, 0, k) FOR_X(j, 0, V_COLUMNS) V(i, j) -= times(A(i, k), V(k, j));
}

bool is_singular()
{
    float sum = 0.0;
    FOR(j, 0, N) sum += VECTOR(SENSITIVITY, j);
    // Each element is rounded up to N times. The bound is about ten standard deviations of the error.
    return STATE(SIGN) == 0.0 || !gb_is_finite(sum) || sum * float(N + 6) * (EPSILON * EPSILON) > 0.25;
}

// Stores the columns that V holds, undoing the equilibration and the row permutation.
void store_solutions(int first)
{
#ifndef DETERMINANT
    if (is_leader && first + V_COLUMNS >= N && is_singular()) STATE(FAILED) = 1.0;
    synchronize();
#ifdef SOLVE
    FOR_Y(i, 0, N) FOR_X(j, 0, V_COLUMNS) {
        int column = first_rhs + first + j - N;
        if (first + j >= N && column < rhs_columns) STORE_DST(i, column, scaled(V(i, j), -VECTOR(COLUMN_SCALE, i)));
    }
#else
    FOR_X(j, first, min(first + V_COLUMNS, N)) FOR_Y(i, 0, N) {
        STORE_DST(i, origin(j), scaled(SOLUTION(i, j), -VECTOR(COLUMN_SCALE, i) - row_scale(j)));
    }
#endif
#endif
}

void substitute(int first)
{
    STEP(load_rhs(first));
    STEPS(k, N, forward(k));
    STEPS(k, N, backward(N - 1 - k, first));
    STEP(store_solutions(first));
}

void finish()
{
    report_failure();
#if defined(INVERT) && defined(IN_REGISTERS)
    // The first columns were stored before the failure was known. This overwrites them with NaN.
    if (has_failed()) FOR(i, 0, N) FOR(j, 0, N) STORE_DST(i, j, scalar(0.0));
#elif defined(DETERMINANT)
    if (!is_leader) return;
    // Multiply the pivots with the exponent kept apart, so that only the final result can overflow.
    Scalar product = scalar(STATE(SIGN));
    float power = 0.0;
    FOR(k, 0, N) {
        product = times(product, pivot_at(k));
        float e = exponent(product);
        product = scaled(product, -e);
        power += e + row_scale(k) + VECTOR(COLUMN_SCALE, k);
    }
    bool is_zero = is_singular();
#ifdef SECOND
    STORE_DST(0, 0, is_zero ? scalar(0.0) : phase(product));
    STORE_SECOND(0, 0, is_zero ? -GB_INF : gb_log(magnitude(product)) + power * GB_LN2);
#else
    STORE_DST(0, 0, is_zero ? scalar(0.0) : scaled(product, power));
#endif
#endif
}

void algorithm()
{
#ifdef SOLVE
    matrix = item / chunks;
    first_rhs = (item - matrix * chunks) * CHUNK_COLUMNS;
#endif
    STEP(load());
    STEP(equilibrate());
    STEPS(k, N, eliminate(k));
#ifdef IN_REGISTERS
    for (int first = 0; first < N + CHUNK_COLUMNS; ++first) substitute(first);
#else
    substitute(0);
#endif
    STEP(finish());
}
