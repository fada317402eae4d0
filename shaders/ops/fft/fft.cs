// One pass of Stockham's FFT along x, for each y and z.
//
// A pass splits a transform into `parts` interleaved ones of LENGTH points, here called lines. With
// one part it is the whole transform. THREADS invocations share a line, and each holds up to POINTS
// of it. They take it through STAGES of butterflies, between which it goes through shared memory.
//
// Defines:
//   LENGTH, THREADS, POINTS, STAGES (up to 5), and RADICES: one for each stage
//   SPLIT          there are several parts
//   TWIDDLED       earlier passes have made transforms of `done` points
//   Y_FIRST        consecutive lines differ in y, and not in their part
//   SRC_COLUMNS    1 if neighbouring invocations load from neighbouring lines; DST_COLUMNS for stores
//   SRC_REAL       src is float32; DST_REAL keeps only the real parts
//   SRC_HERMITIAN  src is the first half of a real signal's spectrum, and DST_HERMITIAN likewise
//   PADDED         src ends before the transform does, and CROPPED says so of dst
//   BEFORE, AFTER  src is multiplied by `before`, and dst by the conjugate of `after`

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#include "ops/axes.h"
#include "ops/fft/butterflies.h"

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes src_attrs;
    Tensor3DAttributes dst_attrs;
    uvec4 per_z, per_row;  // the divisors of a line's number
    uvec4 done;
    uint lines, parts;
    uint period;           // of a Hermitian spectrum
    uint src_length, dst_length;
    float step;            // of the twiddle factors between passes; see `root`
    float src_sign;        // of the imaginary parts: an inverse is a transform between conjugates
    vec2 scale;
};

#ifdef SRC_REAL
TENSOR_DECLARATION(0, srcBuffer, float, src_ptr, src_shift, 2, readonly);
#else
TENSOR_DECLARATION(0, srcBuffer, vec2, src_ptr, src_shift, 3, readonly);
#endif
#ifdef DST_REAL
TENSOR_DECLARATION(1, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
#else
TENSOR_DECLARATION(1, dstBuffer, vec2, dst_ptr, dst_shift, 3, writeonly);
#endif
#ifdef BEFORE
TENSOR_DECLARATION(2, beforeBuffer, vec2, before_ptr, before_shift, 3, readonly);
#endif
#ifdef AFTER
TENSOR_DECLARATION(3, afterBuffer, vec2, after_ptr, after_shift, 3, readonly);
#endif

#ifdef SPLIT
#define PARTS parts
#else
#define PARTS 1u
#endif
#define GROUP_LINES (LOCAL_SIZE_X / THREADS)

// An invocation's line, within the group and among all, and its place among that line's threads.
uint own_line, thread, part, y, z;
bool has_line;

void choose_line(bool by_columns)
{
    uint id = gl_LocalInvocationID.x;
    own_line = by_columns ? id % uint(GROUP_LINES) : id / uint(THREADS);
    thread = by_columns ? id / uint(GROUP_LINES) : id % uint(THREADS);
    uint line = gl_WorkGroupID.x * uint(GROUP_LINES) + own_line;
    has_line = line < lines;
    line = min(line, lines - 1u);
    z = gb_take(line, per_z);
#if !defined(SPLIT)
    part = 0u, y = line;
#elif defined(Y_FIRST)
    part = gb_take(line, per_row), y = line;
#else
    y = gb_take(line, per_row), part = line;
#endif
}

#define LINE_START(attrs) (attrs.offset_first_element_in_bytes + y * attrs.stride_y + z * attrs.stride_z)

vec2 load(uint x)
{
    uint from = x;
    bool is_inside = true;
#ifdef SRC_HERMITIAN
    from = min(x, period - x);
    is_inside = x < period;
#endif
#ifdef PADDED
    is_inside = is_inside && from < src_length;
#endif
    uint at = (LINE_START(src_attrs) + (is_inside ? from : 0u) * src_attrs.stride_x) >> src_shift;
#ifdef SRC_REAL
    vec2 value = vec2(src_ptr[at], 0.0);
#else
    vec2 value = src_ptr[at] * vec2(1.0, src_sign);
#endif
#ifdef SRC_HERMITIAN
    value.y = x == 0u || 2u * x == period ? 0.0 : from == x ? value.y : -value.y;
#endif
#ifdef BEFORE
    value = times(value, before_ptr[is_inside ? x : 0u]);
#endif
    return mix(vec2(0.0), value, bvec2(is_inside));
}

void store(uint x, vec2 value)
{
#ifdef CROPPED
    if (x >= dst_length) return;
#endif
#ifdef AFTER
    value = times(value, after_ptr[x] * vec2(1.0, -1.0));
#endif
    value *= scale;
#ifdef DST_HERMITIAN
    value.y = x == 0u || 2u * x == period ? 0.0 : value.y;
#endif
    uint at = (LINE_START(dst_attrs) + x * dst_attrs.stride_x) >> dst_shift;
#ifdef DST_REAL
    dst_ptr[at] = value.x;
#else
    dst_ptr[at] = value;
#endif
}

// In a stage, an invocation takes every THREADS-th butterfly, and the last round may be short.
#define EACH_BUTTERFLY(radix)                                            \
    for (int turn = 0; turn * THREADS < LENGTH / radix; ++turn)          \
        if ((turn + 1) * THREADS <= LENGTH / radix || BUTTERFLY < uint(LENGTH / radix))
#define BUTTERFLY (thread + uint(turn * THREADS))
#define INPUT(k) points[turn * radix + k]
#define OUTPUT(k) points[turn * radix + place_of(k, radix)]

// The position of this line within the transforms that earlier passes have made.
uint phase()
{
    uint rest = 0u;
#ifdef TWIDDLED
    rest = part;
    gb_take(rest, done);
#endif
    return rest;
}

void first_stage(int radix)
{
    EACH_BUTTERFLY(radix) {
        for (int k = 0; k < radix; ++k) INPUT(k) = load(part + (BUTTERFLY + uint(k * (LENGTH / radix))) * PARTS);
#ifdef TWIDDLED
        for (int k = 0; k < radix; ++k) {
            uint power = phase() * (BUTTERFLY + uint(k * (LENGTH / radix)));
            INPUT(k) = times(INPUT(k), root(power, done.x * uint(LENGTH), step));
        }
#endif
        butterfly(turn * radix, radix);
    }
}

void store_results(int radix)
{
#ifdef TWIDDLED
    uint stride = done.x;
#else
    const uint stride = 1u;
#endif
    uint start = (part - phase()) * uint(LENGTH) + phase();
    EACH_BUTTERFLY(radix) {
        for (int k = 0; k < radix; ++k) store(start + (BUTTERFLY + uint(k * (LENGTH / radix))) * stride, OUTPUT(k));
    }
}

#if STAGES > 1
// A gap after every 16 points and an odd pitch keep neighbouring invocations in different banks.
#define PITCH (LENGTH + LENGTH / 16 | 1)
shared vec2 exchange[GROUP_LINES * PITCH];

// Of point `start + offset`. Where the constant `offset` can stand apart, it costs no instruction.
uint slot(uint start, int offset)
{
    uint apart = offset % 16 == 0 ? uint(offset) : 0u, rest = start + uint(offset) - apart;
    return own_line * uint(PITCH) + rest + rest / 16u + (apart + apart / 16u);
}

// Hand on the results of a stage, which has joined transforms of `joined` points.
void write_shared(int radix, int joined)
{
    EACH_BUTTERFLY(radix) {
        uint within = BUTTERFLY % uint(joined), start = (BUTTERFLY - within) * uint(radix) + within;
        for (int k = 0; k < radix; ++k) exchange[slot(start, k * joined)] = OUTPUT(k);
    }
}

void later_stage(int radix, int joined)
{
    uint order = uint(joined * radix);
    float own_step = 1.57079633 / float(order);
    EACH_BUTTERFLY(radix) {
        for (int k = 0; k < radix; ++k) INPUT(k) = exchange[slot(BUTTERFLY, k * (LENGTH / radix))];
        // Most twiddle factors are the product of two others, which is cheaper than the series.
        uint within = BUTTERFLY % uint(joined);
        vec2 low[4], high = vec2(1.0, 0.0);
        for (int k = 1; k < radix; ++k) {
            if (k < 4) low[k % 4] = root(within * uint(k), order, own_step);
            if (k % 4 == 0) high = root(within * uint(k), order, own_step);
            INPUT(k) = times(INPUT(k), k < 4 ? low[k % 4] : k % 4 == 0 ? high : times(high, low[k % 4]));
        }
        butterfly(turn * radix, radix);
    }
}
#endif

const int STAGE_RADIX[STAGES] = int[STAGES](RADICES);

#define SYNCHRONIZE() memoryBarrierShared(); barrier()

// The stages are spelled out, since a compiler need not unroll so long a loop.
#define STAGE(n)                                \
    write_shared(STAGE_RADIX[n - 1], joined);   \
    SYNCHRONIZE();                              \
    if (n == 1) choose_line(DST_COLUMNS == 1);  \
    joined *= STAGE_RADIX[n - 1];               \
    later_stage(STAGE_RADIX[n], joined)

void main()
{
    choose_line(SRC_COLUMNS == 1);
    first_stage(STAGE_RADIX[0]);
    int joined = 1;
#if STAGES > 1
    STAGE(1);
#endif
#if STAGES > 2
    SYNCHRONIZE();
    STAGE(2);
#endif
#if STAGES > 3
    SYNCHRONIZE();
    STAGE(3);
#endif
#if STAGES > 4
    SYNCHRONIZE();
    STAGE(4);
#endif
    if (has_line) store_results(STAGE_RADIX[STAGES - 1]);
}
