"""The signatures of GLSL's built-in functions, as text. `builtins.py` expands them."""

# A row is `[precision] result (parameters) names [: the kinds of image or sampler]`. Without a
# precision, the result has that of its arguments. Besides GLSL's own types, a row may name:
#
#   F I U B           a float, int, uint or bool, or a vector of them; all have the same lanes
#   FV IV UV BV       the same, but only vectors
#   f                 one lane of F
#   M, Mt, Q          a matrix, its transpose, and a square one
#   column, row       those of M
#   sampler, image    with its `texel` (four lanes, or one for a shadow) and one `lane` of that
#   gathered          four lanes
#   P, projected      its coordinate in floats, with a shadow's reference; and with a divisor
#   at                its coordinate in floats, without the reference
#   index, size       its coordinate and its size in ints
#   offset, gradient  an int or a float for each of its axes, layers aside
#   offsets           four of those
#
# bitCount, findLSB and findMSB are lowp, but no GPU computes with less than mediump.
_FLAT = "1D 2D 3D 1DArray 2DArray"
_LEVELS = f"{_FLAT} Cube CubeArray"
_SHADOWS = "1DShadow 2DShadow 1DArrayShadow 2DArrayShadow"
_ALL_LEVELS = f"{_LEVELS} {_SHADOWS} CubeShadow CubeArrayShadow"
_PROJECTED = "1D 2D 3D 1DShadow 2DShadow"
_RECTS = "2DRect 2DRectShadow"
_SAMPLED = "2DMS 2DMSArray"
_IMAGES = f"{_LEVELS} 2DRect Buffer"
_ATOMICS = "Add Min Max And Or Xor Exchange"
_IMAGE_ATOMICS = " ".join(f"imageAtomic{name}" for name in _ATOMICS.split())
_BUFFER_ATOMICS = " ".join(f"atomic{name}" for name in _ATOMICS.split())

# Each key names the APIs that need no extension: GLSL 4.30 is "gl", and GLSL ES 3.10 is "gles".
TABLE = {
    ("gl", "gles"): f"""
        F (F) radians degrees sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
        F (F) exp log exp2 log2 sqrt inversesqrt normalize
        F (F) abs sign floor trunc round roundEven ceil fract
        I (I) abs sign
        F (F, F) atan pow mod min max step reflect
        F (F, f) mod min max
        I (I, I) min max
        I (I, int) min max
        U (U, U) min max
        U (U, uint) min max
        F (f, F) step
        F (F, out F) modf
        F (F, F, F) clamp mix smoothstep faceforward
        F (F, f, f) clamp
        I (I, I, I) clamp
        I (I, int, int) clamp
        U (U, U, U) clamp
        U (U, uint, uint) clamp
        F (F, F, f) mix refract
        F (F, F, B) mix
        F (f, f, F) smoothstep
        B (F) isnan isinf
        highp I (F) floatBitsToInt
        highp U (F) floatBitsToUint
        highp F (I) intBitsToFloat
        highp F (U) uintBitsToFloat
        highp F (F, out I) frexp
        highp F (F, I) ldexp
        highp uint (vec2) packUnorm2x16 packSnorm2x16 packHalf2x16
        highp uint (vec4) packUnorm4x8 packSnorm4x8
        highp vec2 (uint) unpackUnorm2x16 unpackSnorm2x16
        mediump vec2 (uint) unpackHalf2x16
        mediump vec4 (uint) unpackUnorm4x8 unpackSnorm4x8
        f (F) length
        f (F, F) distance dot
        F3 (F3, F3) cross
        M (M, M) matrixCompMult
        M (column, row) outerProduct
        Mt (M) transpose
        f (Q) determinant
        Q (Q) inverse
        BV (FV, FV) lessThan lessThanEqual greaterThan greaterThanEqual equal notEqual
        BV (IV, IV) lessThan lessThanEqual greaterThan greaterThanEqual equal notEqual
        BV (UV, UV) lessThan lessThanEqual greaterThan greaterThanEqual equal notEqual
        BV (BV, BV) equal notEqual
        bool (BV) any all
        BV (BV) not
        I (I, int, int) bitfieldExtract
        U (U, int, int) bitfieldExtract
        I (I, I, int, int) bitfieldInsert
        U (U, U, int, int) bitfieldInsert
        highp I (I) bitfieldReverse
        highp U (U) bitfieldReverse
        mediump I (I) bitCount findLSB findMSB
        mediump I (U) bitCount findLSB findMSB
        highp U (U, U, out U) uaddCarry usubBorrow
        void (U, U, out U, out U) umulExtended
        void (I, I, out I, out I) imulExtended
        highp int (inout int, int) {_BUFFER_ATOMICS}
        highp uint (inout uint, uint) {_BUFFER_ATOMICS}
        highp int (inout int, int, int) atomicCompSwap
        highp uint (inout uint, uint, uint) atomicCompSwap
        highp uint (atomic_uint) atomicCounter atomicCounterIncrement atomicCounterDecrement
        void () barrier memoryBarrier memoryBarrierAtomicCounter memoryBarrierBuffer
        void () memoryBarrierImage memoryBarrierShared groupMemoryBarrier
        highp size (sampler, int) textureSize : {_ALL_LEVELS} ExternalOES
        highp size (sampler) textureSize : {_RECTS} Buffer {_SAMPLED}
        texel (sampler, P) texture : {_LEVELS} {_SHADOWS} CubeShadow {_RECTS} ExternalOES
        texel (sampler, at, float) texture : CubeArrayShadow
        texel (sampler, P, offset) textureOffset : {_FLAT} 1DShadow 2DShadow 1DArrayShadow {_RECTS}
        texel (sampler, P, float) textureLod : {_LEVELS} 1DShadow 2DShadow 1DArrayShadow
        texel (sampler, P, float, offset) textureLodOffset : {_FLAT} 1DShadow 2DShadow 1DArrayShadow
        texel (sampler, P, gradient, gradient) textureGrad : {_LEVELS} {_SHADOWS} CubeShadow {_RECTS}
        texel (sampler, P, gradient, gradient, offset) textureGradOffset : {_FLAT} {_SHADOWS} {_RECTS}
        texel (sampler, projected) textureProj : {_PROJECTED} {_RECTS} ExternalOES
        texel (sampler, projected, offset) textureProjOffset : {_PROJECTED} {_RECTS}
        texel (sampler, projected, float) textureProjLod : {_PROJECTED}
        texel (sampler, projected, float, offset) textureProjLodOffset : {_PROJECTED}
        texel (sampler, projected, gradient, gradient) textureProjGrad : {_PROJECTED} {_RECTS}
        texel (sampler, projected, gradient, gradient, offset) textureProjGradOffset : {_PROJECTED} {_RECTS}
        texel (sampler, index, int) texelFetch : {_FLAT} {_SAMPLED} ExternalOES
        texel (sampler, index) texelFetch : 2DRect Buffer
        texel (sampler, index, int, offset) texelFetchOffset : {_FLAT}
        texel (sampler, index, offset) texelFetchOffset : 2DRect
        gathered (sampler, at) textureGather : 2D 2DArray 2DRect Cube CubeArray
        gathered (sampler, at, int) textureGather : 2D 2DArray 2DRect Cube CubeArray
        gathered (sampler, at, float) textureGather : 2DShadow 2DArrayShadow 2DRectShadow CubeShadow CubeArrayShadow
        gathered (sampler, at, offset) textureGatherOffset : 2D 2DArray 2DRect
        gathered (sampler, at, offset, int) textureGatherOffset : 2D 2DArray 2DRect
        gathered (sampler, at, float, offset) textureGatherOffset : 2DShadow 2DArrayShadow 2DRectShadow
        highp size (image) imageSize : {_IMAGES} {_SAMPLED}
        texel (image, index) imageLoad : {_IMAGES}
        texel (image, index, int) imageLoad : {_SAMPLED}
        void (image, index, texel) imageStore : {_IMAGES}
        void (image, index, int, texel) imageStore : {_SAMPLED}
    """,  # noqa: E501
    ("gles",): """
        I (I, I, B) mix
        U (U, U, B) mix
        B (B, B, B) mix
    """,
    ("gl",): f"""
        F (F, F, F) fma
        double (uvec2) packDouble2x32
        uvec2 (double) unpackDouble2x32
        float (F) noise1
        highp int (sampler) textureQueryLevels : {_ALL_LEVELS}
        gathered (sampler, at, offsets) textureGatherOffsets : 2D 2DArray 2DRect
        gathered (sampler, at, offsets, int) textureGatherOffsets : 2D 2DArray 2DRect
        gathered (sampler, at, float, offsets) textureGatherOffsets : 2DShadow 2DArrayShadow 2DRectShadow
        highp lane (image, index, lane) {_IMAGE_ATOMICS} : {_IMAGES}
        highp lane (image, index, int, lane) {_IMAGE_ATOMICS} : {_SAMPLED}
        highp lane (image, index, lane, lane) imageAtomicCompSwap : {_IMAGES}
        highp lane (image, index, int, lane, lane) imageAtomicCompSwap : {_SAMPLED}
    """,  # noqa: E501
    (): f"""
        highp f (inout f, f) atomicAdd atomicMin atomicMax atomicExchange
        highp int (sampler) textureSamples : {_SAMPLED}
        highp int (image) imageSamples : {_SAMPLED}
        highp vec2 (sampler, gradient) textureQueryLod : {_ALL_LEVELS}
        texel (sampler, P, float) texture : {_LEVELS} {_SHADOWS} CubeShadow
        texel (sampler, P, offset) textureOffset : 2DArrayShadow
        texel (sampler, P, float) textureLod : 2DArrayShadow CubeShadow
        bool () subgroupElect
        bool (bool) subgroupAll subgroupAny
        bool (F) subgroupAllEqual
        bool (I) subgroupAllEqual
        bool (U) subgroupAllEqual
        bool (B) subgroupAllEqual
        highp uvec4 (bool) subgroupBallot
        void () subgroupBarrier
    """,
}
