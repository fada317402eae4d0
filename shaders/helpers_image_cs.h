// Reading and writing 1, 2 or 4 RGBA texels that follow each other in a row of an image2D.
//
// The FLOAT forms give and take vec4, vec4[2] and vec4[4]. The HALF forms give and take the same
// values packed as float16, two words to a texel: uvec2, uvec4 and uvec4[2]. Either works with
// any image of a float format. They are macros because GLSL ES cannot pass an image of unknown
// format to a function; a read evaluates x and y once for each texel.

#ifndef GB_HELPERS_IMAGE_CS_H
#define GB_HELPERS_IMAGE_CS_H

#include "helpers_cs.h"

// Mesa computes in 16 bits with what it loads from a narrow format, until that passes through this.
highp vec4 gb_texel(highp vec4 gb_v) { return gb_v; }

#define GB_READ_TEXEL(image, x, y, n) gb_texel(imageLoad(image, ivec2(int(x) + n, int(y))))
#define GB_READ_TEXELS(image, x, y, n) \
    GB_READ_TEXEL(image, x, y, n), GB_READ_TEXEL(image, x, y, n + 1)

#define READ_IMAGE2D_FLOATX1(image, x, y) GB_READ_TEXEL(image, x, y, 0)
#define READ_IMAGE2D_FLOATX2(image, x, y) vec4[2](GB_READ_TEXELS(image, x, y, 0))
#define READ_IMAGE2D_FLOATX4(image, x, y) \
    vec4[4](GB_READ_TEXELS(image, x, y, 0), GB_READ_TEXELS(image, x, y, 2))

#define GB_READ_HALVES(image, x, y, n) pack8_half(vec4[2](GB_READ_TEXELS(image, x, y, n)))
#define READ_IMAGE2D_HALFX1(image, x, y) pack4_half(GB_READ_TEXEL(image, x, y, 0))
#define READ_IMAGE2D_HALFX2(image, x, y) GB_READ_HALVES(image, x, y, 0)
#define READ_IMAGE2D_HALFX4(image, x, y) \
    uvec4[2](GB_READ_HALVES(image, x, y, 0), GB_READ_HALVES(image, x, y, 2))

// Each write is one statement, which evaluates its arguments once.
#define GB_WRITE(x, y, type, data, stores) \
    GB_STATEMENT(highp ivec2 gb_xy = ivec2(int(x), int(y)); highp type gb_data = data; stores)
#define GB_PUT_TEXEL(image, n, texel) imageStore(image, gb_xy + ivec2(n, 0), texel)
#define GB_PUT_FLOATS(image, n) GB_PUT_TEXEL(image, n, gb_data[n]); GB_PUT_TEXEL(image, n + 1, gb_data[n + 1])
#define GB_PUT_HALVES(image, n, words) \
    GB_PUT_TEXEL(image, n, unpack4_half(words.xy)); GB_PUT_TEXEL(image, n + 1, unpack4_half(words.zw))

#define WRITE_IMAGE2D_FLOATX1(image, x, y, data) GB_WRITE(x, y, vec4, data, GB_PUT_TEXEL(image, 0, gb_data))
#define WRITE_IMAGE2D_FLOATX2(image, x, y, data) GB_WRITE(x, y, vec4[2], data, GB_PUT_FLOATS(image, 0))
#define WRITE_IMAGE2D_FLOATX4(image, x, y, data) \
    GB_WRITE(x, y, vec4[4], data, GB_PUT_FLOATS(image, 0); GB_PUT_FLOATS(image, 2))

#define WRITE_IMAGE2D_HALFX1(image, x, y, data) \
    GB_WRITE(x, y, uvec2, data, GB_PUT_TEXEL(image, 0, unpack4_half(gb_data)))
#define WRITE_IMAGE2D_HALFX2(image, x, y, data) \
    GB_WRITE(x, y, uvec4, data, GB_PUT_HALVES(image, 0, gb_data))
#define WRITE_IMAGE2D_HALFX4(image, x, y, data) GB_WRITE(x, y, uvec4[2], data, \
    GB_PUT_HALVES(image, 0, gb_data[0]); GB_PUT_HALVES(image, 2, gb_data[1]))

#endif
