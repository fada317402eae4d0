"""A user's own shader."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import gles_backend as gb

from ..errors import ArgumentError, Check, require_choice
from ..gl.device import default_device
from ..glsl.includes import File, Finder, find_file, find_shipped, read_file
from ..runtime.plan import job_of
from ..runtime.plan import run as run_job
from ..runtime.recording import device_of
from ..symbolic.numbers import SCALARS, Number
from ..tensor.access import layout_of, storage_of
from ..tensor.attributes import resolve_step
from ..tensor.dtypes import DType
from ..tensor.structs import StructTensor
from ..tensor.tensor import Tensor
from .arguments import sort_arguments, unwrapped
from .definition import Definition, LocalSize
from .export import Export, export
from .geometry import as_triple
from .groups import Groups, read_back
from .run import run
from .structs import element_dtype

_Path = str | os.PathLike[str]
_PLAIN = frozenset((Tensor, Number, *SCALARS))
_COUNTS, _ONE_GROUP = "group counts", Groups(1)  # an indirect dispatch, as a plan takes it
_NORMAL = frozenset((type(None), int, str, Groups))
_PLANNED = _PLAIN | {StructTensor}


class Kernel:
    """A compute shader from a file. It is read now, and compiled on first use on each device.

    `path` names the file; a bare name that does not exist is looked up among the shipped shaders.
    `defines` become macros: a float keeps every float32 bit, True is 1, False is undefined and a
    string is code. `local_size` fixes the size of a work group, or is "tune" to time several on the
    first run of each shape. `include_dirs` are searched after the including file's own folder.
    `check` turns checked mode on or off, or is "strict"; None follows the device.

    >>> multiply = gb.Kernel("pixelwise_mul_float.cs", defines={"SCALE": 0.5})
    >>> x, y = gb.asarray([1.0, 2.0, 3.0]), gb.empty(3)
    >>> multiply.run(src1=x, src2=x, dst=y)
    >>> y.numpy()
    array([0.5, 2. , 4.5], dtype=float32)
    """

    def __init__(
        self,
        path: _Path,
        *,
        defines: Mapping[str, object] | None = None,
        local_size: LocalSize = None,
        include_dirs: Sequence[_Path] = (),
        check: Check | None = None,
    ) -> None:
        if not isinstance(path, str | os.PathLike) or "\n" in os.fspath(path):
            raise ArgumentError("Kernel takes a file's path; for text, use Kernel.from_source")
        name = os.fspath(path)
        is_unknown = not os.path.dirname(name) and not os.path.exists(name)
        shipped = is_unknown and (find_shipped("", name) or find_shipped("", f"examples/{name}"))
        file = shipped or read_file(name)
        self._definition = Definition(file, _finder(include_dirs), defines, local_size, check)

    @classmethod
    def from_source(
        cls,
        text: str,
        *,
        name: str = "<string>",
        defines: Mapping[str, object] | None = None,
        local_size: LocalSize = None,
        include_dirs: Sequence[_Path] = (),
        check: Check | None = None,
    ) -> Kernel:
        """A kernel from GLSL `text`. Errors call it `name`. The other options are `Kernel`'s."""
        if not isinstance(text, str):
            raise ArgumentError(f"the source is a {type(text).__name__}; give a string")
        name = _as_path("name", name)
        find = _finder(include_dirs, name)
        return from_definition(Definition(File(name, text), find, defines, local_size, check), cls)

    def run(
        self,
        mapping: Mapping[str, Any] | None = None,
        /,
        *,
        global_size: int | tuple[int, ...] | str | Groups | None = None,
        step: int | tuple[int, ...] | None = None,
        **arguments: Any,
    ) -> None:
        """Run the shader. `arguments` has a value for each of its tensors and uniforms, by name.

        `global_size` is the number of invocations, the name of the tensor that gives it, or
        `Groups`. It may be left out when the tensors agree. `step` is the number of elements that
        one invocation covers, for tensors without an `Arg` that says so. `mapping` is a dict of
        further arguments, for a variable whose name is taken, such as `step`.
        """
        if mapping is not None:
            if not isinstance(mapping, Mapping):
                raise ArgumentError("arguments go by name, as in run(src=x, dst=y)")
            if twice := arguments.keys() & mapping.keys():
                raise ArgumentError(f"{', '.join(twice)} was given twice")
            arguments = {**mapping, **arguments}
        if type(global_size) is Groups and isinstance(counts := global_size.x, Tensor):
            if self._definition.compile(counts.device).needs_counts(counts.device):
                global_size = read_back(counts)
            else:
                arguments, global_size = {**arguments, _COUNTS: counts}, _ONE_GROUP
        if type(global_size) not in _NORMAL and not _are_ints(global_size):
            global_size = as_triple("global_size", global_size, 0)
        if type(step) not in _NORMAL and not _are_ints(step):
            step = resolve_step(step)
        values = [*arguments.values()]
        if _PLAIN.issuperset(map(type, values)):  # the job is that of `job_of`, without its call
            run_job((_run_plain, ("how", (self, global_size, step, *arguments)), tuple), values)
        elif _PLANNED.issuperset(map(type, values)):
            job = job_of(_run_plain, how=(self, global_size, step, *arguments))
            run_job(job, [*map(_as_operand, values)])
        else:
            self._run(arguments, global_size, step)

    def dtype(self, name: str) -> DType:
        """The NumPy dtype of the elements of the buffer `name`, with the driver's offsets.

        A tensor of this dtype is bound without a copy. Padding has no fields, a bool is a uint32,
        and a column-major matrix is a struct with the field `columns`.

        >>> fall = gb.Kernel.from_source('''
        ...     struct Body { vec3 at; vec3 speed; };
        ...     layout(std430) buffer World { Body bodies[]; };
        ...     void main() { bodies[gl_GlobalInvocationID.x].speed.y -= 10.0; }''')
        >>> bodies = gb.zeros(2, fall.dtype("bodies"))
        >>> fall.run(bodies=bodies)
        >>> bodies.dtype.itemsize, bodies["speed"].numpy().tolist()
        (32, [[0.0, -10.0, 0.0], [0.0, -10.0, 0.0]])
        """
        interface = self._definition.compile(default_device()).interface
        require_choice("the name", name, interface.parameters)
        return element_dtype(interface.parameters[name])

    def export(self, api: str = "gles") -> Export:
        """The shader as GLSL that needs nothing from this library. `api` is "gles" or "gl".

        The result has `source`, with includes and defines resolved and every binding explicit, and
        `interface`, a JSON-ready dict of bindings, offsets and the local size.

        >>> exported = gb.Kernel("first.cs", local_size=(8, 8)).export()
        >>> exported.source.splitlines()[0], exported.interface["local_size"]
        ('#version 310 es', [8, 8, 1])
        """
        return export(self._definition, api)

    def _run(self, arguments: Mapping[str, Any], global_size: Any, step: Any) -> None:
        device = device_of(unwrapped(arguments.values()))
        arguments = dict(arguments)
        counts = arguments.pop(_COUNTS, None)
        compiled = self._definition.compile(device)
        call = sort_arguments(compiled.interface, arguments, device)
        run(
            device,
            counts,
            *call.tensors,
            *call.uniforms.values(),
            compiled=compiled,
            uses=tuple(call.uses),
            uniforms=tuple(call.uniforms),
            global_size=global_size,
            step=step,
        )
        call.write_back()

    def __reduce__(self) -> tuple[Any, ...]:
        return gb.pickling.reduce_kernel(self)

    def __repr__(self) -> str:
        return f"<Kernel {self._definition.file.name}>"


def definition_of(kernel: Kernel) -> Definition:
    return kernel._definition


def from_definition(definition: Definition, cls: type[Kernel] = Kernel) -> Kernel:
    kernel = cls.__new__(cls)
    kernel._definition = definition
    return kernel


def _run_plain(*values: Any, how: tuple[Any, ...]) -> None:
    """With only tensors and numbers, sorting the arguments is part of the plan too."""
    kernel, size, step, *names = how  # one keyword is quicker to pass and look up than four
    kernel._run(dict(zip(names, map(_as_argument, values), strict=True)), size, step)


def _are_ints(sizes: Any) -> bool:
    """Whether it is a tuple of ints. Others are normalized first, or 1.0 would find 1's plan."""
    return type(sizes) is tuple and {int}.issuperset(map(type, sizes))


def _as_operand(value: Any) -> Any:
    """View structs as a plain Tensor. Plans accept only that class, so operators reject structs."""
    is_structs = type(value) is StructTensor
    return Tensor(value.device, storage_of(value), layout_of(value)) if is_structs else value


def _as_argument(value: Any) -> Any:
    is_structs = type(value) is Tensor and value.dtype.names
    return StructTensor(value.device, storage_of(value), layout_of(value)) if is_structs else value


def _as_path(what: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike) or "\0" in (path := os.fsdecode(value)):
        raise ArgumentError(f"{what} is {value!r}; give a string or a path")
    return path


def _finder(include_dirs: Sequence[_Path], text_name: str | None = None) -> Finder:
    """A finder of the user's own includes. The text called `text_name` has no folder to search."""
    is_several = isinstance(include_dirs, Iterable) and not isinstance(include_dirs, str)
    given = include_dirs if is_several else [include_dirs]
    folders = [_as_path("a folder in include_dirs", folder) for folder in given]
    shipped = os.path.join(gb.include_dir(), "")

    def find(including: str, name: str) -> File | None:
        if including.startswith(shipped):
            return None
        if including == text_name:
            return find_file(name, folders)
        target = os.path.realpath(including)  # of a symbolic link
        return find_file(name, [os.path.dirname(including), *folders, os.path.dirname(target)])

    return find
