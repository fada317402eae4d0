"""Loops that end early, and at different times in neighbouring invocations."""

import numpy as np
import pytest

import gles_backend as gb

G = np.arange(16)


def found_by(body, check=False):
    found = np.zeros(len(G), "int32")
    gb.Kernel.from_source(
        f"""layout(local_size_x = 16) in;
        layout(std430) readonly buffer T {{ int t[]; }};
        layout(std430) buffer Found {{ int found[]; }};
        int find(int g) {{ for (int k = 0;; ++k) {{ int v = t[k]; if (v >= g) return 2 * v; }} }}
        void advance(inout int k, inout int y) {{ ++k; y += 3; }}
        void main() {{
            int g = int(gl_GlobalInvocationID.x), k = 0, y = 0;
            {body}
            found[g] = y;
        }}""",
        check=check,
    ).run(t=np.arange(128, dtype="int32"), found=found, global_size=len(G))
    return found


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("while (t[k] < g) ++k; y = t[k];", G),
        ("for (; t[k] < g; ++k) {} y = t[k];", G),
        ("while ((y = t[k++]) < g) {}", G),
        ("do { y = t[k++]; } while (y < g);", G),
        ("int x = 0; do { y = x * 7; x += 3; } while (k++ < g);", 21 * G),
        ("for (;;) { int v = t[k++]; if (v < g) continue; y = v + 1; break; }", G + 1),
        ("bool on = true; while (on) { y = t[k++]; if (y >= g) { on = false; break; } }", G),
        ("for (; k < t[40]; ++k) if (k == g) break; y = t[40] + k;", G + 40),
        ("for (; k < 99; ++k) { y = t[k]; if (y >= g) break; }", G),
        ("while (k++ < 2) { int j = 0, v; do v = t[j++]; while (v < g); y += v; }", 2 * G),
        ("y = find(g) + find(g + 1);", 4 * G + 2),
        ("y = find(g);", 2 * G),
    ],
)
def test_each_invocation_keeps_its_own(each_api, body, expected):
    np.testing.assert_array_equal(found_by(body), expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("for (; k < 99; ++k, y += 3) if (k == g) break;", 3 * G),
        ("for (; k < 16; advance(k, y)) if (k == g) break;", 3 * G),
        ("for (; k < 99; y += t[k++]) if (k == g) break;", G * (G - 1) // 2),
        ("for (; k < 99; y = k = k + 1) if (k == g) break;", G),
        ("for (; k < 99; k = t[k + 1]) if (k == g) break; y = k;", G),
        ("for (; k < 99; ++k, y += 3) { found[g] = y; if (k == g) return; }", 3 * G),
        ("for (; k < 99; ++k, y += 3) { int y = k; if (y < g) continue; break; }", 3 * G),
        (
            "for (; k < 99; ++k, ++y) { switch (int(k < g)) { case 1: continue; } break; }",
            G,
        ),
        ("for (;; ++k, ++y) { if (k == g) break; for (int j = 0; j < 2; ++j) continue; }", G),
        # These steps are left where they are.
        ("for (; k < 16; k++) if (k == g) break; y = k;", G),
        ("for (k = 15; k > 0; --k) if (k == g) break; y = k;", G),
        ("for (; k < 32; k += 2) if (k >= g) break; y = k;", G + G % 2),
        (
            "for (k = 1; k < 99; k <<= 1) if (k > g) break; y = k;",
            [1 << n.bit_length() for n in range(16)],
        ),
        ("for (int by = t[3]; k < 99; k += by) if (k >= g) break; y = k;", G + -G % 3),
        ("for (int next; k < 99; k = next) { next = t[k + 1]; if (k == g) break; } y = k;", G),
    ],
)
def test_a_step_does_not_run_after_an_exit(nvidia_passes, check, body, expected):
    np.testing.assert_array_equal(found_by(body, check), expected)


@pytest.mark.parametrize(
    "body",
    [
        "k = -1; while (++k < 8) { y += 2; if (k < 0) break; }",
        "k = -1; while (++k < 8) { y += 2; if (k < 0) return; }",
        "do { k++; y += 2; if (k < 1) break; } while (k < 8);",
        "while (k < 8) { k++; y += 2; if (k == 0) break; }",
        "for (int j = 0; j < 8; j++) { k++; y += 2; if (k < 1) break; }",
        "for (int j = 0; j < 8; j++) { k++; y += 2; if (k >= 1) continue; break; }",
    ],
)
def test_an_exit_that_holds_only_before_the_first_iteration(each_api, body):
    assert found_by(body).tolist() == [16] * len(G)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_continue_in_nested_switches(each_api, check, depth):
    body = "switch (++k & 1) { case 1: continue; default: y += 100; }"
    for _ in range(depth - 1):
        body = f"switch (g & 1) {{ case 0: {body} y += 10; break; }}"
    body = f"for (int j = 0; j < 3; ++j) {{ {body} y += 1; }} y += 1000 * k;"
    found = found_by(body, check)
    with gb.debug.trace(invocation=(0, 0, 0)) as trace:
        assert found_by(body, check).tolist() == found.tolist()
    assert "k = 3" in str(trace)
    assert found.tolist() == np.where((G % 2 == 0) | (depth == 1), 3091 + 10 * depth, 3).tolist()
