// What all factorizations share: their tensors, loading the input into A, and reporting failure.
//
// Defines: those of workspace.h, and
//   HERMITIAN                read only the lower triangle of `src`, and mirror it
//   DST, SECOND              the element types of the results `dst` and `second`, where they exist
//   DST_SHIFT, SECOND_SHIFT  log2 of the bytes in those elements

#ifndef GB_LINALG_MATRIX_H
#define GB_LINALG_MATRIX_H

#include "ops/linalg/workspace.h"

TENSOR_DECLARATION(0, srcBuffer, Scalar, src_ptr, src_shift, SCALAR_SHIFT, restrict readonly);
#ifdef DST
TENSOR_DECLARATION(1, dstBuffer, DST, dst_ptr, dst_shift, DST_SHIFT, restrict writeonly);
#endif
#ifdef SECOND
TENSOR_DECLARATION(2, secondBuffer, SECOND, second_ptr, second_shift, SECOND_SHIFT, restrict writeonly);
#endif

// These store NaN instead of the value if the factorization has failed.
#define STORE_DST(i, j, value) dst_ptr[AT(dst_attrs, dst_shift, i, j)] = has_failed() ? DST(GB_NAN) : (value)
#define STORE_SECOND(i, j, value) \
    second_ptr[AT(second_attrs, second_shift, i, j)] = has_failed() ? SECOND(GB_NAN) : (value)

// Slots of STATE. Slot 0 is reserved for report_failure, and a shader numbers its own from FREE_STATE.
#define FAILED 1
#define SCALE 2  // the largest exponent in the matrix
#define FREE_STATE 3

// Slots of VECTOR. A shader numbers its own from FREE_VECTOR.
#define COLUMN_SCALE 0  // the largest exponent in each column
#define FREE_VECTOR 1

bool has_failed() { return STATE(FAILED) != 0.0; }
bool is_finite_input() { return STATE(SCALE) < INF_EXPONENT; }

// Writes the flag that makes the host raise LinAlgError. Input that is not finite only gives NaN.
void report_failure()
{
#ifdef REPORTS
    if (is_leader) work_ptr[item * workspace_size] = scalar(has_failed() && is_finite_input() ? 1.0 : 0.0);
#endif
}

// One float holds a row's scale exponent and its index before a permutation, which saves a register
// for each row. Indices are below 128.
float pack_row(float power, int index) { return 128.0 * power + float(index); }
float unpack_exponent(float row) { return floor(row * (1.0 / 128.0)); }
int unpack_index(float row) { return int(row) & 127; }

Scalar source(int i, int j)
{
#ifdef HERMITIAN
    Scalar x = src_ptr[AT(src_attrs, src_shift, max(i, j), min(i, j))];
    return i == j ? scalar(real(x)) : i < j ? conjugate(x) : x;
#else
    return src_ptr[AT(src_attrs, src_shift, i, j)];
#endif
}

void load_column(int j)
{
    float largest = ZERO_EXPONENT;
    FOR_Y(i, 0, j < COLUMNS ? ROWS : 0) {
        Scalar x = source(i, j);
        A(i, j) = x;
        largest = max(largest, exponent(x));
    }
    largest = reduce_y(vec4(0.0, 0.0, 0.0, largest)).w;
    if (is_y_leader && j < COLUMNS) VECTOR(COLUMN_SCALE, j) = largest;
}

// Copies `src` to A, and finds COLUMN_SCALE and SCALE. A matrix with an infinity or a NaN is marked as
// failed and replaced by zeros, so that the algorithm never meets such values.
void load()
{
    FOR_X_UNIFORM(j, COLUMNS, load_column(j));
    synchronize();
    if (is_leader) {
        float largest = ZERO_EXPONENT;
        FOR(j, 0, COLUMNS) largest = max(largest, VECTOR(COLUMN_SCALE, j));
        STATE(SCALE) = largest;
        STATE(FAILED) = largest < INF_EXPONENT ? 0.0 : 1.0;
    }
    synchronize();
    FOR_Y(i, 0, ROWS) FOR_X(j, 0, COLUMNS) A(i, j) = is_finite_input() ? A(i, j) : scalar(0.0);
}

// Multiplies A by 2^power.
void scale_matrix(float power) { FOR_Y(i, 0, ROWS) FOR_X(j, 0, COLUMNS) A(i, j) = scaled(A(i, j), power); }

// Where a stable ascending sort would put element i of a vector.
int sorted_position(int slot, int i)
{
    float key = VECTOR(slot, i);
    int place = 0;
    FOR(k, 0, COLUMNS) place += VECTOR(slot, k) < key || (VECTOR(slot, k) == key && k < i) ? 1 : 0;
    return place;
}

void set_v_to_identity() { FOR_Y(i, 0, COLUMNS) FOR_X(j, 0, COLUMNS) V(i, j) = identity(i, j); }

#endif
