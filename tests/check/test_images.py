"""Loads outside an image, and images that are one texture here or in an app."""

import numpy as np

import gles_backend as gb
from tests.check.cases import assert_cases, outcome

TOP = """layout(r32f, binding = 0) readonly uniform highp image2D src;
layout(r32f, binding = 1) writeonly uniform highp image2D dst;"""
START = "ivec2 p = ivec2(gl_GlobalInvocationID.xy);"
COPY = "imageStore(dst, p, imageLoad(src, p));"
BLUR = "imageStore(dst, p, imageLoad(src, max(p - 1, 0)));"


def test_a_load_outside_is_a_fault_and_a_store_is_not():
    cases = [
        ("imageStore(dst, p, imageLoad(src, p - 1));", "out-of-bounds-read src"),
        ("imageStore(dst, p, imageLoad(src, p + ivec2(0, 1)));", "out-of-bounds-read src"),
        ("imageStore(dst, p - 1, imageLoad(src, p));",),
    ]
    image = np.zeros((3, 4), "f4")
    assert_cases(TOP, START, cases, {"src": image, "dst": image, "global_size": (4, 3)})


def test_one_tensor_as_two_images_would_race_in_an_app():
    x = gb.zeros((3, 4))
    twice, apart = {"src": x, "dst": x}, {"src": x, "dst": gb.zeros((3, 4))}
    for arguments, check, expected in [
        (twice, "strict", {"not-portable"}),
        (apart, "strict", set()),
        (twice, True, set()),
    ]:
        for body, kinds in [(BLUR, expected), (COPY, set())]:
            kernel = gb.Kernel.from_source(f"{TOP} void main() {{ {START} {body} }}", check=check)
            assert {found.kind for found in outcome(kernel, **arguments)} == kinds


def test_a_sampler_of_a_written_image_is_not_portable():
    text = f"""uniform highp sampler2D src; {TOP.splitlines()[1]}
        void main() {{ {START} imageStore(dst, p, texelFetch(src, p / 2, 0)); }}"""
    kernel, x = gb.Kernel.from_source(text, check="strict"), gb.zeros((3, 4))
    assert [(f.kind, f.tensor) for f in outcome(kernel, src=x, dst=x)] == [("not-portable", "src")]
    assert not outcome(kernel, src=x, dst=gb.zeros((3, 4)))


def test_two_declarations_of_one_texture_race():
    top, x = TOP.replace("binding = 1", "binding = 0"), gb.zeros((3, 4))
    for body, kinds in [(BLUR, {"race"}), (COPY, set())]:
        kernel = gb.Kernel.from_source(f"{top} void main() {{ {START} {body} }}", check=True)
        assert {found.kind for found in outcome(kernel, src=x, dst=x)} == kinds
