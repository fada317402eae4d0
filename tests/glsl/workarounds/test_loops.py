"""Values that leave a loop, when neighbouring invocations leave it at different times."""

import numpy as np
import pytest

import gles_backend as gb

G = np.arange(16)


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
    found = np.zeros(len(G), "int32")
    gb.Kernel.from_source(f"""layout(local_size_x = 16) in;
        layout(std430) readonly buffer T {{ int t[]; }};
        layout(std430) buffer Found {{ int found[]; }};
        int find(int g) {{ for (int k = 0;; ++k) {{ int v = t[k]; if (v >= g) return 2 * v; }} }}
        void main() {{
            int g = int(gl_GlobalInvocationID.x), k = 0, y = 0;
            {body}
            found[g] = y;
        }}""").run(t=np.arange(128, dtype="int32"), found=found, global_size=len(G))
    np.testing.assert_array_equal(found, expected)
