"""Functions that take images, rewritten to name the uniforms themselves."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

from ..accesses import path_of
from ..syntax import infer
from ..syntax import nodes as n
from ..syntax.printer import text_of
from ..syntax.types import INT


def specialize_image_functions(unit: n.Unit) -> None:
    """NVIDIA 580 fails to compile a function that is called with images of several formats.

    Each function with image parameters becomes one copy for each set of uniforms that it is called
    with. An index into an array of images that is not a constant becomes an int parameter.
    """
    generic = [function for function in unit.every(n.Function) if _takes_images(function)]
    if not generic or unit.unparsed or not _can_resolve(unit):
        return
    _rename_hiding_locals(unit, generic)
    copies: dict[tuple[object, ...], n.Function] = {}
    before: dict[n.SyntaxNode, list[n.SyntaxNode]] = {item: [] for item in unit.items}
    after: dict[n.SyntaxNode, list[n.SyntaxNode]] = {item: [] for item in unit.items}
    callers = [f for f in unit.every(n.Function) if f.body and f not in generic]
    for caller in callers:
        for call in n.find(n.Call, caller):
            if not (function := call.function) or function not in generic:
                continue
            parameters, call.arguments, images = _without_images(function, call.arguments)
            key = function, *map(text_of, images.values())
            if key not in copies:
                own = copies[key] = n.clone(function, images)
                own.result = replace(function.result, name=f"gb_images{len(copies)}")
                own.parameters = parameters
                callers.append(own)
                # Its prototype precedes every caller, and its body follows the uniforms.
                first = next(other for other in generic if other.signature == function.signature)
                last = max([function, *map(_root, images.values())], key=unit.items.index)
                before[first].append(replace(own, body=None))
                after[last].append(own)
            call.function, call.name = copies[key], copies[key].name
    unit.items = [
        new
        for item in unit.items
        for new in (*before[item], *[item] * (item not in generic), *after[item])
    ]


def _takes_images(function: n.Function) -> bool:
    return any(parameter.type.is_image for parameter in function.parameters)


def _root(image: n.Expression) -> n.Variable:
    return cast(n.Name, path_of(image)[0]).variable


def _can_resolve(unit: n.Unit) -> bool:
    """False if an image is a member of a struct parameter, or a function has no definition."""

    def is_known(image: n.Expression) -> bool:
        root = path_of(image)[0]
        return isinstance(root, n.Name) and (root.variable in unit.items or root.type.is_image)

    for call in n.find(n.Call, *unit.every(n.Function)):
        if call.function and _takes_images(call.function):
            pairs = zip(call.function.parameters, call.arguments, strict=True)
            images = [given for parameter, given in pairs if parameter.type.is_image]
            if not call.function.body or not all(map(is_known, images)):
                return False
    return True


def _rename_hiding_locals(unit: n.Unit, functions: list[n.Function]) -> None:
    """Rename the locals that would hide a uniform which their function is about to use."""
    uniforms = {variable.name for variable in unit.every(n.Variable) if variable.has("uniform")}
    for function in functions:
        for local in (*function.parameters, *n.walk(function)):
            if isinstance(local, n.Variable) and local.name in uniforms:
                local.name = f"gb_local{local.name}"


def _without_images(
    function: n.Function, arguments: list[n.Expression]
) -> tuple[list[n.Variable], list[n.Expression], dict[n.Variable, n.Expression]]:
    """The parameters and arguments that remain, and what stands for each image parameter."""
    parameters, remaining, images = list[n.Variable](), list[n.Expression](), {}

    def within_callee(part: n.Expression) -> n.Expression:
        if isinstance(part, n.Field):
            return replace(part, base=within_callee(part.base))
        if not isinstance(part, n.Index):
            return part
        base = within_callee(part.base)
        if part.index.value is not None:
            return replace(part, base=base, index=infer.literal(str(int(part.index.value))))
        parameters.append(infer.variable(f"gb_image_index{len(parameters)}", INT, "highp"))
        remaining.append(n.Code("int({0})", [part.index], type=INT))
        return replace(part, base=base, index=infer.name(parameters[-1]))

    for parameter, given in zip(function.parameters, arguments, strict=True):
        if parameter.type.is_image:
            images[parameter] = within_callee(given)
        else:
            parameters.append(parameter)
            remaining.append(given)
    return parameters, remaining, images
