"""Launching a factorization. This is the host side of shaders/ops/linalg/workspace.h."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.guards import Fault
from ...runtime.launch import launch
from ...runtime.recording import allocate, forbid
from ...runtime.split import pieces
from ...tensor.access import with_layout
from ...tensor.dtypes import UINT32
from ...tensor.layout import dense, power_of_two
from ...tensor.tensor import Tensor
from ..axes import binding_room, group_size
from .errors import LinAlgError

MAX_COLUMNS = 128
REGISTER_SIDE = 4

_STATES, _VECTORS = 8, 4  # STATES and MAX_VECTORS in the shader
_LAST_STEP = 1 << 30
_LOOP_BUDGET = 32_000  # loop iterations in a dispatch; Mesa 22's llvmpipe stops at 65,535
_ITERATION_COST = 8  # of one loop iteration, in multiply-adds


@dataclass(frozen=True)
class Factorization:
    """A factorization shader, with the sizes of the matrices V and B in its workspace.

    A is the input matrix, and V has as many rows as A. `steps` is an upper bound on the number of
    the shader's steps. To split them over dispatches, the host assumes that a step makes a few
    parallel passes over the matrices, and up to `passes_per_step` serial passes along a row or
    column.
    """

    shader: str
    steps: int
    v_columns: int = 0
    b_shape: tuple[int, int] = (0, 0)
    defines: Mapping[str, object] = field(default_factory=dict)
    chunk_columns: int = 0  # the columns of `rhs` that one workspace solves for
    passes_per_step: int = 4
    balancing_rounds: int = 0
    error: str = ""  # the LinAlgError if the first matrix fails; without one, failures give NaN


def fits_registers(x: Tensor) -> bool:
    """Whether one invocation can factorize a matrix. Otherwise a work group does."""
    side = max(x.shape[-2:])
    words = side * side * x.dtype.itemsize // 4
    return side <= REGISTER_SIDE and words <= family_of(x.device).matrix_words


def factorize(job: Factorization, src: Tensor, **others: Tensor | None) -> None:
    """Run `job` on each matrix of `src`.

    `others` are the right-hand sides `rhs` and the results `dst` and `second`, where the shader has
    them. All tensors are stacks of rank 3.
    """
    if not src.size:
        return
    tensors = {"src": src} | {name: x for name, x in others.items() if x is not None}
    results = [name for name in ("dst", "second") if name in tensors]
    rows, columns = src.shape[1:]
    defines = {"ROWS": rows, "COLUMNS": columns}
    defines |= {"V_COLUMNS": job.v_columns, "B_COLUMNS": job.b_shape[1]}
    defines |= {"COMPLEX": src.dtype.kind == "c", "REPORTS": bool(job.error)}
    types = {}
    for name in results:
        is_complex = tensors[name].dtype.kind == "c"
        types[name.upper()] = "vec2" if is_complex else "float"
        defines[f"{name.upper()}_SHIFT"] = 2 + is_complex
    in_registers = fits_registers(src)
    placement = _in_registers(job, src) if in_registers else _in_group(job, src)
    all_defines = {**defines, **types, **job.defines, **placement.defines}
    shader = built_in(job.shader, (placement.group, 1, 1), **all_defines)
    rhs_columns = tensors["rhs"].shape[2] if job.chunk_columns else 0
    chunks = -(-rhs_columns // job.chunk_columns) if job.chunk_columns else 1
    max_matrices = binding_room(src.device.limits) // (chunks * placement.size * src.dtype.itemsize)
    for views in pieces([*tensors.values()], 1, max(max_matrices, 1)):
        items = len(views[0]) * chunks
        bound = dict(zip(tensors, views, strict=True))
        if job.error or not in_registers:
            bound["work"] = allocate((items, placement.size), src.dtype)
        for first in range(0, job.steps, placement.steps):
            last = first + placement.steps
            launch(
                shader,
                (items if in_registers else items * placement.group, 1, 1),
                min(placement.steps, job.steps) * placement.iterations * _ITERATION_COST,
                placement.shared_bytes,
                **bound,
                gb_writes=[*results, "work"],
                rows=rows,
                items=items,
                workspace_size=placement.size,
                first_step=first,
                last_step=last if last < job.steps else _LAST_STEP,
                chunks=chunks,
                rhs_columns=rhs_columns,
                balancing_rounds=job.balancing_rounds,
            )
        if job.error:
            forbid(with_layout(bound["work"], dense((1,), UINT32)), Fault(LinAlgError, job.error))


@dataclass(frozen=True)
class _Placement:
    """Where a workspace lives (registers, shared memory or a buffer), and what that costs."""

    group: int  # invocations in a work group
    defines: Mapping[str, object]
    size: int  # elements of `work` for each workspace
    steps: int  # steps in one dispatch
    iterations: int  # an upper bound on an invocation's loop iterations in one step
    shared_bytes: int = 0


def _in_registers(job: Factorization, x: Tensor) -> _Placement:
    """One invocation for each matrix, and all steps in one dispatch."""
    return _Placement(
        group_size(x, 64), {"IN_REGISTERS": True}, 1, job.steps, x.shape[1] * x.shape[2]
    )


def _in_group(job: Factorization, x: Tensor) -> _Placement:
    """One work group for each matrix, and as many steps in a dispatch as `_LOOP_BUDGET` allows."""
    rows, columns = x.shape[1:]
    size = _STATES + _VECTORS * columns + rows * (columns + job.v_columns) + math.prod(job.b_shape)
    widest = max(columns, job.v_columns)
    grid_columns = min(power_of_two(widest), 32)
    group, shared_size = 32 if size <= 1024 else 64, 0
    if family_of(x.device).stages_tiles:  # on an Adreno, so much shared memory costs occupancy
        group = group_size(
            x, 32 if size <= 512 or grid_columns <= 8 else 256 if size <= 8192 else 1024
        )
        room = (x.device.limits.shared_bytes - 16 * group) // x.dtype.itemsize
        shared_size = min(power_of_two(size), room) if size <= room else 0
    defines: dict[str, object] = {"GRID_COLUMNS": grid_columns, "SHARED": shared_size or False}
    defines["LAST_STEP"] = _LAST_STEP
    if rows > columns:  # a uniform, so that a new number of rows needs no new shader
        defines["ROWS"] = "rows"

    # llvmpipe counts leaving a loop as an iteration too.
    grid_rows, column_steps = group // grid_columns, -(-widest // grid_columns)
    over_block = (-(-rows // grid_rows) + 2) * (column_steps + 2)
    along_side = (rows + 2) * -(-columns // group)
    iterations = (
        4 * over_block + 2 * grid_rows * column_steps + job.passes_per_step * along_side + 64
    )
    shared_bytes = 16 * group + shared_size * x.dtype.itemsize
    return _Placement(
        group, defines, size, max(_LOOP_BUDGET // iterations, 1), iterations, shared_bytes
    )
