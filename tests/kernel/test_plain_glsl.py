"""Shaders as tutorials write them, on both APIs."""

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_close, assert_same, sample

GRADIENT = """// A comment may come first.
#version VERSION
#extension GL_ARB_compute_shader : require
layout (local_size_x = 10, local_size_y = 10, local_size_z = 1) in;
layout(rgba32f, binding = 0) uniform image2D canvas;
layout(rgba8) uniform image2D photo;
layout (location = 0) uniform float t;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    mediump float x = at.x * 1001;
    float grey = imageLoad(photo, at).x * imageLoad(photo, at).y * 1e6f;
    imageStore(canvas, at, vec4(x + t, at.y / 2.0, grey, 1));
}"""


@pytest.mark.parametrize("version", ["430 core", "450", "460 core"])
def test_desktop_shaders(each_api, version):
    canvas, photo = np.zeros((13, 21, 4), "float32"), sample((13, 21, 3), "uint8")
    kernel = gb.Kernel.from_source(GRADIENT.replace("VERSION", version), check=version == "450")
    kernel.run(canvas=canvas, photo=photo, t=0.5)
    y, x = np.indices((13, 21))
    grey = photo[..., 0] / 255 * photo[..., 1] / 255 * 1e6
    assert_close(canvas, np.stack([x * 1001 + 0.5, y / 2, grey, 1 + 0 * x], axis=-1))


@pytest.mark.parametrize("version", ["310 es", "320 es"])
def test_es_shaders_and_blocks_without_bindings(each_api, version):
    kernel = gb.Kernel.from_source(f"""#version {version}
        precision highp float;
        layout(local_size_x = 64) in;
        layout(std430) buffer;
        readonly buffer A {{ float a[]; }};
        layout(std430, binding = 0) readonly buffer B {{ float b[]; }} second;
        layout(std430) writeonly buffer C {{ float c[]; }} result;
        uniform Gain {{ float gain; }};
        layout(std140) uniform Bias {{ float bias; }} more;
        uniform uint n;
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            if (i < n) result.c[i] = gain * a[i] - second.b[i] + more.bias;
        }}""")
    a, b, c = np.arange(100.0), np.arange(100.0) ** 2, gb.empty(100)
    kernel.run(a=a, b=b, c=c, gain=2, bias=0.5, n=100)
    assert_same(c, np.float32(2 * a - b + 0.5))


def test_an_image_without_a_format(each_api):
    kernel = gb.Kernel.from_source("""#version 430
        writeonly uniform image2D a, b;
        void main() {
            imageStore(a, ivec2(gl_GlobalInvocationID.xy), vec4(0.1));
            imageStore(b, ivec2(gl_GlobalInvocationID.xy), vec4(0.2));
        }""")
    a, b = gb.zeros((2, 3)), gb.zeros((2, 3))
    kernel.run(a=a, b=b)
    assert_same(np.stack([a, b]), np.float32([0.1, 0.2]).repeat(6).reshape(2, 2, 3))


def test_what_es_cannot_run_says_what_to_do(open_device):
    text = "#version 450\nbuffer B { float x[]; };\nvoid main() { x[0] = noise1(1.0); }"
    with open_device(api="gles"), pytest.raises(gb.CompileError, match='api="gl"') as caught:
        gb.Kernel.from_source(text, name="double.cs").run(x=gb.zeros(1))
    assert (caught.value.file, caught.value.line) == ("double.cs", 3)


def test_images_that_share_a_binding():
    kernel = gb.Kernel.from_source("""
        layout(r32f, binding = 1) uniform image2D a;
        layout(r32f, binding = 1) uniform image2D b;
        void main() { imageStore(a, ivec2(0), imageLoad(b, ivec2(0))); }""")
    with pytest.raises(gb.ArgumentError, match="shares binding 1"):
        kernel.run(a=gb.zeros((1, 1)), b=gb.zeros((1, 1)))


@pytest.mark.parametrize("check", [False, True])
def test_blocks_whose_members_share_a_name(each_api, check):
    text = """#version 310 es
        #extension GL_EXT_no_such_thing : \\
            warn
        layout(local_size_x = LOCAL_SIZE_X) in;
        layout(std430) readonly buffer A { float data[]; } a;
        layout(std430) readonly buffer B { float gain, data[]; } b;
        layout(std430) writeonly buffer C { float data[]; } c;
        struct Own { float data; };
        float half_of(Own a) { return 0.5 * a.data; }
        void main() {
            uint i = gl_GlobalInvocationID.x;
            c.data[i] = half_of(Own(a.data[i])) - b.gain * b.data[i];
        }"""
    a, b, c = np.arange(9.0), np.arange(9.0) ** 2, gb.empty(9)
    gb.Kernel.from_source(text, check=check).run(a=a, b_data=b, gain=3.0, c=c)
    assert_same(c, np.float32(a / 2 - 3 * b))


def test_conveniences_of_the_desktop(each_api):
    kernel = gb.Kernel.from_source("""#version 450
        const uint GROUP = 2;
        layout(local_size_x = 2 * GROUP) in;
        layout(binding = GROUP - 1) buffer B { vec2 x[]; };
        uniform float gain;
        uint i = gl_GlobalInvocationID.x;
        float gains[] = {gain, gain + i};
        void main() {
            const float own = gains[1];
            float sum = 0;
            sum.x = own;
            x[i] = sum.xx * vec2(1, gains[0]);
        }""")
    kernel.run(x=(x := gb.empty((3, 2))), gain=2.0)
    assert x.numpy().tolist() == [[2, 4], [3, 6], [4, 8]]
