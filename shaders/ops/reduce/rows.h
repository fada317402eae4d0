// Operators that need a sum or a maximum over each row before they can write it.
//
// A team of invocations shares a row. Each member holds HELD vectors of it in `held`, so a row that
// fits is read once. A longer one is STREAMED: every sweep reads it again, in several turns.
//
// The including shader may first define OWN_PARAMS, as more members of the uniform block.
//
// Defines:
//   DTYPE, HELD, and those of ops/reduce/team.h
//   VECTOR     rows are read and written in aligned groups of four
//   RAGGED     with VECTOR, rows start and end anywhere in those, alike in src and dst
//   ELEMENT    the type of one access to either, whose size is 1 << SHIFT
//   STREAMED
//   ONE_RESULT dst has one element for each row

#ifndef GB_ROWS_H
#define GB_ROWS_H

#pragma optionNV(unroll all)
#include "helpers_typed_cs.h"
#include "ops/axes.h"
#include "ops/elementwise/lanes.h"
#include "ops/math.h"
#include "ops/reduce/team.h"

#ifndef OWN_PARAMS
#define OWN_PARAMS
#endif

// With the attributes of the rows' first elements, this finds any element.
struct Rows {
    Axes axes;
    uint stride;
};

SHADER_PARAMS_DECLARATION
{
    uint row_count, row_length;
    uint turns;
    Tensor3DAttributes src_starts_attrs;
    Rows src_rows;
    Tensor3DAttributes dst_starts_attrs;
    Rows dst_rows;
    OWN_PARAMS
};

#define READ_AND_WRITE  // a lone float16 is stored with atomics
TENSOR_DECLARATION(0, srcBuffer, ELEMENT, src_ptr, src_shift, SHIFT, readonly);
#ifdef ONE_RESULT
TENSOR_DECLARATION(1, dstBuffer, uint, dst_ptr, dst_shift, 2, READ_AND_WRITE);
#else
TENSOR_DECLARATION(1, dstBuffer, ELEMENT, dst_ptr, dst_shift, SHIFT, READ_AND_WRITE);
#endif

uint row, member, src_start, dst_start;
uint own_length;  // 0 in a team past the last row, which still has to reach the barriers
vec4 held[HELD];

// Returns whether this invocation has to go on.
bool join_team()
{
    member = OWN_MEMBER;
    uint team = APART == 1 ? gl_LocalInvocationIndex / uint(TEAM) : gl_LocalInvocationIndex % uint(APART);
    row = gl_WorkGroupID.x * uint(LOCAL_SIZE_X / TEAM) + team;
    own_length = row < row_count ? row_length : 0u;
    row = min(row, row_count - 1u);
    GB_LOCATE(src_start, row, src_starts_attrs, src_rows.axes);
    GB_LOCATE(dst_start, row, dst_starts_attrs, dst_rows.axes);
    return TEAM > 1 || own_length != 0u;
}

// The places in the row of held[k]. Neighbouring members read neighbouring memory.
uvec4 places_of(uint turn, int k)
{
    uint vector = turn * uint(HELD) + uint(k);
#if defined(RAGGED)
    uint lead = src_start / uint(DTYPE_SIZE(DTYPE)) % 4u;
    return 4u * (vector * uint(TEAM) + member) + uvec4(0u, 1u, 2u, 3u) - lead;  // may wrap
#elif defined(VECTOR)
    return 4u * (vector * uint(TEAM) + member) + uvec4(0u, 1u, 2u, 3u);
#else
    return (4u * vector + uvec4(0u, 1u, 2u, 3u)) * uint(TEAM) + member;
#endif
}

bvec4 in_row(uvec4 places)
{
#if defined(VECTOR) && !defined(RAGGED)
    return bvec4(places.x < own_length);
#else
    return lessThan(places, uvec4(own_length));
#endif
}

vec4 decode(uvec2 words) { return unpack4_half(words); }
vec4 decode(uvec4 words) { return uintBitsToFloat(words); }

// Lanes past the end read the last elements again, so that no load waits for a branch.
#define READ_VECTOR(value, ptr, shift, start, stride, places) \
    value = decode(ptr[start + uint(min(int(places.x), int(row_length) - 1)) * stride >> shift])
#define READ_LANES(value, dtype, ptr, start, stride, places) \
    for (int lane = 0; lane < 4; ++lane)                     \
        value[lane] = LOAD_TYPED(float, dtype, ptr, start + min(places[lane], row_length - 1u) * stride)

void read_turn(uint turn, float outside)
{
    for (int k = 0; k < HELD; ++k) {
        uvec4 places = places_of(turn, k);
        vec4 value;
#ifdef VECTOR
        READ_VECTOR(value, src_ptr, src_shift, src_start, src_rows.stride, places);
#else
        READ_LANES(value, DTYPE, src_ptr, src_start, src_rows.stride, places);
#endif
        held[k] = mix(vec4(outside), value, in_row(places));
    }
}

#ifndef ONE_RESULT
void write(uvec4 places, vec4 value)
{
#ifndef VECTOR
    for (int lane = 0; lane < 4; ++lane) {
        uint at = dst_start + places[lane] * dst_rows.stride;
        if (places[lane] < own_length) STORE_TYPED(DTYPE, dst_ptr, at, value[lane]);
    }
#elif defined(RAGGED) && DTYPE == DTYPE_FLOAT16
    uint at = dst_start + 2u * places.x >> dst_shift;
    uvec2 words = pack4_half(value);
    if (max(places.x, places.w) < own_length) {
        dst_ptr[at] = words;
    } else {  // the vector's other elements belong to other rows
        uvec4 own = uvec4(in_row(places)) * 0xffffu;
        GB_STORE_OWN_BITS(DTYPE, dst_ptr[at].x, words.x, own.x | own.y << 16);
        GB_STORE_OWN_BITS(DTYPE, dst_ptr[at].y, words.y, own.z | own.w << 16);
    }
#elif defined(RAGGED)
    uint at = dst_start + 4u * places.x >> dst_shift;
    uvec4 words = floatBitsToUint(value);
    if (max(places.x, places.w) < own_length) {
        dst_ptr[at] = words;
    } else {
        if (places.x < own_length) dst_ptr[at].x = words.x;
        if (places.y < own_length) dst_ptr[at].y = words.y;
        if (places.z < own_length) dst_ptr[at].z = words.z;
        if (places.w < own_length) dst_ptr[at].w = words.w;
    }
#elif DTYPE == DTYPE_FLOAT16
    if (places.x < own_length) STORE_PACK4_HALF(dst_ptr, dst_start + 2u * places.x >> dst_shift, value);
#else
    if (places.x < own_length) STORE(dst_ptr, dst_start + 4u * places.x >> dst_shift, floatBitsToUint(value));
#endif
}
#endif

#ifdef STREAMED
#define HOLD(outside)
#define EACH_TURN(outside, statements) \
    for (uint turn = 0u; turn < turns; ++turn) { read_turn(turn, outside); statements }
#else
#define HOLD(outside) read_turn(0u, outside)
#define EACH_TURN(outside, statements) { const uint turn = 0u; statements }
#endif
#define EACH_HELD(statements) \
    for (int k = 0; k < HELD; ++k) { uvec4 places = places_of(turn, k); statements; }

// After HOLD, SWEEP runs `statements` for each `k`, with held[k] and its `places`. Lanes past the
// end of the row hold `outside`. WRITE_ROW stores last, since no load may move above a store.
#define SWEEP(outside, statements) EACH_TURN(outside, EACH_HELD(statements))
#define WRITE_ROW(result) EACH_TURN(0.0, EACH_HELD(held[k] = result) EACH_HELD(write(places, held[k])))

float sum_of(vec4 v) { return (v.x + v.y) + (v.z + v.w); }

#if TEAM > 1
shared float posted_first[LOCAL_SIZE_X];
shared vec2 posted_second[LOCAL_SIZE_X];
#endif

// A shader may call one of the first two, and then the third.
float team_maximum(float own) { ACROSS_TEAM(own, max, posted_first) return own; }
float team_sum(float own) { ACROSS_TEAM(own, PLUS, posted_first) return own; }
vec2 team_sums(vec2 own) { ACROSS_TEAM(own, PLUS, posted_second) return own; }

#endif
