"""Seeded random shaders of integers, in which nothing is undefined and nothing races.

Their branches and jumps are the same in a whole group wherever a barrier depends on them, though
nothing in the text shows it.
"""

import random

TOP = """#version 310 es
layout(local_size_x = 16) in;
layout(std430, binding = 0) buffer B { uint b[]; };
struct S { uvec2 v; uint[2] a; };
shared uint posted[16];
const uint K[] = uint[](3u, 5u, 010u, 0x1Fu);
uint g, x, l;
uvec4 q;
S s;
"""
START = """l = gl_LocalInvocationID.x, g = gl_WorkGroupID.x * 77u + 5u;
x = b[gl_GlobalInvocationID.x]; q = uvec4(x, l, g, 9); s = S(q.yx, uint[2](g, x));"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed).random
        self.functions, self.names = [], 0

    def pick(self, *choices):
        return choices[int(self.random() * len(choices))]

    def target(self):
        return self.pick("x", "x", "q.z", "q.wy[l & 1u]", "q[x % 4u]", "s.v.yx.x", "s.a[x >> 31]")

    def value(self, depth=2):
        if not depth:
            return self.pick(self.target(), "l", "g", "7u", "K[g & 3u]", "uint(s.a.length())")
        a, b, c = (self.value(depth - 1) for _ in range(3))
        sign = self.pick(*"+-*&|^")
        return self.pick(
            f"{a} {sign} {b}", f"{a} {sign} ({b})", f"({a}) {sign} {b}", f"-({a})", f"- -~({a})",
            f"(({a}) >> (({b}) & 7u))", f"({a}) / (({b}) | 1u)", f"min({a}, {b})",
            f"(({a}) < ({b}) ^^ !(l > 4u) && g > 9u ? {c} : {a})", f"(uvec2({a}, {b}) + 1u).y",
        )  # fmt: skip

    def test(self, is_whole):
        return "(g = g * 69069u + 1u) >> 30 > 1u" if is_whole else f"(({self.value(1)}) & 2u) > 0u"

    def block(self, depth, is_whole, jumps):
        count = self.pick(2, 2, 3)
        return f"{{ {' '.join(self.statement(depth, is_whole, jumps) for _ in range(count))} }}"

    def statement(self, depth, is_whole, jumps):
        """`is_whole` says that the whole group runs it. `jumps` are those that it may make."""
        kinds = ["assign", "assign", "jump" if jumps else "assign"]
        kinds += ["barrier", "call"] * is_whole + ["if", "loop", "switch", "part"] * 2 * bool(depth)
        kind, self.names = self.pick(*kinds), self.names + 1
        k, test = f"k{self.names}", self.test(is_whole)
        if kind == "jump":
            return f"if ({test}) {{ x++; {self.pick(*jumps)} }}"
        if kind == "barrier":
            return "posted[l] = x; barrier(); x += posted[15u - l]; barrier();"
        if kind == "call" and self.functions:
            return f"uint {k} = {test} ? {self.pick(*self.functions)}(q.x, x) : 1u; x ^= {k};"
        if kind == "part":
            return self.statement(depth, False, [] if is_whole else jumps)
        if kind == "if":
            chosen, other = (self.block(depth - 1, is_whole, jumps) for _ in range(2))
            return f"if ({test}) {chosen}" + self.pick("", f" else if ({test}) {other}")
        if kind == "loop":
            body = self.block(depth - 1, is_whole, [*jumps, "break;", "continue;"])
            return self.pick(
                f"for (int {k} = 0, {k}_end = 3; {k} < {k}_end; ++{k}) {body}",
                f"int {k} = 0; while ({k}++ < 2) {body}",
                f"int {k} = 0; do {body} while (++{k} < 2);",
            )
        if kind == "switch":
            a, b, c = (self.statement(depth - 1, is_whole, [*jumps, "break;"]) for _ in range(3))
            selector = "g >> 8" if is_whole else "x"
            return f"switch (({selector}) % 3u) {{ case 0u: {a} case 1u: {b} break; default: {c} }}"
        return f"{self.target()} {self.pick('=', '+=', '^=', '-=')} {self.value()};"


def random_shader(seed):
    writer, text = Writer(seed), TOP
    body = writer.block(1, True, ["return p + x;"])
    text += f"uint f(inout uint r, const in uint p) {{ r += p; {body} return r; }}\n"
    writer.functions.append("f")
    text += f"void run() {writer.block(2, True, ['return;'])}\n"
    result = "x ^ q.x + q.y * 3u ^ q.z * 5u + q.w ^ s.v.x + s.v.y ^ s.a[0] - s.a[1]"
    text += f"void main() {{ {START} run(); b[gl_GlobalInvocationID.x] = {result}; }}"
    return text.replace("; ", ";\n")
