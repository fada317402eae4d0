// Gaussian elimination with partial pivoting, after scaling columns and then rows by powers of two.
//
// A becomes L and U, and V gets the inverse of their product, X. That tells whether the matrix is singular to
// working precision: rounding changes element (j, k) by some EPSILON times the terms of (LU)(j, k),
// and so the determinant, relatively, by X(k, j) times that. Unlike a condition number in a norm,
// this measure does not depend on how the rows and columns are scaled.
//
// Defines: those of matrix.h, and one of
//   SOLVE        dst = the solutions for SIDES columns of `rhs`
//   INVERT       dst = the inverse
//   DETERMINANT  dst = the determinant; with SECOND, its phase, and second = the log of its magnitude

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/linalg/matrix.h"

#ifdef SOLVE
TENSOR_DECLARATION(2, rhsBuffer, Scalar, rhs_ptr, rhs_shift, SCALAR_SHIFT, restrict readonly);
#endif

#define N COLUMNS
#define SIGN FREE_STATE  // of the permutation, or 0 after a zero pivot
#define ROW FREE_VECTOR  // 128 times a row's exponent, plus the place that it came from
#define SENSITIVITY (FREE_VECTOR + 1)

int first_rhs;  // the first column of `rhs` that this workspace has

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
    float best = 0.0;  // a magnitude, whose last 7 bits give way to the row
    FOR_Y(i, k, N) {
        uint size = max(floatBitsToUint(magnitude(A(i, k))) & 0x7fffff80u, 0x800000u);
        best = max(best, uintBitsToFloat(size + uint(127 - i)));
    }
    int pivot = 127 - int(floatBitsToUint(reduce_y(vec4(0.0, 0.0, 0.0, best)).w) & 127u);
    FOR(i, max(pivot, k + 1), min(pivot + 1, N)) if (i > k) {
        FOR_XY(j, 0, N) SWAP(Scalar, A(i, j), A(k, j));
        if (is_leader) {
            SWAP(float, VECTOR(ROW, i), VECTOR(ROW, k));
            STATE(SIGN) = -STATE(SIGN);
        }
    }
}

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

// The right sides are the N columns of the identity, and then those of `rhs`. V takes V_COLUMNS of
// them at a time, from `first` on: one in registers, and otherwise all.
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

void forward(int k) { FOR_Y(i, k + 1, N) FOR_X(j, 0, V_COLUMNS) V(i, j) -= times(A(i, k), V(k, j)); }

void backward(int k, int first)
{
    FOR_XY(j, 0, V_COLUMNS) V(k, j) = quotient(V(k, j), pivot_at(k));
    FOR_XY(j, first, min(first + V_COLUMNS, N)) {
        // An element of X may overflow and yet not count, as in a triangular matrix.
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
    // An element is rounded up to N times. The bound is some ten standard deviations of the error.
    return STATE(SIGN) == 0.0 || !gb_is_finite(sum) || sum * float(N + 6) * (EPSILON * EPSILON) > 0.25;
}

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
#if defined(INVERT) && defined(IN_REGISTERS)  // which stored columns before it could know
    if (has_failed()) FOR(i, 0, N) FOR(j, 0, N) STORE_DST(i, j, scalar(0.0));
#elif defined(DETERMINANT)
    if (!is_leader) return;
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
