// A matrix product or convolution (see ops/matmul/mobile.h) for phones and boards. It uses no shared
// memory, which on Mali and the Raspberry Pi is no faster than the cache.
//
// One invocation computes a register tile of ROWS (4 or 8) by 4. gl_WorkGroupID.y picks a part of
// k. `a` is packed into panels of ROWS rows, in which the rows of one k are contiguous, so each k
// takes one or two loads. With A_BITS, `a` is instead quantized, unpacked and contiguous along k;
// ROWS is then 4, and b is read in vec4s.
//
// Defines: ROWS. With WINDOW_X, STRIDE_X and DILATION_X, b is an image that holds its own padding,
// in aligned vectors. All taps of one line of the window then share the loads of that line.
// With HALF_RUN, both operands are float16 in vectors, and ops/matmul/half.h multiplies them.

#define COLUMNS 4
layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/matmul/mobile.h"

vec4 sums[ROWS];
int a_at = 0;  // in vectors

#ifndef A_BITS
// Loads the panel's ROWS elements of the next k.
vec4[ROWS / 4] next_a()
{
    vec4 a[ROWS / 4];
#if A_WIDTH == 8
    a = unpack8_half(a_ptr[a_at]);
#else
    for (int i = 0; i < ROWS / 4; ++i) a[i] = decode(A_DTYPE, a_ptr[a_at + i]);
#endif
    a_at += a_step;
    return a;
}

// Adds the products of the next k.
void accumulate(vec4 b)
{
    vec4 a[ROWS / 4] = next_a();
    for (int row = 0; row < ROWS; ++row) sums[row] += a[row / 4][row % 4] * b;
}
#endif

// The index of the vector in b at the top left of a quad's windows, in the channel that begins at
// k.
int first_line(Place place, int k, int stride_x, int planes_per_channel)
{
    int plane = take(k, per_channel) * planes_per_channel;
    return start_of(b_view, place.matrix) + place.left * stride_x + place.image * b_view.pixel.z
         + place.y * stride.y * b_view.pixel.y + plane * b_view.row >> 2;
}

// A scheduling fence. The break is never taken, but it gives each k of an unrolled loop its own
// basic block. Within one block, the compilers hoist the loads and products of all k, and spill.
#define FENCE(k, offset, end) if (offset > 0 && k + offset == end) break

#ifdef A_BITS
void multiply(Place place, int start, int end)
{
    Columns quad = b_columns(place.matrix, pixels_of(place));
    ivec4 at = a_rows(place.matrix, place.block * ROWS + LANES);
    for (int k = start; k < end; k += 4) {
        mat4 b = mat4(b_block(quad, k)[0], b_block(quad, k + 1)[0], b_block(quad, k + 2)[0], b_block(quad, k + 3)[0]);
        for (int row = 0; row < 4; ++row) {
            FENCE(k, row, end);
            sums[row] += b * read_a(at[row] + k);
        }
    }
}
#elif defined(HALF_RUN)
#include "ops/matmul/half.h"
#elif defined(WINDOW_X)
void multiply(Place place, int start, int end)
{
    int at = first_line(place, start, STRIDE_X, 1), line = 0;
    for (int k = start; k < end; k += WINDOW_X) {
        for (int x = 0; x < WINDOW_X; ++x) {
            FENCE(k, x, end);
            // The compiler loads each vector once.
#define PIXEL(n) decode(B_DTYPE, b_ptr[at + (n) / 4])[(n) % 4]
#define TAP(lane) PIXEL(LANES.lane * STRIDE_X + x * DILATION_X)
            accumulate(GB_EACH(vec4, TAP));
        }
        bool is_last = ++line == window_height;
        at += is_last ? b_steps.z : b_steps.y;
        line = is_last ? 0 : line;
    }
}
#else
void multiply(Place place, int start, int end)
{
    Columns quad = b_columns(place.matrix, pixels_of(place));
    for (int k = start; k < end; k += B_DEPTH) {
        mat4 b = b_block(quad, k);
        for (int d = 0; d < B_DEPTH; ++d) {
            FENCE(k, d, end);
            accumulate(b[d]);
        }
    }
}
#endif

void main()
{
    Place place = find_place();
    if (!place.exists) return;
    int start = int(gl_WorkGroupID.y) * part_length, top = place.block * ROWS;
    int count = min(rows - top, ROWS);
    Cursor cursor = cursor_of(place, top);
    a_at = start_of(a_view, place.matrix) + place.block * a_view.pixel.y + start * a_view.pixel.x;
    a_at >>= A_WIDTH == 8 ? 3 : 2;
    for (int i = 0; i < ROWS; ++i) sums[i] = vec4(0.0);
    multiply(place, start, min(start + part_length, inner));

    // An unrolled epilogue would spill, so this stays a loop that shifts each row's sums to index
    // 0.
    for (; count > 0; --count) {
        finish(sums[0], cursor);
        cursor.at += RESULT_STRIDES(row);
        --cursor.residual_rows;
        for (int i = 0; i < ROWS; ++i) sums[i] = sums[min(i + 1, ROWS - 1)];
    }
}
