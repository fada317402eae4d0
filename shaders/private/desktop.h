// Goes before a desktop shader that runs as GLSL ES. Desktop GLSL computes everything in 32 bits,
// while ES may use 16 for lower precisions and for arithmetic on what these built-ins return.

#define mediump highp
#define lowp highp

highp vec2 gb_full(highp vec2 gb_v) { return gb_v; }
highp vec4 gb_full(highp vec4 gb_v) { return gb_v; }
highp ivec4 gb_full(highp ivec4 gb_v) { return gb_v; }
highp uvec4 gb_full(highp uvec4 gb_v) { return gb_v; }

#define imageLoad(image, at) gb_full(imageLoad(image, at))
#define unpackHalf2x16(word) gb_full(unpackHalf2x16(word))
#define unpackUnorm4x8(word) gb_full(unpackUnorm4x8(word))
#define unpackSnorm4x8(word) gb_full(unpackSnorm4x8(word))
