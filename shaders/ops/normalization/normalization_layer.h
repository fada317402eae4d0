// Normalization in one pass, with no tensor of squares.
//
// The window is a rectangle in x and y; z counts separate images. For cross-map normalization the
// host makes x the position in a plane and y the channel. One invocation covers a few columns and
// walks down `run` rows with the window in registers, so it reads each row once. It adds the window
// up afresh at each row: a running sum would lose small values after a large one.
//
// Defines:
//   DTYPE               of both tensors
//   ACCESS              which columns an invocation covers:
//     VECTOR            four that make one aligned vector
//     PAIRS             the two halves in one word of dst. Rows start at either half of a word, so it
//                       keeps three columns, and each row picks two of them
//     SPREAD            four that lie `spacing` apart, so that neighbouring invocations still touch
//                       neighbouring elements
//     ADJACENT          four neighbours, loaded one by one; wide windows share most of their loads
//   RADIUS_X, RADIUS_Y  the radii as constants, in place of the uniform `radius`. Without RADIUS_Y,
//                       each result reloads its window's rows; without both, every element
//   AHEAD               rows that are loaded together, to hide the latency of memory
//   RELOADS             only the rows' sums of squares stay in registers, and each centre is read again
//   TEXELS              src is read through a buffer texture, which needs VECTOR and float32
//   QUARTERS            see normalized.h

#include "helpers_typed_cs.h"

#define VECTOR 0
#define PAIRS 1
#define SPREAD 2
#define ADJACENT 3

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes src_attrs;
    Tensor3DAttributes dst_attrs;
    ivec2 src_size;
    ivec2 dst_size;
    ivec2 dst_origin;  // in src, which is larger where it holds the halo of a split tensor
    ivec2 radius;
    uvec3 grid;        // invocations across a row, runs down an image, images
    int run, spacing;
    float coeff, kappa, beta;
};

#if ACCESS != VECTOR
#define ELEMENT uint
#define SHIFT 2
#elif DTYPE == DTYPE_FLOAT16
#define ELEMENT uvec2
#define SHIFT 3
#else
#define ELEMENT vec4
#define SHIFT 4
#endif
#ifdef TEXELS
uniform highp samplerBuffer gb_texels;
const uint src_shift = 4u;
#define LOAD_VECTOR(offset) texelFetch(gb_texels, int(offset))
#else
TENSOR_DECLARATION(1, srcBuffer, ELEMENT, src_ptr, src_shift, SHIFT, readonly);
#define LOAD_VECTOR(offset) LOAD(src_ptr, offset)
#endif
TENSOR_DECLARATION(2, dstBuffer, ELEMENT, dst_ptr, dst_shift, SHIFT, restrict);

Tensor3DIterator src, dst;  // at the start of this invocation's image
ivec4 columns;              // of dst

// Rows and columns outside src read as zero. Their address is clamped rather than skipped, so that
// no branch keeps loads from being in flight together.
vec4 load(int dx, int y)
{
    ivec4 x = columns + dst_origin.x + dx, safe_x = clamp(x, 0, src_size.x - 1);
    int safe_y = clamp(y, 0, src_size.y - 1);
#if ACCESS == VECTOR
    ELEMENT stored = LOAD_VECTOR(TENSOR3D_OFFSET(src, safe_x.x, safe_y, 0));
#if DTYPE == DTYPE_FLOAT16
    vec4 values = unpack4_half(stored);
#else
    vec4 values = stored;
#endif
    return y == safe_y && (dx == 0 || x.x == safe_x.x) ? values : vec4(0.0);
#else
    vec4 values;
    for (int lane = 0; lane < 4; ++lane) {
        uint at = tensor3D_offset_in_bytes(src, safe_x[lane], safe_y, 0);
        float value = LOAD_TYPED(float, DTYPE, src_ptr, at);
        bool is_own = dx == 0 && ACCESS == SPREAD;  // then it is inside the row, or never stored
        values[lane] = y == safe_y && (is_own || x[lane] == safe_x[lane]) ? value : 0.0;
    }
    return values;
#endif
}

#include "ops/normalization/normalized.h"

void store(int y, vec4 x, vec4 sum)
{
#if ACCESS == PAIRS
    uint at = tensor3D_offset_in_bytes(dst, columns.y, y, 0);
    bool is_early = (at & 2u) != 0u;
    int column = is_early ? columns.x : columns.y;
    uint word = gb_pack2(normalized(is_early ? x.xyxy : x.yzyz, is_early ? sum.xyxy : sum.yzyz).xy);
    if (column >= 0 && column + 1 < dst_size.x) {
        STORE(dst_ptr, at >> 2, word);
    } else if (column < dst_size.x) {  // the word's other half is not this row's
        GB_STORE_BITS(DTYPE, dst_ptr, column < 0 ? at : at & ~3u, column < 0 ? word >> 16 : word & 0xffffu);
    }
#elif ACCESS != VECTOR
    x = normalized(x, sum);
    for (int lane = 0; lane < 4; ++lane) {
        uint at = tensor3D_offset_in_bytes(dst, columns[lane], y, 0);
        if (columns[lane] < dst_size.x) STORE_TYPED(DTYPE, dst_ptr, at, x[lane]);
    }
#elif DTYPE == DTYPE_FLOAT16
    STORE_PACK4_HALF(dst_ptr, TENSOR3D_OFFSET(dst, columns.x, y, 0), normalized(x, sum));
#else
    STORE(dst_ptr, TENSOR3D_OFFSET(dst, columns.x, y, 0), normalized(x, sum));
#endif
}

#ifdef RADIUS_X

#if ACCESS == VECTOR || ACCESS == ADJACENT

#define BEFORE ((RADIUS_X + 3) / 4 * 4)
#define STRETCH (2 * BEFORE + 4)

// STRETCH consecutive values, starting BEFORE columns before this invocation's.
void load_stretch(int y, out float stretch[STRETCH])
{
    for (int k = 0; k < STRETCH; k += 4) {
        vec4 values = load(k - BEFORE, y);
        for (int lane = 0; lane < 4; ++lane) stretch[k + lane] = values[lane];
    }
}

#elif ACCESS == PAIRS

#define BEFORE RADIUS_X
#define STRETCH (2 * BEFORE + 4)

// As above, but the last value may be wrong: only the unused fourth lane reads it.
void load_stretch(int y, out float stretch[STRETCH])
{
    int first = columns.x + dst_origin.x - BEFORE, safe_y = clamp(y, 0, src_size.y - 1);
    int row = int(tensor3D_offset_in_bytes(src, 0, safe_y, 0)) >> 1, start = row + first;  // in halves
    uint next = 0u;
    for (int k = STRETCH - 2; k >= 0; k -= 2) {
        uint word = LOAD(src_ptr, clamp((start + k) >> 1, row >> 1, (row + src_size.x - 1) >> 1));
        uint inside = (uint(first + k) < uint(src_size.x) ? 0xffffu : 0u)
                    | (uint(first + k + 1) < uint(src_size.x) ? 0xffff0000u : 0u);
        uint pair = (start & 1) == 0 ? word : word >> 16 | next << 16;
        vec2 values = gb_unpack2(y == safe_y ? pair & inside : 0u);
        stretch[k] = values.x;
        stretch[k + 1] = values.y;
        next = word;
    }
}

#endif

// The values in a row, and for each the sum of squares over its window within that row.
void read_row(int y, out vec4 values, out vec4 energy)
{
#if ACCESS == SPREAD
    values = load(0, y);
    energy = values * values;
    for (int dx = 1; dx <= RADIUS_X; ++dx) {
        vec4 left = load(-dx, y), right = load(dx, y);
        energy += left * left + right * right;
    }
#else
    float stretch[STRETCH];
    load_stretch(y, stretch);
    for (int lane = 0; lane < 4; ++lane) {
        values[lane] = stretch[BEFORE + lane];
        energy[lane] = values[lane] * values[lane];
        for (int dx = 1; dx <= RADIUS_X; ++dx) {
            float left = stretch[BEFORE + lane - dx], right = stretch[BEFORE + lane + dx];
            energy[lane] = energy[lane] + left * left + right * right;
        }
    }
#endif
}

#endif

#if defined(RELOADS)

// The first iterations only fill the window. If they were peeled off, the compiler would start all
// their loads at once, and spill.
void slide(int first, int stop)
{
    const int kept = 2 * RADIUS_Y;
    vec4 above[kept], values, energy;
    for (int k = 0; k < kept; ++k) above[k] = vec4(0.0);
    for (int y = first - kept; y < stop; ++y) {
        read_row(dst_origin.y + y + RADIUS_Y, values, energy);
        vec4 sum = energy;
        for (int k = 0; k < kept; k += 2) sum += above[k] + above[k + 1];
        for (int k = 1; k < kept; ++k) above[k - 1] = above[k];
        above[kept - 1] = energy;
        if (y >= first) store(y, load(0, dst_origin.y + y), sum);
    }
}

#elif defined(RADIUS_Y)

void slide(int first, int stop)
{
    const int kept = 2 * RADIUS_Y;
    vec4 values[kept + AHEAD], energy[kept + AHEAD];  // slot k holds row y - RADIUS_Y + k
    int top = dst_origin.y - RADIUS_Y;
    for (int k = 0; k < kept; ++k) read_row(top + first + k, values[k], energy[k]);
    for (int y = first; y < stop; y += AHEAD) {
        for (int k = kept; k < kept + AHEAD; ++k) read_row(top + y + k, values[k], energy[k]);
        for (int row = 0; row < AHEAD; ++row) {
            // The rows are summed in pairs, which the result two rows further down can reuse.
            vec4 sum = energy[row + kept];
            for (int k = 0; k < kept; k += 2) sum += energy[row + k] + energy[row + k + 1];
            if (y + row < stop) store(y + row, values[row + RADIUS_Y], sum);
        }
        for (int k = 0; k < kept; ++k) {
            values[k] = values[k + AHEAD];
            energy[k] = energy[k + AHEAD];
        }
    }
}

#elif defined(RADIUS_X)

// The host gives each invocation one row.
void slide(int row, int stop)
{
    vec4 centre = vec4(0.0), sum = centre, values, energy;
    for (int dy = -radius.y; dy <= radius.y; ++dy) {
        read_row(dst_origin.y + row + dy, values, energy);
        sum += energy;
        centre = dy == 0 ? values : centre;
    }
    store(row, centre, sum);
}

#else

// The host gives each invocation one row, and a window that stays within llvmpipe's loop limit.
void slide(int row, int stop)
{
    int y = dst_origin.y + row;
    vec4 sum = vec4(0.0), part = sum;
    ivec2 at = -radius;
    for (int k = 1; at.y <= radius.y; ++k) {
        vec4 near = load(at.x, y + at.y);
        part += near * near;
        // In batches, so that rounding errors do not pile up over a long window.
        sum += (k & 127) == 0 ? part : vec4(0.0);
        part = (k & 127) == 0 ? vec4(0.0) : part;
        at = at.x == radius.x ? ivec2(-radius.x, at.y + 1) : ivec2(at.x + 1, at.y);
    }
    store(row, load(0, y), sum + part);
}

#endif

void main()
{
    uint line = gl_GlobalInvocationID.x / grid.x, image = line / grid.y;
    if (image >= grid.z) return;
    int across = int(gl_GlobalInvocationID.x - line * grid.x), first = int(line - image * grid.y) * run;
#if ACCESS == PAIRS
    columns = 2 * across + ivec4(-1, 0, 1, 2);
#elif ACCESS == SPREAD
    columns = across + across / spacing * (3 * spacing) + spacing * ivec4(0, 1, 2, 3);
#else
    columns = 4 * across + ivec4(0, 1, 2, 3);
#endif
    src = CONVERT_TO_TENSOR3D_ITERATOR_NO_STEP(src_attrs, src_shift);
    dst = CONVERT_TO_TENSOR3D_ITERATOR_NO_STEP(dst_attrs, dst_shift);
    TENSOR_ITERATOR_ADVANCE_IN_BYTES(src, image * src_attrs.stride_z);
    TENSOR_ITERATOR_ADVANCE_IN_BYTES(dst, image * dst_attrs.stride_z);
    slide(first, min(first + run, dst_size.y));
}
