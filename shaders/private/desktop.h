// Goes before code that has to mean in GLSL ES what it means on the desktop, which computes
// everything in 32 bits. ES may use 16 for lower precisions, and for arithmetic on what these
// built-ins return.

#define mediump highp
#define lowp highp

highp vec2 gb_full(highp vec2 gb_v) { return gb_v; }
highp vec4 gb_full(highp vec4 gb_v) { return gb_v; }
highp int gb_full(highp int gb_v) { return gb_v; }
highp ivec2 gb_full(highp ivec2 gb_v) { return gb_v; }
highp ivec3 gb_full(highp ivec3 gb_v) { return gb_v; }
highp ivec4 gb_full(highp ivec4 gb_v) { return gb_v; }
highp uvec4 gb_full(highp uvec4 gb_v) { return gb_v; }

#define bitCount(bits) gb_full(bitCount(bits))
#define findLSB(bits) gb_full(findLSB(bits))
#define findMSB(bits) gb_full(findMSB(bits))
#define imageLoad(image, at) gb_full(imageLoad(image, at))
#define unpackHalf2x16(word) gb_full(unpackHalf2x16(word))
#define unpackUnorm4x8(word) gb_full(unpackUnorm4x8(word))
#define unpackSnorm4x8(word) gb_full(unpackSnorm4x8(word))
