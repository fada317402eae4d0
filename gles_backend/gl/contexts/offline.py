"""The process in which a chip's own Mesa driver compiles shaders, on top of drm-shim.

It may run under qemu, in a Python that has only the standard library. It writes one line of JSON
that describes the driver, and then answers each line that it reads, which is a shader's text.
"""

from __future__ import annotations

import ctypes
import dataclasses
import json
import math
import os
import signal
import sys
from ctypes import c_char_p, c_int, c_uint, c_void_p
from typing import Any

from ..limits import read_limits
from . import egl
from .functions import Functions
from .platforms import PLATFORMS

_RENDERER, _VERSION, _EXTENSIONS = 0x1F01, 0x1F02, 0x1F03
_COMPUTE_SHADER = 0x91B9
_LINK_STATUS, _INFO_LOG_LENGTH, _WORK_GROUP_SIZE = 0x8B82, 0x8B84, 0x8267
_DEBUG_OUTPUT_SYNCHRONOUS = 0x8242
_SET_PARENT_DEATH_SIGNAL = 1
_Callback = ctypes.CFUNCTYPE(None, c_uint, c_uint, c_uint, c_uint, c_int, c_char_p, c_void_p)


def serve() -> None:
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)  # even if a compiler hangs
    # Mesa's compilers print their listings to standard output.
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)
        context = egl.NativeContext(PLATFORMS["surfaceless"]()[0], "gles", debug=True)
        gl = Functions(context.load_opengl_function)
        messages: list[bytes] = []
        callback = _Callback(lambda *arguments: messages.append(arguments[5]))
        gl.Enable(_DEBUG_OUTPUT_SYNCHRONOUS)
        gl.DebugMessageCallbackKHR(callback, None)
        print(json.dumps(_describe(gl)), file=replies, flush=True)
        for line in sys.stdin:
            messages.clear()
            reply = _compile(gl, json.loads(line))
            reply["messages"] = [message.decode(errors="replace").strip() for message in messages]
            print(json.dumps(reply), file=replies, flush=True)


def _describe(gl: Functions) -> dict[str, Any]:
    extensions = gl.GetString(_EXTENSIONS).decode().split()
    return {
        "renderer": gl.GetString(_RENDERER).decode(),
        "version": gl.GetString(_VERSION).decode(),
        "extensions": extensions,
        "limits": dataclasses.asdict(read_limits(gl, "GL_EXT_texture_buffer" in extensions)),
    }


def _compile(gl: Functions, source: str) -> dict[str, Any]:
    name = gl.CreateShaderProgramv(_COMPUTE_SHADER, 1, ctypes.byref(c_char_p(source.encode())))
    log = gl.text("GetProgramInfoLog", name, size=gl.query("GetProgramiv", name, _INFO_LOG_LENGTH))
    is_accepted = bool(gl.query("GetProgramiv", name, _LINK_STATUS))
    local_size = (c_int * 3)()
    if is_accepted:
        gl.GetProgramiv(name, _WORK_GROUP_SIZE, local_size)
    gl.DeleteProgram(name)
    return {"accepted": is_accepted, "log": log, "group": math.prod(local_size)}
