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
//   IN_PARTS       they go through it one part at a time
//   SPLIT          there are several parts
//   TWIDDLED       earlier passes have made transforms of `done` points
//   Y_FIRST        consecutive lines differ in y, and not in their part
//   SRC_COLUMNS    1 if neighbouring invocations load from neighbouring lines; DST_COLUMNS for stores
//   SRC_REAL       src is float32; DST_REAL keeps only the real parts
//   SRC_HERMITIAN  src is the first half of a real signal's spectrum
//   DST_HERMITIAN  dst is such a spectrum or its half, so its first and middle terms are real
//   DST_PAIRS      dst is a real signal, seen as half as many complex numbers. Where src is one,
//                  the schedule ends with `unpair`. Either way there is one part
//   SRC_DENSE      1 if the points of a transform are neighbours in src; DST_DENSE likewise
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
    uvec4 prior_length;
    uint lines, parts;
    uint period;           // of a Hermitian spectrum
    uint src_length, dst_length;
    float angle_step;      // of the twiddle factors between passes; see `root`
    float src_sign;        // of the imaginary parts: an inverse is a transform between conjugates
    vec2 scale;
};

#ifdef SRC_REAL
TENSOR_DECLARATION(0, srcBuffer, float, src_ptr, src_shift, 2, restrict readonly);
#else
TENSOR_DECLARATION(0, srcBuffer, vec2, src_ptr, src_shift, 3, restrict readonly);
#endif
#ifdef DST_REAL
TENSOR_DECLARATION(1, dstBuffer, float, dst_ptr, dst_shift, 2, restrict writeonly);
#else
TENSOR_DECLARATION(1, dstBuffer, vec2, dst_ptr, dst_shift, 3, restrict writeonly);
#endif
#ifdef PREMULTIPLY
TENSOR_DECLARATION(2, beforeBuffer, vec2, before_ptr, before_shift, 3, restrict readonly);
#endif
#ifdef POSTMULTIPLY
TENSOR_DECLARATION(3, afterBuffer, vec2, after_ptr, after_shift, 3, restrict readonly);
#endif

#ifdef MULTI_PASS
#define PARTS parts
#else
#define PARTS 1u
#endif
#define GROUP_LINES (LOCAL_SIZE_X / THREADS)

// An invocation's line, within the group and among all, and its place among that line's threads.
uint local_line, thread, part, y, z;
bool has_line;

void choose_line(bool by_columns)
{
    uint id = gl_LocalInvocationID.x;
    local_line = by_columns ? id % uint(GROUP_LINES) : id / uint(THREADS);
    thread = by_columns ? id / uint(GROUP_LINES) : id % uint(THREADS);
    uint line = gl_WorkGroupID.x * uint(GROUP_LINES) + local_line;
    has_line = line < lines;
    line = min(line, lines - 1u);
    z = gb_take(line, per_z);
#if !defined(MULTI_PASS)
    part = 0u, y = line;
#elif defined(Y_FIRST)
    part = gb_take(line, per_row), y = line;
#else
    y = gb_take(line, per_row), part = line;
#endif
}

#define ELEMENT(attrs, shift, is_dense, x)                                                     \
    (((attrs.offset_first_element_in_bytes + y * attrs.stride_y + z * attrs.stride_z) >> shift) \
     + (is_dense == 1 ? x : x * uint(int(attrs.stride_x) >> shift)))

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
    uint at = ELEMENT(src_attrs, src_shift, SRC_DENSE, (is_inside ? from : 0u));
#ifdef SRC_REAL
    vec2 value = vec2(src_ptr[at], 0.0);
#else
    vec2 value = src_ptr[at] * vec2(1.0, src_sign);
#endif
#ifdef SRC_HERMITIAN
    value.y = x == 0u || 2u * x == period ? 0.0 : from == x ? value.y : -value.y;
#endif
#ifdef PREMULTIPLY
    value = times(value, before_ptr[is_inside ? x : 0u]);
#endif
    return mix(vec2(0.0), value, bvec2(is_inside));
}

void store(uint x, vec2 value)
{
#ifdef CROPPED
    if (x >= dst_length) return;
#endif
#ifdef POSTMULTIPLY
    value = times(value, after_ptr[x] * vec2(1.0, -1.0));
#endif
    value *= scale;
#ifdef DST_HERMITIAN
    value.y = x == 0u || 2u * x == period ? 0.0 : value.y;
#endif
    uint at = ELEMENT(dst_attrs, dst_shift, DST_DENSE, x);
#ifdef DST_REAL
    dst_ptr[at] = value.x;
#else
    dst_ptr[at] = value;
#endif
}

// The stage at hand, which joins `radix` transforms of `joined` points each. Both are constants
// once the schedule is inlined.
int radix, sub_length;
uint butterfly, round_start;

void begin_stage(int stage_radix, int stage_sub_length) { radix = stage_radix, sub_length = stage_sub_length; }

// An invocation takes every THREADS-th butterfly of its line, so the last round may be short.
bool begin_round(int number)
{
    round_start = uint(number * THREADS);
    butterfly = thread + round_start;
    return (number + 1) * THREADS <= LENGTH / radix || butterfly < uint(LENGTH / radix);
}

// Where the butterfly's input `k` lies in the line, as does its result `k` in the last stage.
uint position(int k) { return butterfly + uint(k * (LENGTH / radix)); }

// The frequency of this line within the transforms that earlier passes have made.
uint frequency()
{
    uint rest = part;
    gb_take(rest, prior_length);
    return rest;
}

vec2 fixed_root(uint power, int order) { return root(power, uint(order), 1.57079633 / float(order)); }

// The root of `(thread + offset) * k`. A constant `offset` gives a constant factor, so all offsets
// share one polynomial.
vec2 thread_root(uint offset, int k, int order)
{
    vec2 own = fixed_root(thread * uint(k), order);
    return offset == 0u ? own : times(own, fixed_root(offset * uint(k), order));
}

vec2 from_src(int k)
{
    vec2 value = load(part + position(k) * PARTS);
#ifdef DST_PACKED
    // The even results are the transform of the sum, and the odd ones of the turned difference.
    vec2 other = load(position(k) + uint(LENGTH));
    vec2 rotation = thread_root(round_start + uint(k * (LENGTH / radix)), 1, 2 * LENGTH);
    value = value + other - times_minus_i(times(value - other, rotation));
#endif
#ifdef TWIDDLED
    value = times(value, root(frequency() * position(k), prior_length.x * uint(LENGTH), angle_step));
#endif
    return value;
}

void to_dst(int k, vec2 value)
{
#ifdef TWIDDLED
    store((part - frequency()) * uint(LENGTH) + frequency() + position(k) * prior_length.x, value);
#else
    store(part * uint(LENGTH) + position(k), value);
#endif
}

#ifdef PITCH
// With IN_PARTS, the real and the imaginary parts take turns, so that more groups fit a processor.
#ifdef SPLIT_EXCHANGE
#define Exchanged float
#else
#define Exchanged vec2
#endif
shared Exchanged exchange[GROUP_LINES * PITCH];
#define SYNCHRONIZE memoryBarrierShared(); barrier()

// Of point `start + offset`. A gap after every 16 points keeps neighbouring invocations in different
// banks. Where the constant `offset` can stand apart, it costs no instruction.
uint slot(uint start, int offset)
{
    uint constant_part = offset % 16 == 0 ? uint(offset) : 0u, rest = start + uint(offset) - constant_part;
    return local_line * uint(PITCH) + rest + rest / 16u + (constant_part + constant_part / 16u);
}

void to_shared(int k, Exchanged value)
{
    uint within = butterfly % uint(sub_length);
    exchange[slot((butterfly - within) * uint(radix) + within, k * sub_length)] = value;
}

Exchanged from_shared(int k) { return exchange[slot(butterfly, k * (LENGTH / radix))]; }

vec2 twiddle(int k)
{
    if (sub_length * radix == LENGTH) return thread_root(round_start, k, LENGTH);
    return fixed_root(butterfly % uint(sub_length) * uint(k), sub_length * radix);
}

// An invocation takes every THREADS-th term k of the pairs' transform, up to the middle one.
bool begin_term(int number)
{
    round_start = uint(number * THREADS);
    return (number + 1) * THREADS <= LENGTH / 2 || thread + round_start <= uint(LENGTH / 2);
}

Exchanged own_term(int number) { return exchange[slot(thread, number * THREADS)]; }

Exchanged mirrored_term()
{
    uint k = thread + round_start;
    return exchange[slot(k == 0u ? 0u : uint(LENGTH) - k, 0)];
}

// Terms k and LENGTH - k hold those of the even and of the odd samples' transforms. Join them into
// these two terms of the real signal's. `scale` includes the factor of a half.
void unpack_real(vec2 own, vec2 mirrored)
{
    uint offset = round_start, k = thread + offset;
    mirrored.y = -mirrored.y;
    vec2 even = own + mirrored;
    vec2 odd = times(times_minus_i(own - mirrored), thread_root(offset, 1, 2 * LENGTH));
    store(k, even + odd);
    if (2u * k != uint(LENGTH)) store(uint(LENGTH) - k, (even - odd) * vec2(1.0, -1.0));
}
#endif

void main()
{
    vec2 w[16];  // the twiddle factors of a butterfly
    choose_line(SRC_COLUMNS == 1);
    SCHEDULE
}
