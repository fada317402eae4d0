// dst = the mean of bilinear samples of src in each bin of each region (see sampling.h).
//
// A row of `places` describes a region: the (x, y) of its corner, its width and height, the samples
// per bin along x and y, and the index of its image. A region is skipped if its image is not among
// those that this dispatch binds.
//
// Defines: MOST_SAMPLES in a bin; MAXIMUM to take the largest weighted tap instead.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/window/sampling.h"

vec2 pair_at(int at) { return vec2(places_ptr[at], places_ptr[at + 1]); }

// The four weighted bilinear taps at a point, or zeros if it is more than a pixel outside the
// plane.
vec4 taps_at(int plane, vec2 at)
{
    bool is_inside = all(greaterThanEqual(at, vec2(-1.0))) && all(lessThanEqual(at, vec2(src_size.xy)));
    at = clamp(is_inside ? at : vec2(0.0), vec2(0.0), vec2(src_size.xy - 1));
    ivec2 low = ivec2(at), high = min(low + 1, src_size.xy - 1);
    vec2 far = at - vec2(low), near = 1.0 - far;
    int above = plane + low.y * src_size.x, below = plane + high.y * src_size.x;
    vec4 values = vec4(src_ptr[above + low.x], src_ptr[above + high.x], src_ptr[below + low.x], src_ptr[below + high.x]);
    return is_inside ? values * vec4(near.y * near.x, near.y * far.x, far.y * near.x, far.y * far.x) : vec4(0.0);
}

void main()
{
    if (gl_GlobalInvocationID.x >= count) return;
    ivec3 own = own_element();
    int region = FIRST(places_attrs) + own.x * places_stride, place = own.z + first_place;
    int image = int(places_ptr[region + 6]) - first_image;
    if (image < 0 || image >= images) return;
    vec2 bin = pair_at(region + 2) / vec2(bins), samples = pair_at(region + 4);
    vec2 corner = pair_at(region) + vec2(place % bins.x, place / bins.x) * bin, apart = bin / samples;
    float total = samples.x * samples.y, result = 0.0;
    int plane = plane_of(image, own.y), steps = gb_is_finite(total) ? int(clamp(total, 0.0, float(MOST_SAMPLES))) : 0;
    vec2 at = vec2(0.5);
    for (int n = 0; n < steps; ++n) {
        vec4 taps = taps_at(plane, corner + at * apart);
#ifdef MAXIMUM
        float largest = max(max(taps.x, taps.y), max(taps.z, taps.w));
        result = n == 0 ? largest : max(result, largest);
#else
        result += (taps.x + taps.y + taps.z + taps.w) / total;
#endif
        at = at.x + 1.0 < samples.x ? vec2(at.x + 1.0, at.y) : vec2(0.5, at.y + 1.0);
    }
    store(own, result);
}
