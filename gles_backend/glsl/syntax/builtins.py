"""The built-in variables and functions of compute shaders: their types and precisions."""

from __future__ import annotations

from collections.abc import Sequence

from .nodes import PRECISIONS, Expression, Variable
from .types import UNKNOWN, Type, built_in_type, common_scalar, numeric

OUT_ARGUMENTS = {
    "modf": (1,),
    "frexp": (1,),
    "uaddCarry": (2,),
    "usubBorrow": (2,),
    "umulExtended": (2, 3),
    "imulExtended": (2, 3),
}

_VARIABLES = {
    "uvec3": "gl_NumWorkGroups gl_WorkGroupSize gl_WorkGroupID gl_LocalInvocationID "
    "gl_GlobalInvocationID",
    "uint": "gl_LocalInvocationIndex gl_NumSubgroups gl_SubgroupID gl_SubgroupSize "
    "gl_SubgroupInvocationID gl_SubGroupSizeARB gl_SubGroupInvocationARB",
    "ivec3": "gl_MaxComputeWorkGroupCount gl_MaxComputeWorkGroupSize",
}

# The result is a type, or else: "widest", that of all the arguments together; "floats", the same
# but never an integer; "first", that of the first; "lanes of X", an X for each of the first's
# lanes; "real", one of the floats. The precision is that of the arguments unless it is given.
_RESULTS = {
    name: (result, precision)
    for result, precision, names in [
        ("floats", "", "radians degrees sin cos tan asin acos atan sinh cosh tanh asinh acosh "
         "atanh pow exp log exp2 log2 sqrt inversesqrt floor trunc round roundEven ceil fract mod "
         "modf step smoothstep fma cross normalize faceforward reflect refract matrixCompMult "
         "inverse"),
        ("widest", "", "abs sign min max clamp"),
        ("real", "", "length distance dot determinant"),
        ("first", "", "not bitfieldExtract bitfieldInsert"),
        ("first", "highp", "frexp ldexp bitfieldReverse uaddCarry usubBorrow atomicAdd atomicMin "
         "atomicMax atomicAnd atomicOr atomicXor atomicExchange atomicCompSwap"),
        ("lanes of bool", "", "isnan isinf lessThan lessThanEqual greaterThan greaterThanEqual "
         "equal notEqual"),
        ("lanes of int", "highp", "floatBitsToInt"),
        ("lanes of uint", "highp", "floatBitsToUint"),
        ("lanes of float", "highp", "intBitsToFloat uintBitsToFloat"),
        # These are lowp, but no GPU has less than mediump for what follows from them.
        ("lanes of int", "mediump", "bitCount findLSB findMSB"),
        ("uint", "highp", "packUnorm2x16 packSnorm2x16 packUnorm4x8 packSnorm4x8 packHalf2x16 "
         "atomicCounter atomicCounterIncrement atomicCounterDecrement"),
        ("vec2", "highp", "unpackUnorm2x16 unpackSnorm2x16"),
        ("vec2", "mediump", "unpackHalf2x16"),
        ("vec4", "mediump", "unpackUnorm4x8 unpackSnorm4x8"),
        ("double", "", "packDouble2x32"),
        ("uvec2", "", "unpackDouble2x32"),
        ("int", "highp", "textureQueryLevels textureSamples imageSamples"),
        ("float", "", "noise1"),
        ("bool", "", "any all subgroupElect subgroupAll subgroupAny subgroupAllEqual"),
        ("uvec4", "highp", "subgroupBallot"),
        ("void", "", "barrier memoryBarrier memoryBarrierAtomicCounter memoryBarrierBuffer "
         "memoryBarrierImage memoryBarrierShared groupMemoryBarrier imageStore umulExtended "
         "imulExtended subgroupBarrier printf"),
    ]
    for name in names.split()
}  # fmt: skip


def built_in_variable(name: str) -> Variable:
    """Any name that the shader does not declare. One from an extension has no known type."""
    specifier = next((key for key, names in _VARIABLES.items() if name in names.split()), "")
    specifier = specifier or ("int" if name.startswith("gl_Max") else "")
    return Variable(name, built_in_type(specifier) or UNKNOWN, precision="highp", is_global=True)


def highest(*precisions: str) -> str:
    return max(precisions, key=PRECISIONS.index, default="")


def is_pure(name: str) -> bool:
    """Whether this built-in function gives a constant for constant arguments."""
    is_known = name in _RESULTS or name in ("mix", "transpose", "outerProduct")
    is_void = _RESULTS.get(name, ("",))[0] == "void"
    return is_known and not is_void and not name.startswith(("atomic", "subgroup", "noise"))


def result_of(name: str, arguments: Sequence[Expression]) -> tuple[Type, str]:
    """The type and precision of a call to a built-in function."""
    result, precision = _RESULTS.get(name, ("", ""))
    if fixed := built_in_type(result):
        return fixed, precision
    if not arguments:
        return UNKNOWN, ""
    first, types = arguments[0].type, [argument.type for argument in arguments]
    if first.texture:
        return _texture_result(name, arguments[0])
    deciding = arguments[: {"bitfieldExtract": 1, "bitfieldInsert": 2}.get(name)]
    precision = precision or highest(*(argument.precision for argument in deciding))
    if name == "mix" and len(types) == 3:
        result, types = ("widest", types[:2]) if types[2].scalar == "bool" else ("floats", types)
    if not all(kind.scalar for kind in types):
        return UNKNOWN, precision
    if result.startswith("lanes of"):
        return first.with_scalar(result.split()[-1]), precision
    if name in ("transpose", "outerProduct"):
        return numeric(first.scalar, sum((kind.shape for kind in types), ())[::-1]), precision
    if result in ("floats", "widest", "real"):
        scalar = common_scalar(*(kind.scalar for kind in types))
        scalar = "float" if result != "widest" and "int" in scalar else scalar
        shape = () if result == "real" else max(kind.shape for kind in types)
        return numeric(scalar, shape), precision
    is_like_first = result == "first" or (name.startswith("subgroup") and "Ballot" not in name)
    return first if is_like_first else UNKNOWN, precision


def _texture_result(name: str, argument: Expression) -> tuple[Type, str]:
    texture = argument.type.texture
    assert texture
    if name in ("textureSize", "imageSize"):
        return numeric("int", (texture.size_axes,)), "highp"
    if name.startswith("imageAtomic"):
        return numeric(texture.scalar), "highp"
    if name == "textureQueryLod":
        return numeric("float", (2,)), "highp"
    if not name.startswith(("tex", "imageLoad")):
        return UNKNOWN, ""
    is_single = texture.is_shadow and "Gather" not in name
    return numeric(texture.scalar, () if is_single else (4,)), argument.precision
