// Normalization in one pass, with no tensor of squares.
//
// The window is a rectangle in x and y; z counts separate images. For cross-map normalization the
// host makes x the position in a plane and y the channel. One invocation covers four columns and
// walks down `run` rows with the window in registers, so it reads each row once. It adds the window
// up afresh at each row: a running sum would lose small values after a large one.
//
// Defines:
//   DTYPE               of both tensors
//   RADIUS_X, RADIUS_Y  if these are missing, the radii are uniforms and nothing is kept in registers
//   AHEAD               rows that are loaded together, to hide the latency of memory
//   VECTOR              the four columns are one aligned vector. Otherwise they lie a quarter of a
//                       row apart, so that neighbouring invocations still touch neighbouring elements
//   TEXELS              src is read through a buffer texture, which needs VECTOR and float32
//   QUARTERS            2, 3 or 4 if beta is that many quarters; 0 for any beta. Needs a positive base

#include "helpers_typed_cs.h"

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes src_attrs;
    Tensor3DAttributes dst_attrs;
    ivec2 src_size;
    ivec2 dst_size;
    ivec2 dst_origin;  // in src, which is larger where it holds the halo of a split tensor
    ivec2 radius;
    uvec3 grid;        // invocations across a row, runs down an image, images
    int run;
    float coeff, kappa, beta;
};

#if !defined(VECTOR)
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
#ifdef VECTOR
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
        values[lane] = y == safe_y && (dx == 0 || x[lane] == safe_x[lane]) ? value : 0.0;
    }
    return values;
#endif
}

void store(int y, vec4 x, vec4 sum)
{
    vec4 base = kappa + coeff * sum;
#if !defined(QUARTERS)
    for (int lane = 0; lane < 4; ++lane) x[lane] *= gb_power(base[lane], -beta);
#elif QUARTERS == 2
    x *= inversesqrt(base);
#elif QUARTERS == 3
    vec4 root = inversesqrt(base);
    x *= root * sqrt(root);
#elif QUARTERS == 4
    x /= base;
#else
    x *= mix(exp2(-beta * log2(base)), base, isnan(base));
#endif

#if !defined(VECTOR)
    for (int lane = 0; lane < 4; ++lane) {
        uint at = tensor3D_offset_in_bytes(dst, columns[lane], y, 0);
        if (columns[lane] < dst_size.x) STORE_TYPED(DTYPE, dst_ptr, at, x[lane]);
    }
#elif DTYPE == DTYPE_FLOAT16
    STORE_PACK4_HALF(dst_ptr, TENSOR3D_OFFSET(dst, columns.x, y, 0), x);
#else
    STORE(dst_ptr, TENSOR3D_OFFSET(dst, columns.x, y, 0), x);
#endif
}

#ifdef RADIUS_Y

// The values in a row, and for each the sum of squares over its window within that row.
void read_row(int y, out vec4 values, out vec4 energy)
{
    values = load(0, y);
    energy = values * values;
#ifdef VECTOR
    const int reach = (RADIUS_X + 3) / 4;
    float squares[8 * reach + 4];
    for (int quad = -reach; quad <= reach; ++quad) {
        vec4 near = quad == 0 ? values : load(4 * quad, y);
        for (int lane = 0; lane < 4; ++lane) squares[4 * (quad + reach) + lane] = near[lane] * near[lane];
    }
    for (int dx = 1; dx <= RADIUS_X; ++dx) {
        for (int lane = 0; lane < 4; ++lane) {
            energy[lane] += squares[4 * reach + lane - dx] + squares[4 * reach + lane + dx];
        }
    }
#else
    for (int dx = 1; dx <= RADIUS_X; ++dx) {
        vec4 left = load(-dx, y), right = load(dx, y);
        energy += left * left + right * right;
    }
#endif
}

void walk(int first, int stop)
{
    const int kept = 2 * RADIUS_Y;
    vec4 values[kept + AHEAD], energy[kept + AHEAD];  // slot k holds row y - RADIUS_Y + k
    int top = dst_origin.y - RADIUS_Y;
    for (int k = 0; k < kept; ++k) read_row(top + first + k, values[k], energy[k]);
    for (int y = first; y < stop; y += AHEAD) {
        for (int k = kept; k < kept + AHEAD; ++k) read_row(top + y + k, values[k], energy[k]);
        for (int row = 0; row < AHEAD; ++row) {
            vec4 sum = energy[row];
            for (int k = 1; k <= kept; ++k) sum += energy[row + k];
            if (y + row < stop) store(y + row, values[row + RADIUS_Y], sum);
        }
        for (int k = 0; k < kept; ++k) {
            values[k] = values[k + AHEAD];
            energy[k] = energy[k + AHEAD];
        }
    }
}

#else

// The host gives each invocation one row, and a window that stays within llvmpipe's loop budget.
void walk(int row, int stop)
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
#ifdef VECTOR
    columns = 4 * across + ivec4(0, 1, 2, 3);
#else
    columns = across + int(grid.x) * ivec4(0, 1, 2, 3);
#endif
    src = CONVERT_TO_TENSOR3D_ITERATOR_NO_STEP(src_attrs, src_shift);
    dst = CONVERT_TO_TENSOR3D_ITERATOR_NO_STEP(dst_attrs, dst_shift);
    TENSOR_ITERATOR_ADVANCE_IN_BYTES(src, image * src_attrs.stride_z);
    TENSOR_ITERATOR_ADVANCE_IN_BYTES(dst, image * dst_attrs.stride_z);
    walk(first, min(first + run, dst_size.y));
}
