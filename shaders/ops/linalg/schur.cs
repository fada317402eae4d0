// The complex Schur decomposition of a general square matrix: second = its eigenvalues, and the columns
// of dst = its eigenvectors. One invocation or one work group covers one matrix; see workspace.h.
//
// The matrix is permuted and balanced, and Givens rotations reduce it to Hessenberg form. The implicit
// single-shift QR algorithm then makes it upper triangular. V accumulates the rotations, B gets the
// eigenvectors of the triangular matrix by back substitution, and V B gives those of the input.
//
// Defines: those of matrix.h, always with COMPLEX; REAL_INPUT if no element has an imaginary part;
// SWEEPS, the number of QR steps after which it fails. Without DST there is no V or B.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/linalg/matrix.h"

#define N COLUMNS
#define LOW FREE_STATE  // the unreduced block that the next QR step works on is rows LOW to HIGH
#define HIGH (FREE_STATE + 1)
#define ITERATIONS (FREE_STATE + 2)  // QR steps since the last eigenvalue was found
#define NORM (FREE_STATE + 3)  // the largest norm1 of an element
#define ROUNDS_LEFT (FREE_STATE + 4)  // for isolate_eigenvalues
#define ROW FREE_VECTOR  // pack_row of e and the row's index in `src`; balancing divided the row by 2^e
#define CHANGE (FREE_VECTOR + 1)  // what the current round adds to a sort key or a balancing exponent
#define ROW_SIZE (FREE_VECTOR + 2)
#define COLUMN_SIZE COLUMN_SCALE
#define SORT_KEY ROW_SIZE  // only until balancing starts

// Balancing starts with the largest element near 2^96. That leaves room above for sums, and below
// for the small elements that it will scale up.
#define BALANCING_EXPONENT 96.0

float norm1(Scalar z) { return abs(z.x) + abs(z.y); }

void begin()
{
#ifdef DST
    set_v_to_identity();
#endif
    FOR_XY(i, 0, N) VECTOR(SORT_KEY, i) = 0.0;
    if (is_leader) STATE(ROUNDS_LEFT) = float(N);
}

// One round of the search in LAPACK's xGEBAL. Among the indices whose sort key is still 0, one whose
// row is zero off the diagonal goes to the bottom, and one whose column is goes to the top. Its
// diagonal element is then an eigenvalue that no rotation touches. Without this, rounding errors
// would move the eigenvalues of a lower triangular matrix by as much as their own size.
void isolate_eigenvalues()
{
    FOR_XY(i, 0, N) {
        bool has_row = false, has_column = false;
        FOR(j, 0, N) if (j != i && VECTOR(SORT_KEY, j) == 0.0) {
            has_row = has_row || exponent(A(i, j)) != ZERO_EXPONENT;
            has_column = has_column || exponent(A(j, i)) != ZERO_EXPONENT;
        }
        VECTOR(CHANGE, i) = VECTOR(SORT_KEY, i) != 0.0 ? 0.0 : !has_row ? 1.0 : !has_column ? -1.0 : 0.0;
    }
    synchronize();
    if (!is_leader) return;
    float found = 0.0;
    FOR(i, 0, N) {
        VECTOR(SORT_KEY, i) += VECTOR(CHANGE, i) * STATE(ROUNDS_LEFT);
        found += abs(VECTOR(CHANGE, i));
    }
    STATE(ROUNDS_LEFT) = found == 0.0 ? 0.0 : STATE(ROUNDS_LEFT) - 1.0;
}

int origin(int i) { return unpack_index(VECTOR(ROW, i)); }

// Sorts the rows and columns by key. It loads A again, since registers cannot be indexed at run time.
void permute()
{
    FOR_XY(i, 0, N) {
        int place = sorted_position(SORT_KEY, i);
        FOR(k, 0, N) if (k == place) VECTOR(ROW, k) = pack_row(0.0, i);
    }
    synchronize();
    // With loading and scaling in one loop, the Raspberry Pi 5's compiler hangs for some N.
    if (is_finite_input()) FOR_Y(i, 0, N) FOR_X(j, 0, N) A(i, j) = source(origin(i), origin(j));
    scale_matrix(BALANCING_EXPONENT - STATE(SCALE));
}

// One round of balancing: a diagonal similarity transform by powers of two, which brings each row's
// 1-norm towards its column's. All indices are updated at once, so each goes only part of the way.
// Balancing costs the eigenvectors accuracy, so rows and columns that add little to the norm are left
// alone.
void balance()
{
    FOR_XY(i, 0, N) {
        float row = 0.0, column = 0.0;
        FOR(j, 0, N) {
            row += norm1(A(i, j));
            column += norm1(A(j, i));
        }
        VECTOR(ROW_SIZE, i) = row;
        VECTOR(COLUMN_SIZE, i) = column;
    }
    synchronize();
    FOR_XY(i, 0, N) {
        float minimum = 1e-36;
        FOR(j, 0, N) minimum = max(minimum, sqrt(VECTOR(ROW_SIZE, j)) * sqrt(VECTOR(COLUMN_SIZE, j)) / 16.0);
        float change = trunc((log2(VECTOR(ROW_SIZE, i) + minimum) - log2(VECTOR(COLUMN_SIZE, i) + minimum)) / 3.0);
        VECTOR(CHANGE, i) = change;
        VECTOR(ROW, i) += pack_row(change, 0);
    }
    synchronize();
    FOR_Y(i, 0, N) FOR_X(j, 0, N) A(i, j) = scaled(A(i, j), VECTOR(CHANGE, j) - VECTOR(CHANGE, i));
}

// Scales the balanced matrix so that NORM is between 1 and 2, and sets up the QR iteration.
void rescale()
{
    FOR_XY(i, 0, N) {
        float row = 0.0;
        FOR(j, 0, N) row = max(row, norm1(A(i, j)));
        VECTOR(ROW_SIZE, i) = row;
    }
    synchronize();
    float norm = 0.0;
    FOR(i, 0, N) norm = max(norm, VECTOR(ROW_SIZE, i));
    scale_matrix(-exponent(norm));
    if (!is_leader) return;
    STATE(SCALE) += exponent(norm) - BALANCING_EXPONENT;
    STATE(NORM) = scaled(norm, -exponent(norm));
    STATE(HIGH) = float(N - 1);
    STATE(ITERATIONS) = 0.0;
}

// Applies a Givens rotation to rows and columns k and k + 1, as a similarity transform. It is the one
// that turns the vector (f, g) into (r, 0). If that vector lies in a column of A, `column` names it,
// and its zero is stored exactly. Otherwise `column` is -1.
void apply_givens(int k, Scalar f, Scalar g, int column)
{
    vec2 legs = vec2(magnitude(f), magnitude(g));
    legs = gb_is_zero(legs.y) ? vec2(1.0, 0.0) : normalize(legs / max(legs.x, legs.y));
    Rotation r = rotation(-legs.y * times(conjugate(phase(g)), phase(f)), legs.x), left = for_rows(r);
    synchronize();
    FOR_XY(j, 0, N) {
        ROTATE(left, A(k, j), A(k + 1, j));
        if (j == column) A(k + 1, j) = scalar(0.0);
    }
    synchronize();
    FOR_XY(i, 0, N) {
        ROTATE(r, A(i, k), A(i, k + 1));
#ifdef DST
        ROTATE(r, V(i, k), V(i, k + 1));
#endif
    }
    synchronize();
}

void clear_below(int k, int column) { apply_givens(k, A(k, column), A(k + 1, column), column); }
void make_hessenberg(int j) { FOR_UNROLLED(up, 0, N - 2 - j, clear_below(N - 2 - up, j)); }

// Zeroes negligible subdiagonal elements, and finds the last unreduced block. HIGH is 0 once the matrix
// is triangular.
void deflate()
{
    if (!is_leader) return;
    int low = 0, high = 0, start = 0;
    FOR(k, 1, N) {
        float diagonal = max(norm1(A(k - 1, k - 1)) + norm1(A(k, k)), 1e-4 * STATE(NORM));
        if (norm1(A(k, k - 1)) <= max(0.5 * EPSILON * diagonal, NEGLIGIBLE)) {
            A(k, k - 1) = scalar(0.0);
            start = k;
        } else {
            low = start;
            high = k;
        }
    }
    STATE(ITERATIONS) = float(high) == STATE(HIGH) ? STATE(ITERATIONS) + 1.0 : 1.0;
    STATE(LOW) = float(low);
    STATE(HIGH) = float(high);
}

// Either of the two square roots.
Scalar square_root(Scalar z)
{
    float larger = sqrt(0.5 * (magnitude(z) + abs(z.x))), smaller = 0.5 * z.y / max(larger, NEGLIGIBLE);
    return z.x >= 0.0 ? vec2(larger, smaller) : vec2(smaller, larger);
}

// The eigenvalue of [[a, b], [c, d]] that is nearer to d. Every tenth iteration takes an exceptional
// shift instead, which breaks cycles.
Scalar wilkinson_shift(Scalar a, Scalar b, Scalar c, Scalar d)
{
    if (int(STATE(ITERATIONS)) % 10 == 0) return d + norm1(c) * vec2(0.75, 0.4);
    float size = norm1(a - d) + norm1(b) + norm1(c);
    Scalar gap = 0.5 * (a - d) / size, product = times(b / size, c / size);
    Scalar root = square_root(times(gap, gap) + product);
    Scalar sum = gap + phase(dot(gap, root)) * root;
    return norm1(sum) < NEGLIGIBLE ? d : d - size * quotient(product, sum);
}

// The rotation at k == low applies the shift, which makes a bulge below the subdiagonal. Each later one
// moves the bulge down a row.
void chase_bulge(int k, int low, Scalar shift)
{
    int before = max(k - 1, 0);
    Scalar f = k == low ? A(k, k) - shift : A(k, before), g = k == low ? A(k + 1, k) : A(k + 1, before);
    apply_givens(k, f, g, k == low ? -1 : before);
}

void qr_step()
{
    int low = int(STATE(LOW)), high = int(STATE(HIGH));
    Scalar shift = scalar(0.0);
    FOR(k, 1, N) if (k == high) shift = wilkinson_shift(A(k - 1, k - 1), A(k - 1, k), A(k, k - 1), A(k, k));
    // NVIDIA rejects a constant index past an array's end, unless a constant bound rules it out.
    FOR_UNROLLED(k, 0, N - 1, if (k >= low && k < high) chase_bulge(k, low, shift));
    deflate();
}

#ifdef DST
// Computes row i of B. Where two eigenvalues are equal, their difference is taken to be a rounding
// error. A column that grows large is scaled down, so that it cannot overflow.
void back_substitute(int i)
{
    FOR_XY(j, i, N) {
        Scalar sum = scalar(0.0), gap = A(j, j) - A(i, i);
        FOR(k, i + 1, j + 1) sum += times(A(i, k), B(k, j));
        float minimum = max(EPSILON * max(norm1(A(j, j)), 1e-4 * STATE(NORM)), NEGLIGIBLE);
        Scalar x = i == j ? scalar(1.0) : quotient(sum, norm1(gap) < minimum ? scalar(minimum) : gap);
        B(i, j) = x;
        if (norm1(x) > 1e4) FOR(k, i, j + 1) B(k, j) /= norm1(x);
    }
}

// Replaces column j of V by that of V B, and undoes the balancing. B is upper triangular, so this works
// in place from the last column to the first.
void transform_back(int j)
{
    FOR_XY(i, 0, N) {
        Scalar sum = scalar(0.0);
        FOR(k, 0, j + 1) sum += times(V(i, k), B(k, j));
        V(i, j) = scaled(sum, unpack_exponent(VECTOR(ROW, i)));
    }
}
#endif

// The complex shifts leave rounding errors in the imaginary parts of a real matrix's real eigenvalues.
// An imaginary part that small is dropped, unless another eigenvalue is clearly its conjugate.
bool is_real(int j)
{
#ifdef REAL_INPUT
    Scalar z = A(j, j);
    float mismatch = abs(z.y);
    FOR(k, 0, N) mismatch = min(mismatch, norm1(A(k, k) - conjugate(z)));
    bool has_conjugate = abs(z.y) > 100.0 * (mismatch + EPSILON * abs(z.x));
    return !has_conjugate && abs(z.y) <= 4.0 * sqrt(float(N)) * EPSILON * STATE(NORM);
#else
    return false;
#endif
}

void store_column(int j)
{
#ifdef DST
    // As in LAPACK, an eigenvector has length 1, and its largest element is real.
    Scalar largest = scalar(0.0);
    FOR(i, 0, N) if (magnitude(V(i, j)) > magnitude(largest)) largest = V(i, j);
    float sum = 0.0;
    FOR(i, 0, N) {
        V(i, j) = quotient(V(i, j), largest);
        sum += squared(V(i, j));
    }
    FOR(i, 0, N) STORE_DST(origin(i), j, V(i, j) / sqrt(sum));
#endif
    STORE_SECOND(0, j, scaled(is_real(j) ? scalar(A(j, j).x) : A(j, j), STATE(SCALE)));
}

void finish()
{
    if (is_leader && STATE(HIGH) != 0.0) STATE(FAILED) = 1.0;
    synchronize();
    FOR_XY(j, 0, N) store_column(j);
}

void algorithm()
{
    STEP(load());
    STEP(begin());
    ITERATE(unused, 1, N, STATE(ROUNDS_LEFT) != 0.0, isolate_eigenvalues());
    STEP(permute());
    ITERATE(unused, 1, balancing_rounds, true, balance());
    STEP(rescale());
    STEPS(j, max(N - 2, 0), make_hessenberg(j));
    STEP(deflate());
    ITERATE(unused, 1, SWEEPS, STATE(HIGH) != 0.0, qr_step());
#ifdef DST
    STEPS(k, N, back_substitute(N - 1 - k));
    STEPS(k, N, transform_back(N - 1 - k));
#endif
    STEP(finish());
}
