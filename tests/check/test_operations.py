"""Instrumentation never breaks a valid shader: every operator and built-in of GLSL ES 3.10, in
every type and precision.

A statement leaves its result in `r`. Compiling hundreds of checked statements into machine code
takes minutes, so the sweep puts them under `if (false)`: the driver still checks their types. A
sample of them runs, and has to give what it gives unchecked.
"""

import itertools
import re

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.check.tools import listening
from gles_backend.debug.precision import _Chooser
from gles_backend.glsl.syntax.builtins import FUNCTIONS, signatures
from gles_backend.glsl.syntax.types import built_in_type, numeric
from tests.check.cases import outcome

PRECISIONS = ("lowp", "mediump", "highp")
SHAPES = [(), (2,), (3,), (4,)]
MATRICES = [numeric("float", shape) for shape in itertools.product((2, 3, 4), repeat=2)]
TYPES = [numeric(s, shape) for s in ("float", "int", "uint", "bool") for shape in SHAPES] + MATRICES
FORMATS = {"float": "r32f", "int": "r32i", "uint": "r32ui"}
BATCH = 250


def constant(kind):
    return f"{kind}(1)"


def operands(kinds, outputs=()):
    """Variables, and once more with a constant at the end, which has no precision of its own."""
    names = [f"{'abcdef'[at]}_{kind}" for at, kind in enumerate(kinds)]
    yield names
    if len(kinds) > 1 and len(kinds) - 1 not in outputs:
        yield [*names[:-1], constant(kinds[-1])]


def binary_operators():
    """Each is an operator, the types of its operands, and that of its result."""
    for kind in TYPES:
        lane, boolean = numeric(kind.scalar), numeric("bool")
        yield from ((sign, kind, kind, boolean) for sign in ("==", "!="))
        if kind.is_scalar:
            signs = "&& || ^^" if kind == boolean else "< > <= >="
            yield from ((sign, kind, kind, boolean) for sign in signs.split())
        signs = {"float": "+ - * /", "bool": ""}.get(kind.scalar, "+ - * / % & | ^").split()
        pairs = dict.fromkeys([(kind, kind), (kind, lane), (lane, kind)])
        for sign, (left, right) in itertools.product(signs, pairs):
            if not (sign == "*" and left.is_matrix and right.is_matrix):
                yield sign, left, right, kind
        for sign, scalar in itertools.product(("<<", ">>"), ("int", "uint")):
            for shape in dict.fromkeys([(), kind.shape]) if "int" in kind.scalar else ():
                yield sign, kind, numeric(scalar, shape), kind
    for left in MATRICES:
        row, column = (numeric("float", (length,)) for length in left.shape)
        yield from (("*", left, row, column), ("*", column, left, row))
        for right in (other for other in MATRICES if other.shape[1] == left.shape[0]):
            yield "*", left, right, numeric("float", (right.shape[0], left.shape[1]))


def operators():
    """Each is an expression and its type."""
    for sign, left, right, result in binary_operators():
        for a, b in operands([left, right]):
            yield f"{a} {sign} {b}", result
        if result == left and result.scalar != "bool":
            yield f"a_{left} {sign}= b_{right}", result
            yield f"stored_{left}[k++] {sign}= {constant(right)}", result
    for kind in TYPES:
        signs = {"float": "- +", "bool": "!" * kind.is_scalar}.get(kind.scalar, "- + ~")
        yield from ((f"{sign}a_{kind}", kind) for sign in signs.split())
        for target in (f"a_{kind}", f"stored_{kind}[k]") if kind.scalar != "bool" else ():
            yield from ((form.format(target), kind) for form in ("{}++", "{}--", "++{}", "--{}"))
        yield f"a_bool ? a_{kind} : b_{kind}", kind
        yield f"a_int, stored_{kind}[1] = a_{kind}", kind
        if kind.shape:
            yield f"a_{kind}[a_int]", kind.part
        for other in TYPES:
            fills = other.is_matrix if kind.is_matrix else other.components >= kind.components
            if other.is_scalar or fills:
                yield f"{kind}(a_{other})", kind


def functions():
    for signature in (own for name in FUNCTIONS for own in signatures(name) if "gles" in own.apis):
        name, kinds, ways = signature.name, signature.parameters, signature.directions
        for names in operands(kinds, [at for at, way in enumerate(ways) if way != "in"]):
            if "inout" in ways:
                names[0] = f"counter_{kinds[0]}"
            # Offsets and the choice of a component have to be constants.
            if "Offset" in name or (name == "textureGather" and kinds[-1].scalar == "int"):
                names[-1] = constant(kinds[-1])
            if name == "textureGatherOffset" and kinds[-1].is_scalar:
                names[-2] = constant(kinds[-2])
            if name == "imageStore":
                names[0] = f"b_{kinds[0]}"
            yield f"{name}({', '.join(names)})", signature.result


def expressions():
    return list(dict.fromkeys([*operators(), *functions()]))


def qualified(precision, kind):
    return f"{precision * (kind.scalar != 'bool')} {kind}"


def shader_of(batch, precision, condition):
    """The text, and the arguments that it takes."""
    words = sorted({*re.findall(r"\b[a-f]_\w+", " ".join(text for text, _ in batch))})
    top, variables, arguments = [], [], {}
    for word in words:
        kind = built_in_type(word[2:])
        if kind.scalar:  # from 1 to 2, and a matrix can be inverted
            value = f"{kind}(1.0 + seed * {'abcdef'.index(word[0]) + 1}.0)"
            variables.append((word, f"{qualified(precision, kind)} {word} = {value};"))
        elif not kind.texture:
            top.append(f"layout(binding = 0) uniform atomic_uint {word};")
        elif kind.texture.is_image:
            top.append(f"layout({FORMATS[kind.texture.scalar]}) uniform {precision} {kind} {word};")
        else:
            top.append(f"uniform {precision} {kind} {word};")
        arguments |= {} if kind.scalar else {word: resource(kind)}
    statements = []
    for at, (text, kind) in enumerate(batch):
        own = " ".join(line for word, line in variables if re.search(rf"\b{word}\b", text))
        if found := re.search(r"stored_(\w+)", text):
            stored = built_in_type(found[1])
            values = f"{stored}[]({stored}(1.0 + seed), {stored}(1.0 + seed))"
            own += f" {qualified(precision, stored)} {found[0]}[2] = {values};"
        kept = f"{qualified(precision, kind)} r = ({text}); y[{at}] = float(r);"
        statements.append(f"{{ int k = 0; {own} {kept if kind.scalar else text + ';'} }}")
    lines = [
        "#version 310 es",
        "layout(local_size_x = 1) in; uniform float seed;",
        "layout(std430, binding = 0) buffer Y { float y[]; };",
        "shared int counter_int; shared uint counter_uint;",
        *top,
        f"void main() {{ counter_int = 1; counter_uint = 1u; y[0] = seed; if ({condition}) {{",
        *statements,
        "} }",
    ]
    return "\n".join(lines), arguments


def resource(kind):
    if not (texture := kind.texture):
        return np.zeros((), "u4")
    shape = {"Cube": (6, 2, 2), "2DMS": (2, 2, 2)}.get(texture.geometry, (2,) * texture.size_axes)
    return np.ones(shape, {"float": "f4", "int": "i4", "uint": "u4"}[texture.scalar])


def run(batch, precision, condition, **options):
    text, arguments = shader_of(batch, precision, condition)
    kernel, y = gb.Kernel.from_source(text, **options), gb.zeros(len(batch))
    outcome(kernel, **arguments, y=y, seed=0.125, global_size=1)
    return y.numpy()


def batches(chosen):
    """Few images and samplers go into one shader, since a driver has few units for them.

    Indices and bit operations stay apart too, since Mesa's workarounds parse those shaders again.
    """
    groups = {}
    for text, kind in chosen:
        opaque = re.search(r"_[iu]?(sampler|image)(\w+)", text)
        is_reparsed = bool(re.search(r"[&|]|\[a_|bitfieldInsert", text))
        groups.setdefault(opaque[0][-2:] if opaque else is_reparsed, []).append((text, kind))
    return [own[at : at + BATCH] for own in groups.values() for at in range(0, len(own), BATCH)]


@pytest.fixture
def strict_es(open_device):
    with open_device(api="gles", limits="native", check="strict") as device:
        yield device


def assert_all_compile(chosen, precision):
    for batch in batches(chosen):
        assert run(batch, precision, "false")[0] == 0.125
        if precision == "mediump":
            with listening(_Chooser()):
                assert run(batch, precision, "false", check=False)[0] == 0.125


def narrowest():
    """For each operator or function, its first form with each scalar type."""
    firsts = {}
    for text, kind in expressions():
        form = re.sub(r"_\w+|\b[iub]?(vec|mat)\d\w*", "", re.sub(r"\w+\(1\)", "b", text))
        firsts.setdefault((form, kind.scalar), (text, kind))
    return list(firsts.values())


def test_each_operation_compiles(strict_es):
    assert_all_compile([own for own in narrowest() if "sampler" not in own[0]], "mediump")


@pytest.mark.slow
@pytest.mark.parametrize("precision", PRECISIONS)
def test_every_type_and_precision_compiles(strict_es, precision):
    assert_all_compile(expressions(), precision)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["mediump", "highp"])
def test_results_stay_the_same(strict_es, precision):
    chosen = [own for own in narrowest() if not re.search("sampler|image|atomicC|arrier", own[0])]
    chosen = chosen[PRECISIONS.index(precision) :: 3]
    for at in range(0, len(chosen), 20):
        batch = chosen[at : at + 20]
        plain = run(batch, precision, "true", check=False)
        # A driver may hold a mediump value in 16 bits or in 32.
        rtol = 2**-9 if precision == "mediump" else 1e-6
        np.testing.assert_allclose(run(batch, precision, "true"), plain, rtol=rtol)
