"""NVIDIA's bugs in expressions and calls."""

import re

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.glsl import workarounds
from tests.glsl.workarounds.support import ONE, after_pass
from tests.support import assert_same, sample


@pytest.mark.parametrize(
    ("column", "columns"),
    [
        ("4 - at.x", [4, 3, 2, 1, 0]),
        ("at.x + 2", [2, 3, 4, 5, 6]),
        ("8 - 2 * at.x", [8, 6, 4, 2, 0]),
    ],
)
def test_a_fetch_from_a_computed_coordinate(column, columns, nvidia_passes, check):
    picture, fetched = sample((3, max(columns) + 1, 4), "uint8"), np.zeros((3, 5, 4), "uint8")
    gb.Kernel.from_source(
        f"""uniform highp sampler2D picture;
        layout(rgba8) writeonly uniform highp image2D fetched;
        void main() {{
            ivec2 at = ivec2(gl_GlobalInvocationID.xy), from = ivec2({column}, at.y);
            imageStore(fetched, at, texelFetch(picture, from, 0));
        }}""",
        check=check,
    ).run(picture=picture, fetched=fetched)
    assert_same(fetched, picture[:, columns])


@pytest.mark.parametrize(
    "least",
    [
        "min(min(int(v.x != 0), int(v.y != 0)), min(int(v.z != 0), int(v.w != 0)))",
        "min(min(min(int(v.x != 0), int(v.y != 0)), int(v.z != 0)), int(v.w != 0))",
        "min(min(w.x, w.y), min(w.z, w.w))",
    ],
)
def test_the_minimum_of_converted_bools(least, nvidia_passes, check):
    x = np.int32(np.arange(16)[:, None] & [1, 2, 4, 8])
    gb.Kernel.from_source(
        f"""layout(std430) buffer X {{ ivec4 x[]; }};
        void main() {{
            ivec4 v = x[gl_GlobalInvocationID.x], w = ivec4(notEqual(v, ivec4(0)));
            x[gl_GlobalInvocationID.x].x = {least};
        }}""",
        check=check,
    ).run(x=x, global_size=16)
    assert x[:, 0].tolist() == [0] * 15 + [1]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("ivec3(next(), next(), next())", [1, 2, 3]),
        ("three(k++, k++, k++)", [1, 2, 3]),
        ("three(k, k = 7, k)", [1, 7, 7]),
        ("three(count, later(), count)", [0, 1, 1]),
        ("three(k, bump(k), k)", [1, 2, 2]),
        ("three(x[0].x, atomicAdd(x[0].x, 4), x[0].x)", [0, 0, 4]),
        ("three(atomicAdd(x[0][k++], k), x[0].y, k)", [0, 2, 2]),
        ("(put(x[0][k], ++k), x[0].xyz)", [0, 2, 0]),
        ("ivec3(first(list, ++list[0]))", [5, 6, 0]),
        ("ivec3(first(int[](k++, 0), k))", [1, 2, 0]),
        ("ivec3(max(next(), 2 * next()), ivec2(next(), next()))", [4, 3, 4]),
    ],
)
@pytest.mark.parametrize("passes", ["each_api", "nvidia_passes"])
def test_arguments_are_evaluated_from_left_to_right(
    value, expected, passes, check, request, each_api
):
    request.getfixturevalue(passes)
    x = np.zeros((1, 4), "int32")
    gb.Kernel.from_source(
        f"""{ONE} layout(std430) buffer X {{ ivec4 x[]; }};
        int count = 0;
        int next();
        int later() {{ return next(); }}
        int next() {{ return ++count; }}
        int bump(inout int k) {{ return ++k; }}
        ivec3 three(int a, int b, int c) {{ return ivec3(a, b, c); }}
        void put(out int place, int value) {{ place = value; }}
        int list[2] = int[](5, 0);
        ivec3 first(int a[2], int b) {{ return ivec3(a[0], b, 0); }}
        void main() {{ int k = 1 + x[0].w; ivec3 found = {value}; x[0].xyz = found; }}""",
        check=check,
    ).run(x=x, global_size=1)
    assert x[0, :3].tolist() == expected


CHAINED = f"""{ONE} struct Pair {{ int low, high; }};
    layout(std430) buffer X {{ int x[]; }};
    layout(std430) writeonly buffer W {{ Pair pair; int two[2]; int w[]; }};
    int put(int at) {{ return w[at] = 2 * at; }}
    void main() {{
        int k = x[0];
        x[0] = w[k++] = w[3] = 7;
        x[1] = put(k);
        if ((w[2] = k + 4) == 5) x[2] = (pair = Pair(3, 4)).high + (two = int[2](10, 20))[1];
        w[4] = 8, w[5] = 9;
    }}"""


def test_the_value_of_a_store_to_a_writeonly_buffer(nvidia_passes, check):
    x, w, two = np.zeros(3, "int32"), np.zeros(6, "int32"), np.zeros(2, "int32")
    pair = np.zeros((), [("low", "i4"), ("high", "i4")])
    gb.Kernel.from_source(CHAINED, check=check).run(x=x, w=w, two=two, pair=pair, global_size=1)
    assert (x.tolist(), w.tolist()) == ([7, 2, 24], [7, 2, 5, 7, 8, 9])
    assert (pair.item(), two.tolist()) == ((3, 4), [10, 20])


def test_only_stores_whose_value_is_used_get_a_temporary():
    text = after_pass(workarounds.nvidia.hold_stored_values, CHAINED)
    assert len(re.findall(r"\((?:w\[.*?]|pair|two) = gb_stored", text)) == 6
    assert "w[4] = 8, w[5] = 9;" in text


PASSING_IMAGES = f"""{ONE} layout(r32f) writeonly uniform highp image2D a[2];
    uniform int n;
    void put(writeonly highp image2D, int, float);
    void both(writeonly highp image2D to[2], writeonly highp image2D other) {{
        put(to[0], 0, 1.0); put(other, 0, 2.0); put(to[INDEX], 1, 3.0);
    }}
    void put(writeonly highp image2D to, int b, float v) {{
        float a = v;
        imageStore(to, ivec2(b, 0), vec4(a));
    }}
    layout(rgba16f) writeonly uniform highp image2D b;
    void main() {{ both(a, b); put(b, 1, 4.0); put(a[1], 0, 5.0); }}"""


def test_functions_that_take_images(nvidia_passes, each_api, check):
    index = "n" if each_api.api == "gl" else "1"  # ES 3.1 takes only constants
    a, b = [np.zeros((1, 2), "float32") for _ in range(2)], np.zeros((1, 2, 4), "float16")
    kernel = gb.Kernel.from_source(PASSING_IMAGES, defines={"INDEX": index}, check=check)
    kernel.run(a=a, b=b, n=1, global_size=1)
    assert [a[0].tolist(), a[1].tolist(), b[..., 0].tolist()] == [[[1, 0]], [[5, 3]], [[2, 4]]]


def test_no_image_parameter_is_left():
    source = PASSING_IMAGES.replace("INDEX", "n")
    assert after_pass(workarounds.nvidia.specialize_image_functions, source).count("image2D") == 2
