// The parallel Jacobi method, for Hermitian eigenproblems and the SVD. One invocation or one work group
// covers one matrix; see workspace.h.
//
// It rotates pairs of columns of A, and accumulates the rotations in V. A sweep visits all pairs in
// round-robin order, so the pairs of one round are disjoint and rotate in parallel.
//
// With HERMITIAN it is two-sided: rows rotate too, until A is diagonal. Then second = the eigenvalues
// in ascending order, and dst = the eigenvectors.
//
// Otherwise it is one-sided (Hestenes): it ends when the columns of A are orthogonal. Then second = the
// singular values in descending order. The first ROWS rows of dst are those columns, which are
// multiples of U's, and the next COLUMNS rows are V^H.
//
// Defines: those of matrix.h; SWEEPS, the number of sweeps after which it fails. Without DST there is
// no V.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/linalg/matrix.h"

#define N COLUMNS
#define PAIRS ((N + 1) / 2)
#define ROUNDS (2 * PAIRS - 1)
#define IS_ACTIVE FREE_STATE  // whether the last sweep found a pair that had not converged
#define PAIR_IS_ACTIVE FREE_VECTOR
#define VALUE (FREE_VECTOR + 1)
#define V_LENGTH (FREE_VECTOR + 2)

// The two columns of a pair. The last column stays in pair 0 while the others circle. If N is odd, that
// column is a dummy.
ivec2 pair_columns(int round_, int pair)
{
    int p = round_ + pair, q = round_ - pair;
    return ivec2(p < ROUNDS ? p : p - ROUNDS, pair == 0 ? ROUNDS : q < 0 ? q + ROUNDS : q);
}

void begin()
{
    // Bring the largest element to between 1 and 2, so that no square overflows.
    scale_matrix(-STATE(SCALE));
#ifdef DST
    set_v_to_identity();
#endif
    FOR_XY(pair, 0, PAIRS) VECTOR(PAIR_IS_ACTIVE, pair) = 0.0;
    if (is_leader) STATE(IS_ACTIVE) = 1.0;
}

// Finds the rotation that diagonalizes [[alpha, gamma], [conj(gamma), beta]], and applies it to the
// pair's columns. That 2x2 matrix is part of A with HERMITIAN, and otherwise holds the columns' dot
// products. A gamma at the level of `noise` is a rounding error, and one above `tolerance` calls for
// another sweep.
void rotate_columns(int round_, int pair)
{
    int p = pair_columns(round_, pair).x, q = pair_columns(round_, pair).y;
    bool exists = pair < PAIRS && q < N;
#ifdef HERMITIAN
    // Idle invocations read A(0, 0), since skipping the reads makes the Raspberry Pi 5's compiler
    // hang. If the round takes several batches of pairs, the previous one may still be writing it.
#ifndef IN_REGISTERS
    if (PAIRS > GRID_COLUMNS) synchronize();
#endif
    p = exists ? p : 0;
    q = exists ? q : 0;
    float alpha = real(A(p, p)), beta = real(A(q, q));
    Scalar gamma = A(p, q);
    synchronize();
    float noise = max(EPSILON * sqrt(abs(alpha)) * sqrt(abs(beta)), NEGLIGIBLE), tolerance = noise;
#else
    float alpha = 0.0, beta = 0.0;
    Scalar gamma = scalar(0.0);
    FOR_Y(i, 0, exists ? ROWS : 0) {
        Scalar x = A(i, p), y = A(i, q);
        alpha += squared(x);
        beta += squared(y);
        gamma += times(conjugate(x), y);
    }
    vec4 sums = reduce_y(vec4(alpha, beta, real(gamma), 0.0));
    alpha = sums.x;
    beta = sums.y;
#ifdef COMPLEX
    sums.w = reduce_y(vec4(imaginary(gamma), 0.0, 0.0, 0.0)).x;
#endif
    gamma = scalar(sums.z, sums.w);
    float noise = min(alpha, beta) > NEGLIGIBLE ? EPSILON * sqrt(alpha) * sqrt(beta) : 1.0;
    float tolerance = noise * (1.0 + sqrt(float(ROWS)));
#endif
    if (!exists) return;
    float size = magnitude(gamma), gap = 0.5 * (beta - alpha), larger = max(max(size, abs(gap)), noise);
    vec2 legs = vec2(size, abs(gap)) / larger;
    float tangent = phase(gap) * legs.x / max(legs.y + length(legs), 0.25);
    tangent = size > 0.25 * noise ? tangent : 0.0;
    float cosine = inversesqrt(1.0 + tangent * tangent);
    Rotation r = rotation(tangent * cosine * phase(gamma), cosine);
    if (is_y_leader && size > tolerance) VECTOR(PAIR_IS_ACTIVE, pair) = 1.0;
#ifdef HERMITIAN
    if (is_y_leader) {
        // Keep the rotation and the two new diagonal elements for rotate_rows.
        B(0, pair) = r.sine;
        B(1, pair) = scalar(r.versine);
        B(2, pair) = scalar(alpha - tangent * size);
        B(3, pair) = scalar(beta + tangent * size);
    }
#endif
    FOR_Y(i, 0, ROWS) ROTATE(r, A(i, p), A(i, q));
#ifdef DST
    FOR_Y(i, 0, N) ROTATE(r, V(i, p), V(i, q));
#endif
}

#ifdef HERMITIAN
// Applies the pair's rotation to its rows. The 2x2 block where they cross its columns is set from the
// closed form, which is more accurate than rotating it.
void rotate_rows(int round_, int pair)
{
    int p = pair_columns(round_, pair).x, q = pair_columns(round_, pair).y;
    if (q >= N) return;
    Rotation r = for_rows(Rotation(B(0, pair), real(B(1, pair))));
    Scalar new_p = scalar(real(B(2, pair))), new_q = scalar(real(B(3, pair)));
    FOR_X(j, 0, N) {
        Scalar x = A(p, j), y = A(q, j);
        ROTATE(r, x, y);
        A(p, j) = j == p ? new_p : j == q ? scalar(0.0) : x;
        A(q, j) = j == q ? new_q : j == p ? scalar(0.0) : y;
    }
}
#endif

void run_round(int round_)
{
    FOR_X_UNIFORM(pair, PAIRS, rotate_columns(round_, pair));
    synchronize();
#ifdef HERMITIAN
    FOR_Y(pair, 0, PAIRS) rotate_rows(round_, pair);
#endif
    if (is_leader && round_ == ROUNDS - 1) {
        float is_active = 0.0;
        FOR(pair, 0, PAIRS) {
            is_active += VECTOR(PAIR_IS_ACTIVE, pair);
            VECTOR(PAIR_IS_ACTIVE, pair) = 0.0;
        }
        STATE(IS_ACTIVE) = is_active;
    }
}

// Finds the values to sort by, and the lengths of V's columns, which rounding has moved away from 1.
void compute_values()
{
    FOR_XY(j, 0, N) {
#ifdef HERMITIAN
        VECTOR(VALUE, j) = real(A(j, j));
#else
        float power = ZERO_EXPONENT, sum = 0.0;
        FOR(i, 0, ROWS) power = max(power, exponent(A(i, j)));
        FOR(i, 0, ROWS) sum += squared(scaled(A(i, j), -power));
        VECTOR(VALUE, j) = -scaled(sqrt(sum), power);  // negated, to sort the largest first
#endif
#ifdef DST
        float length_squared = 0.0;
        FOR(i, 0, N) length_squared += squared(V(i, j));
        VECTOR(V_LENGTH, j) = sqrt(length_squared);
#endif
    }
    if (is_leader && STATE(IS_ACTIVE) != 0.0) STATE(FAILED) = 1.0;
}

// Stores value j and its vectors at their sorted position.
void store_column(int j)
{
    if (j >= N) return;
    float value = VECTOR(VALUE, j);
    int place = sorted_position(VALUE, j);
#ifdef HERMITIAN
    if (is_y_leader) STORE_SECOND(0, place, scaled(value, STATE(SCALE)));
#ifdef DST
    FOR_Y(i, 0, N) STORE_DST(i, place, V(i, j) / VECTOR(V_LENGTH, j));
#endif
#else
    if (is_y_leader) STORE_SECOND(0, place, scaled(gb_abs(value), STATE(SCALE)));
#ifdef DST
    FOR_Y(i, 0, ROWS) STORE_DST(i, place, A(i, j));
    FOR_Y(i, 0, N) STORE_DST(ROWS + place, i, conjugate(V(i, j)) / VECTOR(V_LENGTH, j));
#endif
#endif
}

void algorithm()
{
    STEP(load());
    STEP(begin());
    ITERATE(round_, ROUNDS, SWEEPS, STATE(IS_ACTIVE) != 0.0, run_round(round_));
    STEP(compute_values());
    STEP(FOR_X_UNIFORM(j, N, store_column(j)));
}
