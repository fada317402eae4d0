"""The standalone text of a kernel, for each set of extensions that its conditionals tell apart."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..check.printing import lift_texts
from ..errors import ArgumentError, CompileError, require_within
from ..gl.device import Device, driver_of
from ..glsl import assemble, branches, vulkan
from ..glsl.defines import Defines
from ..glsl.lowering import Options, lower, with_sampler_precisions
from ..glsl.passes import completed, scan_shader
from ..glsl.preprocess import extension_of
from ..glsl.scan import Scan
from ..glsl.shader import Shader, compile_source
from ..glsl.source import HOST, Line, Source
from ..glsl.standalone import make_standalone
from ..glsl.syntax import nodes as n
from ..glsl.syntax.printer import print_unit, text_of
from .compiled import Compiled
from .versions import NEWEST_FIRST, adapt_version

_ROW, _TILE = (128, 1, 1), (16, 8, 1)  # within the ES 3.1 minimum


@dataclass(frozen=True)
class Texts:
    """`whole` is the text with its conditionals, and `guard` names the guard's uniform, if any.

    `accepted` are the variants of it that this driver compiles. `scans` are for all variants.
    """

    whole: str
    accepted: list[Source]
    scans: list[Scan]
    guard: str


def standalone_texts(
    device: Device, compiled: Compiled, source: Source, defines: Defines, options: Options
) -> Texts:
    """`compiled` is `source` as compiled for this device."""
    scan, shader = compiled.scan, replace(compiled.shader, guarded=False)
    if compiled.shader.guarded and not compiled.fixed_size:
        shader = replace(shader, local_size=_ROW if scan.is_one_dimensional else _TILE)
    # A shader that has its own local size was written for whole groups.
    has_own_size = scan.declares_local_size and not scan.takes_local_size
    is_guarded = compiled.shader.guarded and not has_own_size
    unit = completed(device, shader)
    guard = make_standalone(unit, is_guarded)

    names = _open_extensions(source, device.api)
    own = driver_of(device).context.extensions.intersection(names)
    texts, scans = {own: print_unit(unit)}, {own: scan}
    for choices in itertools.product((False, True), repeat=len(names)):
        if (present := frozenset(itertools.compress(names, choices))) == own:
            continue
        assumed = replace(shader, source=branches.assuming(source, names, present), defines=defines)
        try:
            assumed, found = _prepared(device, assumed, options)
        except CompileError as error:  # usually the shader's own #error
            reason = str(error).splitlines()[0].partition(": ")[2].removeprefix("#error ")
            first, *rest = texts[own].lines
            texts[present] = source.with_lines((first, Line(f"#error {reason}"), *rest))
            continue
        other = completed(device, assumed)
        make_standalone(other, is_guarded)
        if _bindings(other) != _bindings(unit) or (is_guarded and found.group_use != "none"):
            raise _two_interfaces(source, present ^ own)
        texts[present] = print_unit(other)
        scans[present] = found

    compile_source(device, texts[own])
    accepted = [key for key, text in texts.items() if _compiles(device, text)]
    described = {name for key in accepted for name in _used(scans[key])}
    for present, found in scans.items():
        if not described.issuperset(_used(found)):  # no driver here can say how to bind it
            raise _two_interfaces(source, present ^ own)
    _ask_for_least(device, texts, accepted)
    whole = branches.joined(names, texts)
    return Texts(whole, [texts[key] for key in accepted], list(scans.values()), guard)


def _open_extensions(source: Source, api: str) -> list[str]:
    """The extensions that the shader tests for, and that differ between drivers of this API."""
    names = [
        name
        for name in branches.tested_extensions(source)
        if name not in vulkan.EXTENSIONS and not (api == "gles" and name.startswith("GL_ARB_"))
    ]
    what = f"the number of extensions that {source.name} tests"
    require_within(what, len(names), branches.MAX_TESTED_EXTENSIONS, "for an export")
    return names


def _prepared(device: Device, shader: Shader, options: Options) -> tuple[Shader, Scan]:
    """Lower the shader without compiling it, since this driver may lack the assumed extensions."""
    source, defines, _ = lift_texts(shader.source, shader.defines)
    source, _, is_ported = adapt_version(device, source, is_native=True)
    shader = replace(shader, source=source, defines=defines)
    shader = lower(device, shader, replace(options, is_ported=is_ported)).shader
    shader = with_sampler_precisions(device, shader)
    found = scan_shader(device, shader)
    if not found.declares_local_size:
        shader = replace(shader, source=assemble.with_local_size(shader.source))
    return shader, found


def _used(scan: Scan) -> list[str]:
    return [name for name, usage in scan.variables.items() if usage.is_used]


def _bindings(unit: n.Unit) -> list[object]:
    """Everything in the shader's interface that an app's code depends on."""

    def layout(owner: n.Variable | n.Block | None) -> object:
        entries = owner.qualifiers.layout.items() if owner else ()
        return {key: value and text_of(value) for key, value in entries}

    resources = [v for v in unit.variables if v.has("uniform", "buffer")]
    return [
        *map(text_of, unit.every(n.Defaults)),
        *((v.name, v.type, list(v.type.leaves()), layout(v), layout(v.block)) for v in resources),
    ]


def _two_interfaces(source: Source, names: frozenset[str]) -> ArgumentError:
    return ArgumentError(
        f"the bindings or work groups of {source.name} depend on {' and '.join(sorted(names))}, "
        "but an export has one interface; test a define of your own, and export once for each value"
    )


def _compiles(device: Device, source: Source) -> bool:
    try:
        return bool(compile_source(device, source))
    except CompileError:
        return False


def _ask_for_least(
    device: Device, texts: dict[frozenset[str], Source], accepted: Sequence[frozenset[str]]
) -> None:
    """Lower the #version, and drop the extensions that the library added, while it compiles."""

    def change(old: Line, *new: Line) -> bool:
        trials = {
            key: Source(
                text.name, tuple(x for line in text.lines for x in (new if line == old else [line]))
            )
            for key, text in texts.items()
        }
        if is_enough := all(_compiles(device, trials[key]) for key in accepted):
            texts.update(trials)
        return is_enough

    first, *rest = texts[accepted[0]].lines
    versions = [f"#version {version}" for version in NEWEST_FIRST[device.api][::-1]]
    if first.code in versions and first.text.split()[1:2] != first.code.split()[1:2]:
        for version in versions[: versions.index(first.code)]:
            if change(first, first._replace(code=version)):
                break
    for line in rest:
        if line.file == HOST and extension_of(line.code):
            change(line)
