"""A plan that runs often, as one flat Python function of its buffers.

The dispatcher looks for redundant bindings in each run. Here that is done once, which leaves little
but the driver's own calls.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .dispatch import Dispatch


def can_unroll(dispatch: Dispatch) -> bool:
    """Whether it uses nothing but storage buffers and uniforms."""
    return not dispatch.textures and all(binding >= 0 for binding, *_ in dispatch.ranges)


def unrolled(
    dispatches: Sequence[Dispatch], offsets: Mapping[bytes, int], calls: Mapping[str, Any]
) -> Callable[[Sequence[Any], int], int]:
    """`offsets` are those of the uniform blocks in the arena. `calls` has the functions it names.

    The function takes and returns the dispatches that are left until the next flush. Its text
    holds only numbers.
    """
    known, bound = dict(calls), dict[Any, Any]()
    slots = sorted({slot for dispatch in dispatches for _, slot, _, _ in dispatch.ranges})
    lines = [f"bind{slot} = buffers[{slot}].mglo.bind_to_storage_buffer" for slot in slots]

    def changes(place: Any, value: Any) -> bool:
        is_new, bound[place] = bound.get(place) != value, value
        return bool(is_new)

    for at, dispatch in enumerate(dispatches):
        program = dispatch.program
        if dispatch.load:
            lines.append(f"add_load({float(dispatch.load)!r})")
        if changes("program", program):
            lines.append(f"use_program({program.name:d})")
        if dispatch.loose_values and changes(program, dispatch.loose_values):
            known[f"program{at}"], known[f"values{at}"] = program, dispatch.loose_values
            lines.append(f"if program{at}.loose_values is not values{at}:")
            lines.append(f" program{at}.set_loose_values(values{at})")
        for binding, contents in dispatch.blocks:
            if changes(("block", binding), contents):
                lines.append(f"bind_block({binding:d}, {offsets[contents]:d}, {len(contents):d})")
        for binding, slot, offset, size in dispatch.ranges:
            if changes(binding, (slot, offset, size)):
                lines.append(f"bind{slot:d}({binding:d}, {offset:d}, {size:d})")
        groups = "{:d}, {:d}, {:d}".format(*dispatch.groups)
        if program.counter_binding is not None:
            lines.append(f"expect({program.counter_binding:d}, ({groups}))")
        lines += [f"dispatch({groups})", *["barrier(STORAGE, False)"] * dispatch.barrier]
        lines.append("if (left := left - 1) <= 0: left = flush_when_due()")
    exec("\n ".join(["def run(buffers, left):", *lines, "return left"]), known)
    return known.pop("run")  # type: ignore[no-any-return]
