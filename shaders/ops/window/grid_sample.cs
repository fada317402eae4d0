// dst = src, interpolated at the coordinates in `places`, which run from -1 to 1 (see sampling.h).
//
// Defines: RANK, the axes of a plane (1 to 3); TAPS along each (1, 2 or 4, for nearest, linear and
// cubic); CORNERS if -1 and 1 are the centres of the outer pixels; BORDER or REFLECTION, without
// which there are zeros outside; REFLECTS_FIRST to reflect a coordinate before rounding it to the
// nearest pixel, and not after.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/window/sampling.h"

// Mirrors x at the two ends until it lies between them.
float reflected(float x, float size)
{
#ifdef CORNERS
    float low = 0.0, span = size - 1.0;
#else
    float low = -0.5, span = size;
#endif
    float distance = abs(x - low);
    distance -= 2.0 * span * floor(distance / max(2.0 * span, 1.0));
    return low + min(distance, 2.0 * span - distance);
}

float coordinate(float given, float size)
{
#ifdef CORNERS
    float x = (given + 1.0) * 0.5 * (size - 1.0);
#else
    float x = ((given + 1.0) * size - 1.0) * 0.5;
#endif
    // The bounds keep the conversion to int defined.
    x = gb_is_nan(x) ? -1e9 : clamp(x, -1e9, 1e9);
#ifdef REFLECTS_FIRST
    x = reflected(x, size);
#endif
    return TAPS == 1 ? roundEven(x) : x;
}

float weight_at(float distance)
{
    const float a = -0.75;
    float d = abs(distance);
    if (TAPS < 4) return 1.0 - d;
    return d <= 1.0 ? ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0 : a * (((d - 5.0) * d + 8.0) * d - 4.0);
}

void main()
{
    if (gl_GlobalInvocationID.x >= count) return;
    ivec3 own = own_element();
    int first = FIRST(places_attrs) + own.x * places_stride + own.z * RANK, taps = 1;
    vec3 x = vec3(0.0), size = vec3(src_size);
    for (int axis = 0; axis < RANK; ++axis, taps *= TAPS) {
        x[axis] = coordinate(places_ptr[first + axis], size[axis]);
    }
    int plane = plane_of(own.x, own.y);
    float sum = 0.0;
    for (int tap = 0; tap < taps; ++tap) {
        vec3 at = vec3(0.0);
        float weight = 1.0;
        for (int axis = 0, rest = tap; axis < RANK; ++axis, rest /= TAPS) {
            float offset = float(rest % TAPS - TAPS / 4), whole = floor(x[axis]);
            weight *= weight_at(x[axis] - whole - offset);
            at[axis] = whole + offset;
#if defined(REFLECTION)
            at[axis] = floor(reflected(at[axis], size[axis]) + 0.5);
#endif
        }
        ivec3 inside = clamp(ivec3(at), ivec3(0), src_size - 1);
        float value = src_ptr[plane + (inside.z * src_size.y + inside.y) * src_size.x + inside.x];
#if !defined(BORDER) && !defined(REFLECTION)
        value = inside == ivec3(at) ? value : 0.0;
#endif
        sum += weight * value;
    }
    store(own, sum);
}
