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
#define SIGN OWN_STATE  // of the permutation, or 0 after a zero pivot
#define ROW OWN_VECTOR  // 128 times a row's exponent, plus the place that it came from
#define SENSITIVITY (OWN_VECTOR + 1)

int first_side;  // the first column of `rhs` that this workspace has

float row_scale(int i) { return unpack_exponent(VECTOR(ROW, i)); }
int origin(int i) { return unpack_index(VECTOR(ROW, i)); }

void equilibrate()
{
    EACH(i, 0, N) {
        float largest = OF_ZERO;
        FOR(j, 0, N) {
            float own = exponent(A(i, j));
            largest = max(largest, own == OF_ZERO ? own : own - VECTOR(COLUMN_SCALE, j));
        }
        VECTOR(ROW, i) = pack_row(largest, i);
        VECTOR(SENSITIVITY, i) = 0.0;
    }
    if (is_leader) STATE(SIGN) = 1.0;
    synchronize();
    DOWN(i, 0, N) ACROSS(j, 0, N) A(i, j) = scaled(A(i, j), -row_scale(i) - VECTOR(COLUMN_SCALE, j));
}

#define SWAP(type, x, y) GB_STATEMENT(type kept = x; x = y; y = kept)

void choose_pivot(int k)
{
    float best = 0.0;  // a magnitude, whose last 7 bits give way to the row
    DOWN(i, k, N) {
        uint size = max(floatBitsToUint(magnitude(A(i, k))) & 0x7fffff80u, 0x800000u);
        best = max(best, uintBitsToFloat(size + uint(127 - i)));
    }
    int pivot = 127 - int(floatBitsToUint(total(vec4(0.0, 0.0, 0.0, best)).w) & 127u);
    FOR(i, max(pivot, k + 1), min(pivot + 1, N)) if (i > k) {
        EACH(j, 0, N) SWAP(Scalar, A(i, j), A(k, j));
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
    EACH(i, k + 1, N) A(i, k) = quotient(A(i, k), pivot_at(k));
    synchronize();
    DOWN(i, k + 1, N) ACROSS(j, k + 1, N) A(i, j) -= times(A(i, k), A(k, j));
}

// The right sides are the N columns of the identity, and then those of `rhs`. V takes V_COLUMNS of
// them at a time, from `first` on: one in registers, and otherwise all.
#define SIDE(i, j) V(i, V_COLUMNS == 1 ? 0 : j)

void load_sides(int first)
{
    DOWN(i, 0, N) ACROSS(j, 0, V_COLUMNS) {
        Scalar x = identity(i, first + j);
#ifdef SOLVE
        int side = min(first_side + first + j - N, right_sides - 1);
        if (first + j >= N) x = scaled(rhs_ptr[AT(rhs_attrs, rhs_shift, origin(i), side)], -row_scale(i));
#endif
        V(i, j) = x;
    }
}

void forward(int k) { DOWN(i, k + 1, N) ACROSS(j, 0, V_COLUMNS) V(i, j) -= times(A(i, k), V(k, j)); }

void backward(int k, int first)
{
    EACH(j, 0, V_COLUMNS) V(k, j) = quotient(V(k, j), pivot_at(k));
    EACH(j, first, min(first + V_COLUMNS, N)) {
        // An element of X may overflow and yet not count, as in a triangular matrix.
        float weight = uintBitsToFloat(min(gb_size_bits(magnitude(SIDE(k, j))), 0x7d000000u));
        float sum = j <= k ? squared(weight * A(j, k)) : 0.0;
        FOR(t, 0, min(j, k + 1)) sum += squared(times(weight * A(j, t), A(t, k)));
        VECTOR(SENSITIVITY, j) += sum;
    }
    synchronize();
    DOWN(i, 0, k) ACROSS(j, 0, V_COLUMNS) V(i, j) -= times(A(i, k), V(k, j));
}

bool is_singular()
{
    float sum = 0.0;
    FOR(j, 0, N) sum += VECTOR(SENSITIVITY, j);
    // An element is rounded up to N times. The bound is some ten standard deviations of the error.
    return STATE(SIGN) == 0.0 || !gb_is_finite(sum) || sum * float(N + 6) * (EPSILON * EPSILON) > 0.25;
}

void store_sides(int first)
{
#ifndef DETERMINANT
    if (is_leader && first + V_COLUMNS >= N && is_singular()) STATE(FAILED) = 1.0;
    synchronize();
#ifdef SOLVE
    DOWN(i, 0, N) ACROSS(j, 0, V_COLUMNS) {
        int side = first_side + first + j - N;
        if (first + j >= N && side < right_sides) STORE_DST(i, side, scaled(V(i, j), -VECTOR(COLUMN_SCALE, i)));
    }
#else
    ACROSS(j, first, min(first + V_COLUMNS, N)) DOWN(i, 0, N) {
        STORE_DST(i, origin(j), scaled(SIDE(i, j), -VECTOR(COLUMN_SCALE, i) - row_scale(j)));
    }
#endif
#endif
}

void substitute(int first)
{
    STEP(load_sides(first));
    STEPS(k, N, forward(k));
    STEPS(k, N, backward(N - 1 - k, first));
    STEP(store_sides(first));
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
        float own = exponent(product);
        product = scaled(product, -own);
        power += own + row_scale(k) + VECTOR(COLUMN_SCALE, k);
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
    first_side = (item - matrix * chunks) * SIDES;
#endif
    STEP(load());
    STEP(equilibrate());
    STEPS(k, N, eliminate(k));
#ifdef IN_REGISTERS
    for (int first = 0; first < N + SIDES; ++first) substitute(first);
#else
    substitute(0);
#endif
    STEP(finish());
}
