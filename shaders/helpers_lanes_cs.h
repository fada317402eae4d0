// Operations across the lanes of a vector of 2, 3 or 4 floats, ints or uints.

#ifndef GB_HELPERS_LANES_CS_H
#define GB_HELPERS_LANES_CS_H

// 0, 1, 2, ... in any vector type.
#define LANE_NUMBERS(type) type(ivec4(0, 1, 2, 3))

// Unlike clamp(), this is defined when low > high: it gives high.
#define CLAMP_LANES(value, low, high) min(max(value, low), high)

#define GB_ADD(a, b) ((a) + (b))
#define GB_MULTIPLY(a, b) ((a) * (b))
#define GB_REDUCE2(op) op(gb_v.x, gb_v.y)
#define GB_REDUCE3(op) op(GB_REDUCE2(op), gb_v.z)
#define GB_REDUCE4(op) op(GB_REDUCE2(op), op(gb_v.z, gb_v.w))
#define GB_LIST_OF2(lane) lane(0), lane(1)
#define GB_LIST_OF3(lane) GB_LIST_OF2(lane), lane(2)
#define GB_LIST_OF4(lane) GB_LIST_OF3(lane), lane(3)

#define GB_SELECTED(i) gb_mask[i] ? gb_set[i] : gb_clear[i]
#define GB_REVERSED(i) gb_v[gb_last - i]
#define GB_ROTATED(i) gb_v[(uint(i) + gb_back) % gb_lanes]

// select_lanes takes its arguments in the order of mix(), which has no integer form in GL 4.3.
// rotate_lanes moves each lane up by a count, which may be negative.
#define GB_LANE_FUNCTIONS(scalar, type, n, mask, list, reduce)                        \
    highp type select_lanes(highp type gb_clear, highp type gb_set, mask gb_mask)   \
    {                                                                               \
        return type(list(GB_SELECTED));                                             \
    }                                                                               \
    highp type reverse_lanes(highp type gb_v)                                       \
    {                                                                               \
        const int gb_last = n - 1;                                                  \
        return type(list(GB_REVERSED));                                             \
    }                                                                               \
    highp type rotate_lanes(highp type gb_v, highp int gb_count)                    \
    {                                                                               \
        const highp uint gb_lanes = uint(n);                                        \
        highp uint gb_turn = uint(abs(gb_count)) % gb_lanes;                        \
        highp uint gb_back = gb_count < 0 ? gb_turn : gb_lanes - gb_turn;           \
        return type(list(GB_ROTATED));                                              \
    }                                                                               \
    highp scalar sum_lanes(highp type gb_v) { return reduce(GB_ADD); }                \
    highp scalar product_lanes(highp type gb_v) { return reduce(GB_MULTIPLY); }       \
    highp scalar max_lanes(highp type gb_v) { return reduce(max); }                   \
    highp scalar min_lanes(highp type gb_v) { return reduce(min); }

GB_LANE_FUNCTIONS(float, vec2, 2, bvec2, GB_LIST_OF2, GB_REDUCE2)
GB_LANE_FUNCTIONS(float, vec3, 3, bvec3, GB_LIST_OF3, GB_REDUCE3)
GB_LANE_FUNCTIONS(float, vec4, 4, bvec4, GB_LIST_OF4, GB_REDUCE4)
GB_LANE_FUNCTIONS(int, ivec2, 2, bvec2, GB_LIST_OF2, GB_REDUCE2)
GB_LANE_FUNCTIONS(int, ivec3, 3, bvec3, GB_LIST_OF3, GB_REDUCE3)
GB_LANE_FUNCTIONS(int, ivec4, 4, bvec4, GB_LIST_OF4, GB_REDUCE4)
GB_LANE_FUNCTIONS(uint, uvec2, 2, bvec2, GB_LIST_OF2, GB_REDUCE2)
GB_LANE_FUNCTIONS(uint, uvec3, 3, bvec3, GB_LIST_OF3, GB_REDUCE3)
GB_LANE_FUNCTIONS(uint, uvec4, 4, bvec4, GB_LIST_OF4, GB_REDUCE4)

#endif
