"""Workarounds for llvmpipe, and the LLVM in it."""

from __future__ import annotations

import re

from ..accesses import find_accesses
from ..source import HOST, Line, Source
from ..syntax import nodes as n
from ..syntax.infer import code
from ..syntax.types import BOOL

_LLVM = re.compile(r"llvmpipe \(LLVM (\d+)")
_FIRST_RIGHT = 23  # LLVM 14, 15, 16 and 19 have the bug; 20 to 22 were not tested
_HEADER = re.compile(r"(^|/)(helpers_(\w+_)?cs|private/\w+)\.h$")
_BIT_OPERATION = re.compile(r"(?<![&|])[&|](?![&|])|bitfieldInsert")
_LOSES_LOOP_VALUES = re.compile(r"\bMesa (?:1\d|2[0-5])\.")  # 22 does, 26 not; others untested
_LOOP = re.compile(r"\b(?:for|while)\b")


def may_misselect_bits(renderer: str, source: Source) -> bool:
    """A quick test of the text, so that most shaders need no parse for `hide_merged_bits`."""
    if not (llvm := _LLVM.search(renderer)) or int(llvm[1]) >= _FIRST_RIGHT:
        return False
    return any(_BIT_OPERATION.search(line.code) and _is_user_code(line) for line in source.lines)


def _is_user_code(line: Line) -> bool:
    if line.file == HOST:
        return "gb_" not in line.code.lower()
    return not _HEADER.search(line.file)


def hide_merged_bits(unit: n.Unit) -> None:
    """With AVX-512, LLVM miscompiles `c ? a & M | b & ~M : a` where `M` is a constant.

    It makes one masked vpternlog of that, with the wrong truth table. An `if` or a loop makes such
    a choice too, so every merge of bits is XORed with a zero that the compiler does not know.
    """

    def change(node: n.SyntaxNode) -> n.SyntaxNode | None:
        if isinstance(node, n.Assign) and _merges(node.operator.removesuffix("="), node.source):
            node.source = _hidden(node.source)
        if isinstance(node, n.Binary) and _merges(node.operator, node.left, node.right):
            return _hidden(node)
        return _hidden(node) if isinstance(node, n.Call) and node.name == "bitfieldInsert" else None

    for function in unit.every(n.Function):
        n.rewrite(function, change)


def _merges(operator: str, *operands: n.Expression) -> bool:
    is_masked = any(isinstance(x, n.Binary) and x.operator == "&" for x in operands)
    return operator == "|" or (is_masked and operator in ("^", "+"))


def _hidden(value: n.Expression) -> n.Expression:
    if value.is_constant or value.type.scalar not in ("int", "uint"):
        return value
    zero = f"{value.type.scalar}(gl_NumWorkGroups.x >> 31u)"
    return code(f"(({{0}}) ^ {zero})", value, like=value)


def may_lose_loop_values(renderer: str, version: str, source: Source) -> bool:
    """A quick test of the text, so that a shader without loops needs no parse."""
    if not (_LLVM.search(renderer) and _LOSES_LOOP_VALUES.search(version)):
        return False
    return any(_LOOP.search(line.code) and _is_user_code(line) for line in source.lines)


def add_loop_exits(unit: n.Unit) -> None:
    """Mesa 22 overwrites a loop's values in lanes that have left it, while other lanes go on.

    That hits what is computed before every exit and used after the loop, as the load is in
    `while (t[k] < x) ++k; y = t[k];`. So a loop gets a first exit that is never taken. Values then
    leave it through phi nodes, whose stores are masked.
    """
    for at, loop in enumerate(n.find(n.Loop, unit)):
        test = loop.condition
        if _only_counts(loop) or (test and test.value is False):
            continue
        # Each loop has another condition, or an inner one would follow from that of the outer.
        stays: n.Expression | None = n.Code(f"(gl_NumWorkGroups.x != ~{at}u)", type=BOOL)
        if loop.keyword != "do":
            stays, loop.condition = test, stays
        if stays:
            leave = n.Compound([n.Jump("break", None)])
            leaves = code("!({0})", stays, like=stays)
            loop.body.statements.insert(0, n.If(leaves, leave, None, line=stays.line or loop.line))


def hide_exit_conditions(unit: n.Unit) -> None:
    """Mesa 22 unrolls a loop to one iteration if an exit would hold for the count before the first.

    That hits `i = 0; ... { ++i; if (i < 1) break; }`. So each condition that can end an iteration
    early is compared with a `false` that the compiler does not know.
    """
    for branch in {*n.find(n.If, *n.find(n.Loop, unit))}:
        if n.find(n.Jump, branch) and not (test := branch.condition).is_constant:
            branch.condition = code("(({0}) != (gl_NumWorkGroups.x == 0u))", test, like=test)


def _only_counts(loop: n.Loop) -> bool:
    """Whether its first exit only compares a counter. That is safe, and can be unrolled."""
    if not (loop.step and isinstance(test := loop.condition, n.Binary)):
        return False
    reads = [access for access in find_accesses(test) if access.mode != "length"]
    stepped = {own.variable for own in find_accesses(n.Compound([loop.step])) if own.mode != "read"}
    return (
        not n.find(n.Index, test)
        and not any(
            call.function or call.name not in ("min", "max") for call in n.find(n.Call, test)
        )
        and all(own.mode == "read" and not own.is_of("buffer", "shared") for own in reads)
        and any(own.variable in stepped for own in reads)
    )
