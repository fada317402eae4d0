"""Emulating a narrow image format on a texture with 32 bits per channel.

The shader rounds what it loads and stores to the declared format, so it computes the same values.
The texels that it does not write keep all their bits.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ..gl.device import Device
from ..gl.textures.texture import FORMATS, Format
from . import assemble
from .includes import private_lines
from .passes import written_source
from .reading import read
from .resources import declared_format
from .shader import Shader
from .syntax import nodes as n
from .syntax.printer import print_unit
from .syntax.types import INT


def with_wide_images(device: Device, shader: Shader, names: Collection[str]) -> Shader:
    """The shader with the images in `names` declared as 32-bit, and their texels rounded."""
    if not names:
        return shader
    unit = read(device, written_source(device, replace(shader, guarded=False)))
    for unparsed in unit.unparsed:
        if any(variable.type.is_image for variable in unparsed.mentioned):
            raise unparsed.error
    formats = _add_format_parameters(unit)
    for variable in unit.variables:
        if variable.name in names:
            declared = FORMATS[declared_format(variable)]
            del variable.qualifiers.layout[declared.name]
            variable.qualifiers.layout[declared.widened.name] = None
            formats[variable] = str(_code(declared))

    def format_of(image: n.Expression) -> n.Code:
        root = next((name.variable for name in n.find(n.Name, image)), None)
        return n.Code(formats.get(root, "0"))

    def round_texels(node: n.SyntaxNode) -> n.SyntaxNode | None:
        if not isinstance(node, n.Call):
            return None
        images = [given for given in node.arguments if given.type.is_image]
        if node.function:
            node.arguments += map(format_of, images)
        elif images and node.name == "imageLoad":
            return n.Code("gb_in_format({0}, {1})", [node, format_of(images[0])], line=node.line)
        elif images and node.name == "imageStore":
            texel = images[0].type.name.partition("image")[0] + "vec4"
            arguments = [node.arguments[-1], format_of(images[0])]
            node.arguments[-1] = n.Code(f"gb_in_format({texel}({{0}}), {{1}})", arguments)
        return None

    n.rewrite(unit, round_texels)
    source = assemble.declare(print_unit(unit), *private_lines("texels.h"))
    return replace(shader, source=source, defines=())


def has_wide_images(text: str) -> bool:
    """Whether the text of a program came from `with_wide_images`."""
    return "gb_in_format(" in text


def _add_format_parameters(unit: n.Unit) -> dict[n.Variable | None, str]:
    """Add a format parameter for each image parameter, since callers may pass several formats."""
    formats: dict[n.Variable | None, str] = {}
    for function in unit.every(n.Function):
        for at, image in enumerate([own for own in function.parameters if own.type.is_image]):
            formats[image] = name = f"gb_format_{at}"
            function.parameters.append(n.Variable(name, INT, "int", n.Qualifiers(["highp"])))
    return formats


def _code(form: Format) -> int:
    """The number that stands for a format in shaders/private/texels.h."""
    if form.dtype == "float16":
        return 1
    largest = int(np.iinfo(form.dtype).max)
    return -largest if form.name.endswith("snorm") else largest
