// What matrix products and convolutions share: reading their operands, and finishing their sums.
//
//     dst = ACTIVATION(a @ b + bias + residual)
//
// for each matrix of a batch. k is the index that is summed over. A column of dst is a pixel
// (image, y, x), numbered in row-major order. With WINDOW the product is an implicit GEMM: row k of
// b is not stored, but is the input under tap (channel, y, x) of each pixel's window.
//
// These shaders and their Python use the following terms:
//   row, line  a row of a matrix, and a row of an image
//   tap        one element of a filter's window
//   quad       four rows or four columns, held in a vec4. Past an edge a quad repeats the last
//              row or column, and the store drops it
//   addend     the bias or the residual
//   part       a range of k in split-K, which gl_WorkGroupID.y selects
// Offsets count elements from the start of the binding.
//
// Defines, for each operand X that is present:
//   X_DTYPE, X_ELEMENT  its dtype, and the GLSL type of its buffer's elements
//   X_WIDTH             the elements in one load or store. They lie along k with X_ALONG_K, and
//                       otherwise within a quad. An addend of width 0 is the same in all columns
//   X_TEXELS            a or b is read through a buffer texture
//   X_BITS, X_PARTS     a or b is quantized; see ops/matmul/codes.h
// Other defines:
//   WINDOW              see above
//   ACTIVATION          a function of ops/activations.h
//   SHORT_RESIDUAL      the residual has only `residual_rows` rows, and counts as zero after them
//   FUSED_LANES         results are not stored, but passed to the epilogue in ops/fused/values.h

#ifndef GB_PRODUCT_H
#define GB_PRODUCT_H

// Without this pragma, NVIDIA's driver may keep arrays in local memory; other drivers ignore it. It
// is left out for the large tiles of software renderers, which would not fit the registers anyway.
// Do not add `optionNV(ifcvt all)`: with it, driver 580 gets the last vector of a row wrong.
#ifndef ROWS
#pragma optionNV(unroll all)
#elif ROWS * COLUMNS <= 128
#pragma optionNV(unroll all)
#endif

#include "helpers_typed_cs.h"
#include "ops/activations.h"
#include "ops/axes.h"
#if defined(A_BITS) || defined(B_BITS)
#include "ops/matmul/codes.h"
#endif

struct View {
    ivec4 batch;  // the strides of three batch axes, and the offset of the first element
    ivec3 pixel;  // the strides of x, y and image; for a, x is k
    int row;
};

// Panfrost pushes only default-block uniforms into its uniform registers. Each member of a uniform
// block costs it a load and a general register.
#ifdef LOOSE_UNIFORMS
#define UNIFORM uniform
#else
#define UNIFORM
SHADER_PARAMS_DECLARATION {
#endif
UNIFORM View a_view, b_view, bias_view, residual_view, dst_view;
UNIFORM uvec4 per_batch[2], per_image, per_line;        // divisors, for gb_take
UNIFORM uvec4 per_channel, per_window_line;             // divisors of k
UNIFORM uvec4 per_matrix, per_tile_line;                // divisors of a tile's index
UNIFORM ivec2 stride, dilation, padding;                // these five are (x, y)
UNIFORM ivec2 image_size, dst_size;
UNIFORM vec2 activation_parameters;
UNIFORM int rows, columns, inner;
UNIFORM int parts, part_length, part_stride;            // split-K
UNIFORM uint tiles, thread_shift;
UNIFORM int window_height;
UNIFORM uvec4 per_strip;                                // see mobile.h
UNIFORM int residual_rows;
// For matmul_mobile.cs, the steps in vectors:
#ifdef PANELS
UNIFORM int a_step;                                     // to the next k
UNIFORM ivec3 b_steps;                                  // to the next tap, line and channel
UNIFORM mediump vec2 one_and_zero;                      // see half.h
#endif
#if defined(A_BITS) || defined(B_BITS)
UNIFORM Codes a_codes, b_codes;
#endif
#ifdef MORE_UNIFORMS
MORE_UNIFORMS
#endif
#ifndef LOOSE_UNIFORMS
};
#endif

#ifdef FUSED_LANES
void fused_finish(int dtype, int at, vec4 values);
void fused_finish(int dtype, ivec4 at, bvec4 is_inside, vec4 values);
#else
TENSOR_DECLARATION(0, dstBuffer, DST_ELEMENT, dst_ptr, dst_shift, 0, restrict);
#endif
#ifndef B_TEXELS
TENSOR_DECLARATION(1, bBuffer, B_ELEMENT, b_ptr, b_shift, 0, restrict readonly);
#endif
#if defined(A_DTYPE) && !defined(A_TEXELS)
TENSOR_DECLARATION(2, aBuffer, A_ELEMENT, a_ptr, a_shift, 0, restrict readonly);
#endif
#ifdef BIAS_DTYPE
TENSOR_DECLARATION(BIAS_SLOT, biasBuffer, BIAS_ELEMENT, bias_ptr, bias_shift, 0, restrict readonly);
#endif
#ifdef RESIDUAL_DTYPE
TENSOR_DECLARATION(RESIDUAL_SLOT, residualBuffer, RESIDUAL_ELEMENT, residual_ptr, residual_shift, 0,
                   restrict readonly);
#endif

// Addressing

const ivec4 LANES = ivec4(0, 1, 2, 3);

struct Pixels {
    ivec4 x, y, image;
    bvec4 is_inside;
};

int take(inout int number, uvec4 divisor)
{
    uint rest = uint(number), whole = gb_take(rest, divisor);
    number = int(rest);
    return int(whole);
}

ivec4 take(inout ivec4 numbers, uvec4 divisor)
{
    return ivec4(take(numbers.x, divisor), take(numbers.y, divisor),
                 take(numbers.z, divisor), take(numbers.w, divisor));
}

// Returns the batch indices of a tile, and leaves in `tile` its index within that matrix.
ivec3 take_matrix(inout int tile)
{
    int z = take(tile, per_matrix), x = take(z, per_batch[0]), y = take(z, per_batch[1]);
    return ivec3(x, y, z);
}

Pixels pixels_of(ivec4 numbers)
{
    ivec4 x = min(numbers, columns - 1), image = take(x, per_image), y = take(x, per_line);
    return Pixels(x, y, image, lessThan(numbers, ivec4(columns)));
}

int start_of(View view, ivec3 matrix)
{
    ivec3 moved = matrix * view.batch.xyz;
    return view.batch.w + moved.x + moved.y + moved.z;
}

ivec4 offsets_of(View view, ivec3 matrix, Pixels at)
{
    return start_of(view, matrix) + at.x * view.pixel.x + at.y * view.pixel.y + at.image * view.pixel.z;
}

// Reading. No load is conditional, because a GPU waits for it at the end of the branch, which
// halves the speed. An unwanted load reads a valid address instead, and its value is discarded.

vec4 decode(int dtype, uvec4 words) { return uintBitsToFloat(words); }

vec4 decode(int dtype, uvec2 words)
{
    return dtype == DTYPE_FLOAT16 ? unpack4_half(words) : vec4(uintBitsToFloat(words), 0.0, 0.0);
}

vec4 decode(int dtype, uint word)
{
    return vec4(dtype == DTYPE_FLOAT16 ? gb_unpack2(word) : vec2(uintBitsToFloat(word), 0.0), 0.0, 0.0);
}

// Defines a function that returns `width` elements, from an offset that is a multiple of that.
#define READER(name, ptr, dtype, width)                                           \
    vec4 name(int at)                                                             \
    {                                                                             \
        const bool is_half_word = dtype == DTYPE_FLOAT16 && width <= 1;           \
        vec4 values = decode(dtype, ptr[at >> (is_half_word ? 1 : width / 2)]);   \
        return is_half_word ? mix(values, values.yyyy, bvec4(at & 1)) : values;   \
    }

#define READ_QUAD(read, width, at)                                                \
    (width == 4 ? read((at).x) : width == 0 ? read((at).x).xxxx                   \
     : vec4(read((at).x).x, read((at).y).x, read((at).z).x, read((at).w).x))

// Loads a 4x4 block along k and transposes it, so that column d of the result is the quad at k + d.
#define READ_BLOCK(read, at) transpose(mat4(read((at).x), read((at).y), read((at).z), read((at).w)))

#if defined(A_TEXELS) || defined(B_TEXELS)
uniform highp samplerBuffer gb_texels;
vec4 read_texel(int at) { return texelFetch(gb_texels, at >> 2); }
#endif

#ifdef A_DTYPE
#ifdef A_TEXELS
#define read_a read_texel
#elif defined(A_BITS)
CODE_READER(a_code_block, a_run, read_a, a_ptr, a_codes, A_BITS, A_PARTS)
#else
READER(read_a, a_ptr, A_DTYPE, A_WIDTH)
#endif

ivec4 a_rows(ivec3 matrix, ivec4 numbers)
{
    // A vector past the edge repeats the last whole one.
#if A_WIDTH == 4 && !defined(A_ALONG_K)
    return start_of(a_view, matrix) + min(numbers, rows - 4);
#else
    return start_of(a_view, matrix) + min(numbers, rows - 1) * a_view.row;
#endif
}

#ifdef A_ALONG_K
#define A_DEPTH A_WIDTH
mat4 a_block(ivec4 at, int k) { return READ_BLOCK(read_a, at + k * a_view.pixel.x); }
#else
#define A_DEPTH 1
mat4 a_block(ivec4 at, int k)
{
    vec4 values = READ_QUAD(read_a, A_WIDTH, at + k * a_view.pixel.x);
    return mat4(values, values, values, values);
}
#endif
#endif

#ifdef B_TEXELS
#define read_b read_texel
#elif defined(B_BITS)
CODE_READER(b_code_block, b_run, read_b, b_ptr, b_codes, B_BITS, B_PARTS)
#else
READER(read_b, b_ptr, B_DTYPE, B_WIDTH)
#endif

// The offsets and coordinates of a quad of b's columns. With WINDOW they are those of each window's
// first tap, which may lie in the padding.
struct Columns {
    ivec4 at, x, y;
};

Columns b_columns(ivec3 matrix, Pixels at)
{
#ifdef WINDOW
    at.x = at.x * stride.x - padding.x;
    at.y = at.y * stride.y - padding.y;
#endif
    return Columns(offsets_of(b_view, matrix, at), at.x, at.y);
}

Columns b_columns(ivec3 matrix, ivec4 numbers)
{
#if B_WIDTH == 4 && !defined(B_ALONG_K)
    numbers = min(numbers, columns - 4);
#endif
    return b_columns(matrix, pixels_of(numbers));
}

// B_WIDTH pixels from (x, y) on, or zeros in the padding.
vec4 read_pixels(int at, int x, int y)
{
    int first = b_view.batch.w;
    bool is_inside = all(lessThan(uvec2(x, y), uvec2(image_size)));
    vec4 values = read_b(is_inside ? at : first);
    return mix(vec4(0.0), values, bvec4(is_inside));
}

float read_pixel(int at, int x, int y) { return read_pixels(at, x, y).x; }

#ifdef B_ALONG_K
#define B_DEPTH B_WIDTH
mat4 b_block(Columns quad, int k) { return READ_BLOCK(read_b, quad.at + k * b_view.row); }
#else
#define B_DEPTH 1
mat4 b_block(Columns quad, int k)
{
#ifdef WINDOW
    int channel = take(k, per_channel), line = take(k, per_window_line);
    ivec2 tap = ivec2(k, line) * dilation;
    ivec4 at = quad.at + (channel * b_view.row + tap.y * b_view.pixel.y + tap.x * b_view.pixel.x);
    ivec4 x = quad.x + tap.x, y = quad.y + tap.y;
#define READ_LANE(lane) read_pixel(at.lane, x.lane, y.lane)
    vec4 values = GB_EACH(vec4, READ_LANE);
#else
    vec4 values = READ_QUAD(read_b, B_WIDTH, quad.at + k * b_view.row);
#endif
    return mat4(values, values, values, values);
}
#endif

// Loads the quads at k to k + depth - 1 into values[first] onwards, or zeros if k has reached
// `end`.
#define READ_QUADS(values, first, block, quad, k, depth) GB_STATEMENT(            \
    mat4 loaded = block(quad, min(k, end - depth));                               \
    for (int d = 0; d < depth; ++d) values[first + d] = mix(vec4(0.0), loaded[d], bvec4(k < end)))

// The epilogue

// The offsets of a quad of columns in row 0 of dst and of each addend.
struct Target {
    ivec4 dst, bias, residual;
    bvec4 is_inside;
    int residual_rows;  // the rows that the residual has, counted from that row
};

Target target_of(ivec3 matrix, Pixels at)
{
    return Target(offsets_of(dst_view, matrix, at) + int(gl_WorkGroupID.y) * part_stride,
                  offsets_of(bias_view, matrix, at), offsets_of(residual_view, matrix, at),
                  at.is_inside, residual_rows);
}

#ifdef BIAS_DTYPE
READER(read_bias, bias_ptr, BIAS_DTYPE, BIAS_WIDTH)
#endif
#ifdef RESIDUAL_DTYPE
READER(read_residual, residual_ptr, RESIDUAL_DTYPE, RESIDUAL_WIDTH)
#endif

// The addends are read without branches and separately from `store`, so that a shader can have all
// its loads in flight at once. Masking the offset moves a vector past the edge to the last whole
// one.
#define READ_ADDEND(read, width, at) READ_QUAD(read, width, (width == 4 ? (at) & ~3 : at))

vec4 with_addends(vec4 sums, Target target, int row)
{
    row = min(row, rows - 1);
#ifdef BIAS_DTYPE
    sums += READ_ADDEND(read_bias, BIAS_WIDTH, target.bias + row * bias_view.row);
#endif
#if defined(SHORT_RESIDUAL)
    int last = min(row, target.residual_rows - 1);
    vec4 added = READ_ADDEND(read_residual, RESIDUAL_WIDTH, target.residual + last * residual_view.row);
    sums += mix(vec4(0.0), added, bvec4(last == row));
#elif defined(RESIDUAL_DTYPE)
    sums += READ_ADDEND(read_residual, RESIDUAL_WIDTH, target.residual + row * residual_view.row);
#endif
    return sums;
}

#ifdef ACTIVATION
#define ACTIVATE(value) ACTIVATION(value, activation_parameters.x, activation_parameters.y)
#else
#define ACTIVATE(value) value
#endif

#ifdef FUSED_LANES  // NVIDIA's compiler crashes on vec4(value) here
#define STORE_ONE(at, value) fused_finish(DST_DTYPE, at, vec4(value, 0.0, 0.0, 0.0))
#else
#define STORE_ONE(at, value) STORE_TYPED(DST_DTYPE, dst_ptr, (at) * DTYPE_SIZE(DST_DTYPE), value)
#endif

void store(vec4 values, Target target, int row)
{
    if (row >= rows) return;
#define ACTIVATE_LANE(lane) ACTIVATE(values.lane)
    values = GB_EACH(vec4, ACTIVATE_LANE);
    ivec4 at = target.dst + row * dst_view.row;
#if DST_WIDTH == 4 && defined(FUSED_LANES)
    if (target.is_inside.x) fused_finish(DST_DTYPE, at.x, values);
#elif DST_WIDTH == 4 && DST_DTYPE == DTYPE_FLOAT16
    if (target.is_inside.x) dst_ptr[at.x >> 2] = pack4_half(values);
#elif DST_WIDTH == 4
    if (target.is_inside.x) dst_ptr[at.x >> 2] = floatBitsToUint(values);
#elif defined(FUSED_SCATTERED)
    if (target.is_inside.x) fused_finish(DST_DTYPE, at, target.is_inside, values);
#else
    for (int lane = 0; lane < 4; ++lane) {
        if (target.is_inside[lane]) STORE_ONE(at[lane], values[lane]);
    }
#endif
}

#endif
