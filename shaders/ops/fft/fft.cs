// One pass of a Stockham FFT along x, for each y and z.
//
// A pass splits each transform into `parts` interleaved sub-transforms of LENGTH points, here called
// lines. If there is one part, the line is the whole transform. THREADS invocations cover one line, and
// each holds up to POINTS of its points in registers. They take it through stages of butterflies, and
// exchange points through shared memory between stages.
//
// Defines:
//   LENGTH, THREADS, POINTS
//   SCHEDULE        the body of main(). ops/fft/passes.py writes it out call by call, because Mesa does
//                   not unroll such long loops, and the points would then not stay in registers
//   PITCH           the stride between lines in shared memory, if there are several stages
//   SPLIT_EXCHANGE  real and imaginary parts go through shared memory one after the other
//   MULTI_PASS      the transform takes several passes, so `parts` is above 1
//   TWIDDLED        this is not the first pass. Earlier ones made transforms of `prior_length` points
//   Y_FIRST         consecutive lines differ in y rather than in their part
//   SRC_COLUMNS     1 if adjacent invocations load from adjacent lines, and 0 if from adjacent points of
//                   one line. The host picks whichever coalesces. DST_COLUMNS is the same for stores
//   SRC_REAL        src is float32. With DST_REAL, dst is float32 and gets only the real parts
//   SRC_HERMITIAN   src is the first half of a real signal's spectrum; loads mirror it for the rest
//   DST_HERMITIAN   dst is such a spectrum or its first half, so its DC and Nyquist terms are real
//   DST_PACKED      dst is a real signal, viewed as half as many complex numbers. If src is packed
//                   so, the schedule ends with `unpack_real`. Either way there is only one pass
//   SRC_DENSE       1 if a transform's points are contiguous in src; DST_DENSE likewise
//   PADDED          src is shorter than the transform, and the rest is zeros
//   CROPPED         dst is shorter than the transform, and the rest is dropped
//   PREMULTIPLY     loads are multiplied by the table `before`, for Bluestein's algorithm
//   POSTMULTIPLY    stores are multiplied by the conjugate of the table `after`

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#include "ops/axes.h"
#include "ops/fft/butterflies.h"

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes src_attrs;
    Tensor3DAttributes dst_attrs;
    uvec4 per_z, per_row;  // divisors for gb_take, which split a line's number into z, y and part
    uvec4 prior_length;    // also a divisor; .x is its value
    uint lines, parts;
    uint period;           // the full length of a Hermitian spectrum
    uint src_length, dst_length;
    float angle_step;      // for the twiddle factors between passes; see `root`
    float src_sign;        // -1 conjugates src: an inverse is conj(fft(conj(x)))
    vec2 scale;            // multiplies each stored part; a negative y conjugates dst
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

// This invocation's line within the group, its index among that line's threads, and the line's
// coordinates. Invocations past the last line repeat it, so that they reach the barriers, but store
// nothing.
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

// The current stage combines `radix` transforms of `sub_length` points each. Both are constants once
// the schedule is inlined.
int radix, sub_length;
uint butterfly, round_start;

void begin_stage(int stage_radix, int stage_sub_length) { radix = stage_radix, sub_length = stage_sub_length; }

// In each round of a stage, every invocation takes one butterfly of its line. The last round may have
// too few for all, so this returns whether there is one.
bool begin_round(int number)
{
    round_start = uint(number * THREADS);
    butterfly = thread + round_start;
    return (number + 1) * THREADS <= LENGTH / radix || butterfly < uint(LENGTH / radix);
}

// The index in the line of the butterfly's input k. In the last stage, output k has the same index.
uint position(int k) { return butterfly + uint(k * (LENGTH / radix)); }

// This line's frequency index within the transforms that earlier passes made.
uint frequency()
{
    uint rest = part;
    gb_take(rest, prior_length);
    return rest;
}

vec2 fixed_root(uint power, int order) { return root(power, uint(order), 1.57079633 / float(order)); }

// The root of unity to the power `(thread + offset) * k`. A constant `offset` gives a constant factor,
// so all offsets share one evaluation of the polynomials.
vec2 thread_root(uint offset, int k, int order)
{
    vec2 own = fixed_root(thread * uint(k), order);
    return offset == 0u ? own : times(own, fixed_root(offset * uint(k), order));
}

vec2 from_src(int k)
{
    vec2 value = load(part + position(k) * PARTS);
#ifdef DST_PACKED
    // One step of decimation in frequency: the even outputs are the transform of the sum, and the odd
    // ones that of the twiddled difference. Both are real, so one complex transform computes them
    // together.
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
// SPLIT_EXCHANGE halves the shared memory, so that more groups fit on a processor.
#ifdef SPLIT_EXCHANGE
#define Exchanged float
#else
#define Exchanged vec2
#endif
shared Exchanged exchange[GROUP_LINES * PITCH];
#define SYNCHRONIZE memoryBarrierShared(); barrier()

// The index in shared memory of point `start + offset`. One element of padding after every 16 points
// avoids bank conflicts. If the constant `offset` is a multiple of 16, it is added separately, and then
// costs no instruction.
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

// The rest is the post-processing of a packed real FFT. In each round, every invocation takes one term
// k of the half-length transform, up to the middle one, and the mirrored term LENGTH - k.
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

// Terms k and LENGTH - k together give term k of the transforms of the even and of the odd samples.
// This combines those into terms k and LENGTH - k of the real signal's spectrum. The factor of one half
// is part of `scale`.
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
