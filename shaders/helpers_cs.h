// The helpers_cs dialect: tensor declarations, iterators, loads and stores.
//
// The interface is that of Arm Compute Library's GLES backend; docs/dialect.md describes it.
// Besides those names, this header defines only names that start with gb_ or GB_. Everything
// in it is highp, whatever default precision the shader sets.

#ifndef GB_HELPERS_CS_H
#define GB_HELPERS_CS_H

// Declarations

#define SHADER_PARAMS_DECLARATION layout(std140, binding = 0) uniform shader_params

#define TENSOR_DECLARATION(slot, block_name, type, ptr_name, shift_name, log2_size, access) \
    layout(std430, binding = slot) access buffer block_name { type ptr_name[]; };           \
    const highp uint shift_name = uint(log2_size)

// Attributes. All fields count bytes; a step is the stride times the elements of one invocation.

struct VectorAttributes {
    highp uint stride_x, step_x;
    highp uint offset_first_element_in_bytes;
    highp uint padding;
};

struct ImageAttributes {
    highp uint stride_x, step_x, stride_y, step_y;
    highp uint offset_first_element_in_bytes;
    highp uint padding1, padding2, padding3;
};

struct Tensor3DAttributes {
    highp uint stride_x, step_x, stride_y, step_y, stride_z, step_z;
    highp uint offset_first_element_in_bytes;
    highp uint padding;
};

// Iterators. The constructors name each step that they use, which is how the host learns on
// which axes a tensor has a say in the global size.

struct VectorIterator {
    highp int current_offset_in_bytes, stride_x, element_shift;
};

struct ImageIterator {
    highp int current_offset_in_bytes, stride_x, stride_y, element_shift;
};

struct Tensor3DIterator {
    highp int current_offset_in_bytes, stride_x, stride_y, stride_z, element_shift;
};

#define GB_STEP_X(attrs) gl_GlobalInvocationID.x * attrs.step_x
#define GB_STEP_Y(attrs) gl_GlobalInvocationID.y * attrs.step_y
#define GB_STEP_Z(attrs) gl_GlobalInvocationID.z * attrs.step_z
#define GB_STEP_XY(attrs) GB_STEP_X(attrs) + GB_STEP_Y(attrs)
#define GB_STEP_XYZ(attrs) GB_STEP_XY(attrs) + GB_STEP_Z(attrs)

#define GB_START(attrs, moved) int(attrs.offset_first_element_in_bytes + moved)
#define GB_STRIDES_XY(attrs) int(attrs.stride_x), int(attrs.stride_y)
#define GB_STRIDES_XYZ(attrs) GB_STRIDES_XY(attrs), int(attrs.stride_z)

#define GB_VECTOR(attrs, shift, moved) \
    VectorIterator(GB_START(attrs, moved), int(attrs.stride_x), int(shift))
#define GB_IMAGE(attrs, shift, moved) \
    ImageIterator(GB_START(attrs, moved), GB_STRIDES_XY(attrs), int(shift))
#define GB_TENSOR3D(attrs, shift, moved) \
    Tensor3DIterator(GB_START(attrs, moved), GB_STRIDES_XYZ(attrs), int(shift))

#define CONVERT_TO_VECTOR_ITERATOR(attrs, shift) GB_VECTOR(attrs, shift, GB_STEP_X(attrs))
#define CONVERT_TO_IMAGE_ITERATOR(attrs, shift) GB_IMAGE(attrs, shift, GB_STEP_XY(attrs))
#define CONVERT_TO_TENSOR3D_ITERATOR(attrs, shift) GB_TENSOR3D(attrs, shift, GB_STEP_XYZ(attrs))
#define CONVERT_TO_VECTOR_ITERATOR_NO_STEP(attrs, shift) GB_VECTOR(attrs, shift, 0u)
#define CONVERT_TO_IMAGE_ITERATOR_NO_STEP(attrs, shift) GB_IMAGE(attrs, shift, 0u)
#define CONVERT_TO_TENSOR3D_ITERATOR_NO_STEP(attrs, shift) GB_TENSOR3D(attrs, shift, 0u)
#define CONVERT_TENSOR3D_TO_IMAGE_ITERATOR(attrs, shift) GB_IMAGE(attrs, shift, GB_STEP_XYZ(attrs))
#define CONVERT_TENSOR3D_TO_IMAGE_ITERATOR_NO_STEP(attrs, shift) \
    GB_IMAGE(attrs, shift, GB_STEP_Z(attrs))

// Offsets

highp uint vector_offset_in_bytes(VectorIterator gb_it, highp int gb_x)
{
    return uint(gb_it.current_offset_in_bytes + gb_x * gb_it.stride_x);
}

highp uint image_offset_in_bytes(ImageIterator gb_it, highp int gb_x, highp int gb_y)
{
    return uint(gb_it.current_offset_in_bytes + gb_x * gb_it.stride_x + gb_y * gb_it.stride_y);
}

highp uint tensor3D_offset_in_bytes(
    Tensor3DIterator gb_it, highp int gb_x, highp int gb_y, highp int gb_z)
{
    return uint(gb_it.current_offset_in_bytes + gb_x * gb_it.stride_x + gb_y * gb_it.stride_y
                + gb_z * gb_it.stride_z);
}

// The shift is signed, so that a position before the start plus a later index comes out right.
#define GB_ELEMENT(it, bytes) uint(int(bytes) >> it.element_shift)

#define VECTOR_OFFSET(it, x) GB_ELEMENT(it, vector_offset_in_bytes(it, int(x)))
#define IMAGE_OFFSET(it, x, y) GB_ELEMENT(it, image_offset_in_bytes(it, int(x), int(y)))
#define TENSOR3D_OFFSET(it, x, y, z) \
    GB_ELEMENT(it, tensor3D_offset_in_bytes(it, int(x), int(y), int(z)))

#define CURRENT_ITEM_OFFSET(it) GB_ELEMENT(it, it.current_offset_in_bytes)
#define CURRENT_ITEM_OFFSET_IN_BYTES(it) uint(it.current_offset_in_bytes)
#define TENSOR_OFFSET_ADVANCE(it, n) (CURRENT_ITEM_OFFSET(it) + uint(n))
#define TENSOR_OFFSET_ADVANCE_IN_BYTES(it, n) GB_ELEMENT(it, it.current_offset_in_bytes + int(n))
#define TENSOR_ITERATOR_ADVANCE(it, n) (it.current_offset_in_bytes += int(n) << it.element_shift)
#define TENSOR_ITERATOR_ADVANCE_IN_BYTES(it, n) (it.current_offset_in_bytes += int(n))
#define SET_TENSOR_ITERATOR_OFFSET_IN_BYTES(it, n) (it.current_offset_in_bytes = int(n))

// Packing. The first value sits in the lowest bits.

#ifdef GB_NATIVE_HALF
// The host defines this once it has seen the driver round to nearest even and keep subnormals.
// The built-ins are mediump; a highp function keeps the arithmetic around them at 32 bits.
highp uint gb_pack2(highp vec2 gb_v) { return packHalf2x16(gb_v); }
highp vec2 gb_unpack2(highp uint gb_w) { return unpackHalf2x16(gb_w); }
#else
highp uint gb_pack2(highp vec2 gb_v)
{
    highp uvec2 gb_bits = floatBitsToUint(gb_v), gb_size = gb_bits & 0x7fffffffu;
    // Below 2^-14 the implicit one becomes part of a subnormal, and more bits are dropped.
    highp uvec2 gb_exponent = min(gb_size >> 23, 113u);
    highp uvec2 gb_wide = gb_size - (gb_exponent << 23) + 0x800000u;
    highp uvec2 gb_drop = min(126u - gb_exponent, 25u);
    highp uvec2 gb_bias = (uvec2(1u) << (gb_drop - 1u)) - 1u + ((gb_wide >> gb_drop) & 1u);
    highp uvec2 gb_half = min((gb_wide + gb_bias) >> gb_drop, 0x7c00u);
    gb_half |= ((0x7f800000u - gb_size) >> 31 << 9) | (gb_bits >> 31 << 15);  // NaN, sign
    return gb_half.x | (gb_half.y << 16);
}

highp float gb_unpack1(highp uint gb_h)
{
    highp uint gb_size = gb_h & 0x7fffu;
    highp uint gb_bits = gb_size < 0x400u ? floatBitsToUint(float(gb_size) * 5.9604644775390625e-8)
                       : (gb_size << 13) + (gb_size < 0x7c00u ? 0x38000000u : 0x70000000u);
    return uintBitsToFloat(gb_bits | (gb_h >> 15 << 31));
}

highp vec2 gb_unpack2(highp uint gb_w) { return vec2(gb_unpack1(gb_w), gb_unpack1(gb_w >> 16)); }
#endif

highp uvec2 pack4_half(highp vec4 gb_v) { return uvec2(gb_pack2(gb_v.xy), gb_pack2(gb_v.zw)); }

highp uvec4 pack8_half(highp vec4 gb_v[2])
{
    return uvec4(pack4_half(gb_v[0]), pack4_half(gb_v[1]));
}

highp vec4 unpack4_half(highp uvec2 gb_w) { return vec4(gb_unpack2(gb_w.x), gb_unpack2(gb_w.y)); }

highp vec2[3] unpack6_half(highp uvec3 gb_w)
{
    return vec2[3](gb_unpack2(gb_w.x), gb_unpack2(gb_w.y), gb_unpack2(gb_w.z));
}

highp vec4[2] unpack8_half(highp uvec4 gb_w)
{
    return vec4[2](unpack4_half(gb_w.xy), unpack4_half(gb_w.zw));
}

highp vec4[3] unpack12_half(highp uvec2 gb_w[3])
{
    return vec4[3](unpack4_half(gb_w[0]), unpack4_half(gb_w[1]), unpack4_half(gb_w[2]));
}

highp uint pack4_u8(highp uvec4 gb_v)
{
    gb_v = (gb_v & 255u) << uvec4(0u, 8u, 16u, 24u);
    return gb_v.x | gb_v.y | gb_v.z | gb_v.w;
}

highp uvec4 unpack4_u8(highp uint gb_w) { return (uvec4(gb_w) >> uvec4(0u, 8u, 16u, 24u)) & 255u; }

// Loads and stores

#define GB_AT(ptr, offset, n) ptr[uint(offset) + n]
#define GB_LIST2(ptr, offset) GB_AT(ptr, offset, 0u), GB_AT(ptr, offset, 1u)
#define GB_LIST3(ptr, offset) GB_LIST2(ptr, offset), GB_AT(ptr, offset, 2u)
#define GB_LIST4(ptr, offset) GB_LIST3(ptr, offset), GB_AT(ptr, offset, 3u)

#define LOAD(ptr, offset) ptr[offset]
#define STORE(ptr, offset, data) (ptr[offset] = (data))
#define VLOAD2(type, ptr, offset) type(GB_LIST2(ptr, offset))
#define VLOAD3(type, ptr, offset) type(GB_LIST3(ptr, offset))
#define VLOAD4(type, ptr, offset) type(GB_LIST4(ptr, offset))
#define VLOAD5(type, ptr, offset) type(GB_LIST4(ptr, offset), GB_AT(ptr, offset, 4u))

// One statement that takes a semicolon, even under a braceless `if` with an `else`.
#define GB_STATEMENT(body) if (true) { body; } else

// A vector store reads every lane before it writes one. A macro cannot declare a temporary of a
// type that it does not know, so lanes wait as raw bits; gb_like's first argument picks their type.
struct gb_Held {
    highp uvec4 gb_low, gb_high;
};

#define GB_HOLDS(type, to_bits, from_bits, zeros)                                               \
    gb_Held gb_hold(highp type gb_v) { return gb_Held(zeros(to_bits(gb_v)), uvec4(0u)); }       \
    highp type gb_like(highp type gb_v, gb_Held gb_h) { return type(from_bits(gb_h.gb_low)); }
#define GB_ZEROS3(v) uvec4(v, 0u, 0u, 0u)
#define GB_ZEROS2(v) uvec4(v, 0u, 0u)
#define GB_ZEROS1(v) uvec4(v, 0u)
#define GB_HOLDS_ALL(one, two, three, four, to_bits, from_bits)                                 \
    GB_HOLDS(one, to_bits, from_bits, GB_ZEROS3) GB_HOLDS(two, to_bits, from_bits, GB_ZEROS2)   \
    GB_HOLDS(three, to_bits, from_bits, GB_ZEROS1) GB_HOLDS(four, to_bits, from_bits, uvec4)
#define GB_SAME(v) (v)
GB_HOLDS_ALL(float, vec2, vec3, vec4, floatBitsToUint, uintBitsToFloat)
GB_HOLDS_ALL(uint, uvec2, uvec3, uvec4, GB_SAME, GB_SAME)
GB_HOLDS_ALL(int, ivec2, ivec3, ivec4, GB_SAME, GB_SAME)

gb_Held gb_hold(highp vec4 gb_v[2])
{
    return gb_Held(floatBitsToUint(gb_v[0]), floatBitsToUint(gb_v[1]));
}

highp vec4[2] gb_like(highp vec4 gb_v[2], gb_Held gb_h)
{
    return vec4[2](uintBitsToFloat(gb_h.gb_low), uintBitsToFloat(gb_h.gb_high));
}

#define GB_HOLD2(data) gb_hold((data)[0]), gb_hold((data)[1])
#define GB_HOLD3(data) GB_HOLD2(data), gb_hold((data)[2])
#define GB_HOLD4(data) GB_HOLD3(data), gb_hold((data)[3])
#define GB_HOLD5(data) GB_HOLD4(data), gb_hold((data)[4])
#define GB_PUT(ptr, data, n) ptr[gb_at + n] = gb_like((data)[0], gb_held[n])
#define GB_PUT2(ptr, data) GB_PUT(ptr, data, 0u); GB_PUT(ptr, data, 1u)
#define GB_PUT3(ptr, data) GB_PUT2(ptr, data); GB_PUT(ptr, data, 2u)
#define GB_PUT4(ptr, data) GB_PUT3(ptr, data); GB_PUT(ptr, data, 3u)
#define GB_PUT5(ptr, data) GB_PUT4(ptr, data); GB_PUT(ptr, data, 4u)
#define GB_VSTORE(offset, stores) GB_STATEMENT(highp uint gb_at = uint(offset); stores)
#define GB_VSTORE_N(n, hold, put, ptr, offset, data) \
    GB_VSTORE(offset, gb_Held gb_held[n] = gb_Held[n](hold(data)); put(ptr, data))

#define VSTORE2(ptr, offset, data) GB_VSTORE_N(2, GB_HOLD2, GB_PUT2, ptr, offset, data)
#define VSTORE3(ptr, offset, data) GB_VSTORE_N(3, GB_HOLD3, GB_PUT3, ptr, offset, data)
#define VSTORE4(ptr, offset, data) GB_VSTORE_N(4, GB_HOLD4, GB_PUT4, ptr, offset, data)
#define VSTORE5(ptr, offset, data) GB_VSTORE_N(5, GB_HOLD5, GB_PUT5, ptr, offset, data)

#define LOAD_UNPACK2_HALF(ptr, offset) gb_unpack2(ptr[offset])
#define LOAD_UNPACK4_HALF(ptr, offset) unpack4_half(ptr[offset])
#define LOAD_UNPACK8_HALF(ptr, offset) unpack8_half(ptr[offset])
#define LOAD_UNPACK4_U8(ptr, offset) unpack4_u8(ptr[offset])
#define VLOAD2_UNPACK4_HALF(ptr, offset) unpack4_half(VLOAD2(uvec2, ptr, offset))
#define VLOAD3_UNPACK6_HALF(ptr, offset) unpack6_half(VLOAD3(uvec3, ptr, offset))
#define VLOAD4_UNPACK8_HALF(ptr, offset) unpack8_half(VLOAD4(uvec4, ptr, offset))
#define VLOAD2_UNPACK8_HALF(ptr, offset) unpack8_half(VLOAD2(uvec4, ptr, offset))
#define VLOAD3_UNPACK12_HALF(ptr, offset) unpack12_half(VLOAD3(uvec2[3], ptr, offset))

#define STORE_PACK2_HALF(ptr, offset, data) STORE(ptr, offset, gb_pack2(data))
#define STORE_PACK4_HALF(ptr, offset, data) STORE(ptr, offset, pack4_half(data))
#define STORE_PACK8_HALF(ptr, offset, data) STORE(ptr, offset, pack8_half(data))
#define STORE_PACK4_U8(ptr, offset, data) STORE(ptr, offset, pack4_u8(data))
#define VSTORE2_PACK4_HALF(ptr, offset, data)                      \
    GB_VSTORE(offset, highp uvec2 gb_words = pack4_half(data);     \
              ptr[gb_at] = gb_words.x; ptr[gb_at + 1u] = gb_words.y)
#define VSTORE2_PACK8_HALF(ptr, offset, data)                      \
    GB_VSTORE(offset, highp uvec4 gb_words = pack8_half(data);     \
              ptr[gb_at] = gb_words.xy; ptr[gb_at + 1u] = gb_words.zw)
#define VSTORE4_PACK8_HALF(ptr, offset, data)                      \
    GB_VSTORE(offset, highp uvec4 gb_words = pack8_half(data);     \
              ptr[gb_at] = gb_words.x; ptr[gb_at + 1u] = gb_words.y; \
              ptr[gb_at + 2u] = gb_words.z; ptr[gb_at + 3u] = gb_words.w)

// The same, where the iterator stands

#define LOAD_CURRENT_ITEM(ptr, it) LOAD(ptr, CURRENT_ITEM_OFFSET(it))
#define VLOAD2_CURRENT_ITEM(type, ptr, it) VLOAD2(type, ptr, CURRENT_ITEM_OFFSET(it))
#define VLOAD3_CURRENT_ITEM(type, ptr, it) VLOAD3(type, ptr, CURRENT_ITEM_OFFSET(it))
#define VLOAD4_CURRENT_ITEM(type, ptr, it) VLOAD4(type, ptr, CURRENT_ITEM_OFFSET(it))
#define VLOAD5_CURRENT_ITEM(type, ptr, it) VLOAD5(type, ptr, CURRENT_ITEM_OFFSET(it))
#define LOAD_UNPACK2_CURRENT_ITEM_HALF(ptr, it) LOAD_UNPACK2_HALF(ptr, CURRENT_ITEM_OFFSET(it))
#define LOAD_UNPACK4_CURRENT_ITEM_HALF(ptr, it) LOAD_UNPACK4_HALF(ptr, CURRENT_ITEM_OFFSET(it))
#define LOAD_UNPACK8_CURRENT_ITEM_HALF(ptr, it) LOAD_UNPACK8_HALF(ptr, CURRENT_ITEM_OFFSET(it))
#define LOAD_UNPACK4_CURRENT_ITEM_U8(ptr, it) LOAD_UNPACK4_U8(ptr, CURRENT_ITEM_OFFSET(it))
#define VLOAD2_UNPACK4_CURRENT_ITEM_HALF(ptr, it) VLOAD2_UNPACK4_HALF(ptr, CURRENT_ITEM_OFFSET(it))
#define VLOAD3_UNPACK6_CURRENT_ITEM_HALF(ptr, it) VLOAD3_UNPACK6_HALF(ptr, CURRENT_ITEM_OFFSET(it))
#define VLOAD4_UNPACK8_CURRENT_ITEM_HALF(ptr, it) VLOAD4_UNPACK8_HALF(ptr, CURRENT_ITEM_OFFSET(it))
#define VLOAD2_UNPACK8_CURRENT_ITEM_HALF(ptr, it) VLOAD2_UNPACK8_HALF(ptr, CURRENT_ITEM_OFFSET(it))
#define VLOAD3_UNPACK12_CURRENT_ITEM_HALF(ptr, it) \
    VLOAD3_UNPACK12_HALF(ptr, CURRENT_ITEM_OFFSET(it))

#define STORE_CURRENT_ITEM(ptr, it, data) STORE(ptr, CURRENT_ITEM_OFFSET(it), data)
#define VSTORE2_CURRENT_ITEM(ptr, it, data) VSTORE2(ptr, CURRENT_ITEM_OFFSET(it), data)
#define VSTORE3_CURRENT_ITEM(ptr, it, data) VSTORE3(ptr, CURRENT_ITEM_OFFSET(it), data)
#define VSTORE4_CURRENT_ITEM(ptr, it, data) VSTORE4(ptr, CURRENT_ITEM_OFFSET(it), data)
#define VSTORE5_CURRENT_ITEM(ptr, it, data) VSTORE5(ptr, CURRENT_ITEM_OFFSET(it), data)
#define STORE_PACK2_CURRENT_ITEM_HALF(ptr, it, data) \
    STORE_PACK2_HALF(ptr, CURRENT_ITEM_OFFSET(it), data)
#define STORE_PACK4_CURRENT_ITEM_HALF(ptr, it, data) \
    STORE_PACK4_HALF(ptr, CURRENT_ITEM_OFFSET(it), data)
#define STORE_PACK8_CURRENT_ITEM_HALF(ptr, it, data) \
    STORE_PACK8_HALF(ptr, CURRENT_ITEM_OFFSET(it), data)
#define STORE_PACK4_CURRENT_ITEM_U8(ptr, it, data) \
    STORE_PACK4_U8(ptr, CURRENT_ITEM_OFFSET(it), data)
#define VSTORE2_PACK4_CURRENT_ITEM_HALF(ptr, it, data) \
    VSTORE2_PACK4_HALF(ptr, CURRENT_ITEM_OFFSET(it), data)
#define VSTORE2_PACK8_CURRENT_ITEM_HALF(ptr, it, data) \
    VSTORE2_PACK8_HALF(ptr, CURRENT_ITEM_OFFSET(it), data)
#define VSTORE4_PACK8_CURRENT_ITEM_HALF(ptr, it, data) \
    VSTORE4_PACK8_HALF(ptr, CURRENT_ITEM_OFFSET(it), data)

#endif
