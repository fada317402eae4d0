"""The GPUs of phones and boards as Mesa 25.0 drives them, and how another driver imitates one."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ..errors import CompileError
from ..gl.limits import Limits
from .extensions import ADRENO_6, ADRENO_7, BIFROST, V3D_4, V3D_7, VALHALL
from .rates import RASPBERRY_PI_4, RASPBERRY_PI_5, RK3566, RK3588, Rates

_EXTENSION_NAME = re.compile(r"\bGL_\w+")
_VERSION = re.compile(r"^[ \t]*#[ \t]*version[ \t]+(\d+)", re.M)
_ABSENT = "_absent"
# The part of a renderer's name that tells the model. Later versions of Mesa add to it, as in
# "Mali-G610 MC4", or spell it another way, as in "Adreno (TM) 750".
_MODEL = re.compile(r"\b(?:V3D |Mali-|FD|Adreno\D*)(\w+(?:\.\d+)?)")


@dataclass(frozen=True)
class Chip:
    """`driver` is Mesa's name for it, and `gpu_id` selects it in that driver's drm-shim."""

    name: str
    renderer: str
    driver: str
    gpu_id: str
    glsl_version: int
    limits: Limits
    extensions: frozenset[str]
    rates: Rates | None = None

    @property
    def reports_resets(self) -> bool:
        return self.driver == "freedreno"

    def is_named_by(self, renderer: str) -> bool:
        return _MODEL.findall(renderer)[:1] == _MODEL.findall(self.renderer)

    def restrict(self, source: str, hidden: frozenset[str]) -> str:
        """Hide the `hidden` extensions from a more capable driver, and enforce this chip's version.

        They are renamed, which makes them unknown to both `#extension` and `#ifdef`.
        """
        if (version := _VERSION.search(source)) and int(version[1]) > self.glsl_version:
            line = source.count("\n", 0, version.start()) + 1
            log = f"0:{line}(1): error: {self.name} takes at most #version {self.glsl_version} es"
            raise CompileError(log, log=log)
        return _EXTENSION_NAME.sub(lambda name: name[0] + _ABSENT * (name[0] in hidden), source)

    def restore(self, log: str) -> str:
        """Undo the renaming of `restrict` in a compiler's log."""
        return _EXTENSION_NAME.sub(lambda name: name[0].removesuffix(_ABSENT), log)


_MESA = Limits(
    group_invocations=256,
    local_size=(256, 256, 256),
    shared_bytes=32 << 10,
    storage_alignment=4,
    uniform_blocks=15,
    uniform_block_bytes=64 << 10,
    image_size=16384,
    image_units=192,
    image_size_3d=16384,
    image_layers=2048,
    buffers_and_images=80,
)
_V3D = replace(
    _MESA,
    storage_blocks=16,
    storage_bindings=16,
    image_size=4096,
    image_size_3d=4096,
    buffers_and_images=148,
)
_V3D_7 = replace(_V3D, buffers_and_images=152)
_MALI = replace(
    _MESA, storage_blocks=8, storage_bindings=8, uniform_alignment=16, buffer_texels=1 << 16
)
_ADRENO = replace(
    _MESA,
    group_invocations=1024,
    local_size=(1024, 1024, 64),
    storage_blocks=16,
    storage_bindings=80,
    storage_alignment=64,
    uniform_alignment=64,
    buffer_texels=1 << 27,
    image_size_3d=2048,
    buffers_and_images=280,
)

CHIPS = {
    chip.name: chip
    for chip in [
        Chip("raspberry-pi-4", "V3D 4.2.14.0", "v3d", "42", 310, _V3D, V3D_4, RASPBERRY_PI_4),
        Chip("raspberry-pi-5", "V3D 7.1.7.0", "v3d", "71", 310, _V3D_7, V3D_7, RASPBERRY_PI_5),
        Chip("mali-g52", "Mali-G52 (Panfrost)", "panfrost", "7212", 310, _MALI, BIFROST, RK3566),
        Chip("mali-g610", "Mali-G610 (Panfrost)", "panfrost", "a867", 310, _MALI, VALHALL, RK3588),
        Chip("adreno-630", "FD630", "freedreno", "630", 320, _ADRENO, ADRENO_6),
        Chip("adreno-750", "FD750", "freedreno", "750", 320, _ADRENO, ADRENO_7),
    ]
}
