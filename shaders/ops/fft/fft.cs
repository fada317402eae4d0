// One pass of Stockham's FFT along x, for each y and z.
//
// A pass splits a transform into `parts` interleaved ones of LENGTH points, here called lines. With
// one part it is the whole transform. THREADS invocations share a line, and each holds up to POINTS
// of it. They take it through stages of butterflies, between which it goes through shared memory.
//
// Defines:
//   LENGTH, THREADS, POINTS
//   SCHEDULE       the calls that make up the stages. ops/fft/passes.py spells them out, since Mesa
//                  does not unroll such long loops, and the points would not stay in registers
//   PITCH          of the lines in shared memory, if there are several stages
//   SPLIT          there are several parts
//   TWIDDLED       earlier passes have made transforms of `done` points
//   Y_FIRST        consecutive lines differ in y, and not in their part
//   SRC_COLUMNS    1 if neighbouring invocations load from neighbouring lines; DST_COLUMNS for stores
//   SRC_REAL       src is float32; DST_REAL keeps only the real parts
//   SRC_HERMITIAN  src is the first half of a real signal's spectrum
//   DST_HERMITIAN  dst is such a spectrum or its half, so its first and middle terms are real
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
    float angle_step;      // of the twiddle factors between passes; see `root`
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

// The stage at hand, which joins `radix` transforms of `joined` points each. Both are constants
// once the schedule is inlined.
int radix, joined;
uint butterfly;

void begin_stage(int own_radix, int own_joined) { radix = own_radix, joined = own_joined; }

// An invocation takes every THREADS-th butterfly of its line, so the last round may be short.
bool begin_round(int number)
{
    butterfly = thread + uint(number * THREADS);
    return (number + 1) * THREADS <= LENGTH / radix || butterfly < uint(LENGTH / radix);
}

// Where the butterfly's input `k` lies in the line, as does its result `k` in the last stage.
uint position(int k) { return butterfly + uint(k * (LENGTH / radix)); }

// The frequency of this line within the transforms that earlier passes have made.
uint frequency()
{
    uint rest = part;
    gb_take(rest, done);
    return rest;
}

vec2 from_src(int k)
{
    vec2 value = load(part + position(k) * PARTS);
#ifdef TWIDDLED
    value = times(value, root(frequency() * position(k), done.x * uint(LENGTH), angle_step));
#endif
    return value;
}

void to_dst(int k, vec2 value)
{
#ifdef TWIDDLED
    store((part - frequency()) * uint(LENGTH) + frequency() + position(k) * done.x, value);
#else
    store(part * uint(LENGTH) + position(k), value);
#endif
}

#ifdef PITCH
shared vec2 exchange[GROUP_LINES * PITCH];
#define SYNCHRONIZE memoryBarrierShared(); barrier()

// Of point `start + offset`. A gap after every 16 points keeps neighbouring invocations in different
// banks. Where the constant `offset` can stand apart, it costs no instruction.
uint slot(uint start, int offset)
{
    uint apart = offset % 16 == 0 ? uint(offset) : 0u, rest = start + uint(offset) - apart;
    return own_line * uint(PITCH) + rest + rest / 16u + (apart + apart / 16u);
}

void to_shared(int k, vec2 value)
{
    uint within = butterfly % uint(joined);
    exchange[slot((butterfly - within) * uint(radix) + within, k * joined)] = value;
}

vec2 from_shared(int k) { return exchange[slot(butterfly, k * (LENGTH / radix))]; }

vec2 twiddle(int k)
{
    uint order = uint(joined * radix);
    return root(butterfly % uint(joined) * uint(k), order, 1.57079633 / float(order));
}
#endif

void main()
{
    vec2 w[16];  // the twiddle factors of a butterfly
    choose_line(SRC_COLUMNS == 1);
    SCHEDULE
}
