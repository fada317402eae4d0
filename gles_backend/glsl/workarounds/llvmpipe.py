"""Workarounds for the LLVM in llvmpipe."""

from __future__ import annotations

import re

from ..source import HOST, Line, Source
from ..syntax import nodes as n
from ..syntax.infer import code

_LLVM = re.compile(r"llvmpipe \(LLVM (\d+)")
_FIRST_RIGHT = 23  # LLVM 14, 15, 16 and 19 have the bug; 20 to 22 were not tested
_HEADER = re.compile(r"(^|/)(helpers_(\w+_)?cs|private/\w+)\.h$")
_BIT_OPERATION = re.compile(r"(?<![&|])[&|](?![&|])|bitfieldInsert")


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
