// Operators that need a sum or a maximum over each row before they can write it.
//
// A team of invocations shares a row. Each member holds HELD vectors of it in `held`, so a row that
// fits is read once. A longer one is STREAMED: every sweep reads it again, in several turns.
//
// The including shader may first define OWN_PARAMS, as more members of the uniform block.
//
// Defines:
//   DTYPE, HELD
//   VECTOR     rows are read and written in aligned groups of four
//   RAGGED     with VECTOR, rows of float16 start and end anywhere in those, alike in src and dst
//   ELEMENT    the type of one access to either, whose size is 1 << SHIFT
//   TEAMS      a team has more than one member
//   STREAMED
//   ONE_RESULT dst has one element for each row

#ifndef GB_ROWS_H
#define GB_ROWS_H

#include "helpers_typed_cs.h"
#include "ops/axes.h"
#include "ops/math.h"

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
    uint team_shift;    // a team has 1 << team_shift members
    uint member_shift;  // and they are 1 << member_shift invocations apart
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
    uint slot = gl_LocalInvocationIndex;
    member = slot >> member_shift & (1u << team_shift) - 1u;
    uint team = member_shift == 0u ? slot >> team_shift : slot & (1u << member_shift) - 1u;
    row = gl_WorkGroupID.x * (uint(LOCAL_SIZE_X) >> team_shift) + team;
    own_length = row < row_count ? row_length : 0u;
    row = min(row, row_count - 1u);
    GB_LOCATE(src_start, row, src_starts_attrs, src_rows.axes);
    GB_LOCATE(dst_start, row, dst_starts_attrs, dst_rows.axes);
#ifdef TEAMS
    return true;
#else
    return own_length != 0u;
#endif
}

// The places in the row of held[k]. Neighbouring members read neighbouring memory.
uvec4 places_of(uint turn, int k)
{
    uint vector = turn * uint(HELD) + uint(k);
#if defined(RAGGED)
    return 4u * ((vector << team_shift) + member) + uvec4(0u, 1u, 2u, 3u) - (src_start >> 1 & 3u);  // may wrap
#elif defined(VECTOR)
    return 4u * ((vector << team_shift) + member) + uvec4(0u, 1u, 2u, 3u);
#else
    return (4u * vector + uvec4(0u, 1u, 2u, 3u) << team_shift) + member;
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
#elif defined(RAGGED)
    uint at = dst_start + 2u * places.x >> dst_shift;
    uvec4 own = uvec4(in_row(places)) * 0xffffu;
    uvec2 words = pack4_half(value), mine = own.xz | own.yw << 16;
    if (mine == uvec2(~0u)) {
        dst_ptr[at] = words;
    } else if (mine != uvec2(0u)) {  // the vector's other elements belong to other rows
        atomicAnd(dst_ptr[at].x, ~mine.x);
        atomicAnd(dst_ptr[at].y, ~mine.y);
        atomicOr(dst_ptr[at].x, words.x & mine.x);
        atomicOr(dst_ptr[at].y, words.y & mine.y);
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

#ifdef TEAMS
// Each of a shader's two exchanges has its own memory, which saves a barrier between them.
shared vec2 exchanged[2][LOCAL_SIZE_X];

vec2 combine(bool is_maximum, vec2 a, vec2 b) { return is_maximum ? max(a, b) : a + b; }

// The sum or maximum over the team, with the same bits in every member.
vec2 across_team(int exchange, bool is_maximum, vec2 own)
{
    uint slot = gl_LocalInvocationIndex, leader = slot - (member << member_shift);
    uint team = 1u << team_shift, gatherers = min(team, 16u);
    exchanged[exchange][slot] = own;
    memoryBarrierShared();
    barrier();
    if (member < gatherers && team > gatherers) {
        for (uint other = gatherers; other < team; other += gatherers) {
            own = combine(is_maximum, own, exchanged[exchange][slot + (other << member_shift)]);
        }
        exchanged[exchange][slot] = own;
    }
    memoryBarrierShared();
    barrier();
    own = exchanged[exchange][leader];
    for (uint other = 1u; other < gatherers; ++other) {
        own = combine(is_maximum, own, exchanged[exchange][leader + (other << member_shift)]);
    }
    return own;
}
#else
vec2 across_team(int exchange, bool is_maximum, vec2 own) { return own; }
#endif

#endif
