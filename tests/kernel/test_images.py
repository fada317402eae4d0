"""image2D and sampler2D arguments, and the image helpers."""

import dataclasses

import numpy as np
import pytest
from PIL import Image

import gles_backend as gb
from gles_backend.gl.textures.texture import FORMATS
from gles_backend.kernel.kernel import definition_of
from tests.support import assert_same, sample

AT = "ivec2 at = ivec2(gl_GlobalInvocationID.xy);"


def drawing(declarations, body, **options):
    return gb.Kernel.from_source(f"{declarations}\nvoid main() {{ {AT}\n{body} }}", **options)


def mirror(name, body="", **options):
    prefix = FORMATS[name].prefix
    return drawing(
        f"""layout({name}, binding = 1) readonly uniform {prefix}image2D src;
        layout({name}, binding = 0) writeonly uniform {prefix}image2D dst;""",
        f"""{prefix}vec4 texel = imageLoad(src, ivec2(imageSize(src).x - 1 - at.x, at.y));
        {body} imageStore(dst, at, texel);""",
        **options,
    )


COMMON = ["rgba32f", "rgba16f", "rgba8", "r32f", "r32ui", "rgba8ui", "rgba16i"]


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n in COMMON else pytest.mark.slow) for n in FORMATS]
)
def test_formats_keep_their_own_dtype_exactly(name, open_device):
    form = FORMATS[name]
    src = sample((19, 37, form.channels), form.dtype)
    if "snorm" in name:  # the two lowest codes both stand for -1
        src = np.maximum(src, -np.iinfo(form.dtype).max)
    with gb.default_device() if form.is_in_es else open_device(api="gl"):
        dst = gb.zeros(src.shape, form.dtype)
        kernel = mirror(name)
        for _ in range(2):
            kernel.run(src=gb.asarray(src), dst=dst)
            assert_same(dst, src[:, ::-1])
            src = src[::-1]


def test_normalized_values_and_missing_channels(each_api):
    src, dst = sample((5, 7, 3), "uint8"), np.zeros((5, 7, 4))
    mirror("rgba8").run(src=src, dst=dst)
    np.testing.assert_allclose(dst[:, ::-1, :3], src / 255, atol=1e-3)
    assert (dst[..., 3] == 1).all()


def test_views_change_only_their_own_elements():
    planes, canvas = sample((3, 5, 7), "uint8"), sample((9, 9, 3), "uint8", seed=1)
    on_device = gb.asarray(canvas)
    mirror("rgba8").run(src=gb.asarray(planes).transpose(1, 2, 0), dst=on_device[6:1:-1, 1:8])
    canvas[6:1:-1, 1:8] = planes.transpose(1, 2, 0)[:, ::-1]
    assert_same(on_device, canvas)


def test_one_array_as_source_and_target():
    x = sample((4, 6))
    expected = x[:, ::-1].copy()
    mirror("r32f").run(src=x, dst=x)
    assert_same(x, expected)


def test_texels_that_are_not_written_stay():
    kernel = drawing("layout(r32i) uniform iimage2D a;", "imageStore(a, at, imageLoad(a, at) * 2);")
    a = np.arange(12).reshape(3, 4)
    kernel.run(a=a, global_size=(2, 3))
    assert a.tolist() == [[0, 2, 2, 3], [8, 10, 6, 7], [16, 18, 10, 11]]


@pytest.mark.parametrize(("dtype", "scale"), [("float32", 1), ("float16", 1), ("uint8", 255)])
def test_samplers_filter_and_clamp(each_api, dtype, scale):
    kernel = drawing(
        "uniform sampler2D photo, other; layout(r32f) writeonly uniform image2D dst;",
        """vec2 uv = (vec2(at) + 0.5) / vec2(imageSize(dst));
        imageStore(dst, at, texture(photo, uv) + texelFetch(other, ivec2(1, 0), 0).y);""",
    )
    dst = np.zeros((2, 4), "float32")
    photo = (np.array([[0, 1], [1, 0]]) * scale).astype(dtype)
    kernel.run(photo=photo, other=np.float32([[[1, 2], [3, 4]]]), dst=dst)
    np.testing.assert_allclose(dst - 4, [[0, 0.25, 0.75, 1], [1, 0.75, 0.25, 0]], atol=0.005)


def test_an_integer_sampler_into_a_buffer():
    kernel = drawing(
        "uniform usampler2D src; layout(std430) buffer B { uint dst[]; };",
        "dst[at.y * textureSize(src, 0).x + at.x] = texture(src, (vec2(at) + 0.5) / 3.0).x;",
    )
    src, dst = sample((3, 3), "uint16"), gb.zeros((3, 3), "uint32")
    kernel.run(src=src, dst=dst)
    assert_same(dst, src.astype("uint32"))
    with pytest.raises(gb.ArgumentError, match="disagree"):
        kernel.run(src=src, dst=gb.zeros(256, "uint32"))
    kernel.run(src=src, dst=gb.zeros(256, "uint32"), global_size="src")


def test_the_interface():
    parameters = definition_of(mirror("rgba8")).compile(gb.default_device()).interface.parameters
    found = [(p.name, p.kind, p.is_written, p.is_write_only) for p in parameters.values()]
    assert found == [("src", "image", False, False), ("dst", "image", True, True)]


@pytest.mark.parametrize(
    ("name", "src", "message"),
    [
        (
            "rgba32f",
            np.zeros((4, 4), "uint8"),
            "src is uint8, but this rgba32f image2D takes float32",
        ),
        ("r32ui", np.zeros((4, 4), "float32"), "takes uint32"),
        ("rgba8ui", np.full((4, 4), 256), "256 does not fit uint8"),
        ("rgba32f", np.zeros((3, 8, 8)), r"transpose\(1, 2, 0\)"),
        ("r32f", np.zeros((4, 4, 2)), "C up to 1"),
        ("r32f", np.zeros(4), "shape"),
        ("r32f", np.zeros((0, 4)), "empty"),
        ("r32f", 1.0, "shape"),
    ],
)
def test_bad_images(name, src, message):
    dst = gb.full((4, 4), 7, FORMATS[name].dtype)
    with pytest.raises(gb.ArgumentError, match=message):
        mirror(name).run(src=src, dst=dst)
    assert (dst.numpy() == 7).all()


def test_limits(minimum_device):
    kernel, x = mirror("r32f"), sample((2, 2049))
    with pytest.raises(gb.LimitError, match="2049, but the limit image_size is 2048"):
        kernel.run(src=x, dst=gb.empty(x.shape))
    kernel.run(src=x[:, 1:], dst=(dst := gb.empty((2, 2048))))
    assert_same(dst, x[:, :0:-1])
    high = drawing("layout(r32f, binding = 4) uniform image2D a;", "imageStore(a, at, vec4(1));")
    with pytest.raises(gb.LimitError, match="image_units"):
        high.run(a=dst)


def test_images_larger_than_a_binding():
    device = gb.Device()
    device.limits = dataclasses.replace(device.limits, storage_block_bytes=4096)
    with device:
        src, dst = sample((41, 41)), gb.empty((41, 41))
        mirror("r32f").run(src=src, dst=dst.T)
        assert_same(dst.T, src[:, ::-1])
    device.close()


def test_checked_images(each_api):
    kernel = mirror("r32f", "if (texel.x > 0.0) at.x -= 1;", check=True)
    src, dst = np.zeros((4, 6), "float32"), gb.empty((4, 6))
    kernel.run(src=src, dst=dst)
    src[2, 1] = 1
    with pytest.raises(gb.CheckError) as caught:
        kernel.run(src=src, dst=dst)
    found = [(f.kind, f.tensor, f.line, f.index, f.count) for f in caught.value.findings]
    assert found == [("unwritten", "dst", 2, 16, 1), ("race", "dst", 5, 15, 1)]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "name"), [("FLOAT", "rgba32f"), ("HALF", "rgba16f")])
def test_helpers(each_api, kind, name):
    rows = "else ".join(
        f"""if (at.y == {row}) WRITE_IMAGE2D_{kind}X{n}(
            dst, 4 * at.x, gl_GlobalInvocationID.y,
            READ_IMAGE2D_{kind}X{n}(src, 4 * at.x + 1, at.y));"""
        for row, n in enumerate([1, 2, 4])
    )
    words = "READ_IMAGE2D_HALFX4(src, 0, 0)"
    kernel = drawing(
        f"""#include "helpers_image_cs.h"
        layout({name}) readonly uniform image2D src; layout({name}) writeonly uniform image2D dst;
        layout(std430) buffer B {{ uvec4 halves[2]; }};""",
        f"{rows} if (at == ivec2(0)) halves = {words};",
    )
    src = sample((3, 9, 4), FORMATS[name].dtype)
    dst, halves = np.zeros((3, 8, 4), src.dtype), np.zeros((4, 4), "float16")
    kernel.run(src=src, dst=dst, halves=halves, global_size=(2, 3))
    is_copied = np.arange(8) % 4 < np.array([[1], [2], [4]])
    assert_same(dst, np.where(is_copied[..., None], src[:, 1:], 0))
    assert_same(halves, src[0, :4].astype("float16"))


def rounded(x, name):
    """What a format makes of floats, by the formulas of the GL specification."""
    if name.endswith("16f"):
        with np.errstate(over="ignore"):
            return x.astype("float16").astype(x.dtype)
    low, scale = (-1, 127) if "snorm" in name else (0, 255)
    return np.rint(np.nan_to_num(x.astype("float64")).clip(low, 1) * scale) / scale


@pytest.mark.parametrize(
    ("name", "dtype", "check"),
    [
        ("rgba8", "float32", False),
        ("rgba8", "float16", "strict"),
        ("rgba16f", "float32", False),
        pytest.param("rgba16f", "float32", True, marks=pytest.mark.slow),
        pytest.param("rgba8_snorm", "float64", False, marks=pytest.mark.slow),
    ],
)
def test_a_narrow_format_rounds_only_what_is_written(each_api, name, dtype, check):
    kernel = drawing(
        f"layout({name}) writeonly uniform image2D dst; buffer B {{ vec4 v[]; }};",
        "imageStore(dst, at, v[at.x]);",
        check=check,
    )
    v = np.float32([[0.31, 1, -0.71, 123.456], [1e-6, 65519, -65520, 0], [1 + 3 / 2048, 0, -7, 2]])
    before = np.resize(np.array([123.456, -7, 0.3], dtype), (1, 5, 4))
    dst = before.copy()
    kernel.run(dst=dst, v=v, global_size=3)
    assert_same(dst[0, 3:], before[0, 3:])
    np.testing.assert_allclose(dst[0, :3], rounded(v, name).astype(dtype), rtol=2e-7)


def test_a_float_tensor_is_read_in_its_format_while_it_is_changed_in_place(each_api):
    kernel = drawing(
        """layout(rgba8, binding = 0) readonly uniform image2D old;
        layout(rgba8, binding = 0) writeonly uniform image2D new;
        layout(r32f, binding = 1) writeonly uniform image2D seen;""",
        "vec4 v = imageLoad(old, at); imageStore(seen, at, v); imageStore(new, at, v);",
    )
    x, seen = gb.asarray([[123.456, 0.25, 123.456, -7]]), gb.zeros((1, 4))
    kernel.run(old=x, new=x, seen=seen, global_size=2)
    np.testing.assert_allclose(seen, [[1, 64 / 255, 0, 0]], rtol=2e-7)
    assert_same(x, np.float32([[*seen.numpy()[0, :2], 123.456, -7]]))


def test_a_function_takes_images_of_several_formats(open_device):
    kernel = drawing(
        """layout(rgba8) writeonly uniform image2D a[2];
        layout(rgba16f) writeonly uniform image2D b;
        void put(writeonly image2D, float);
        void put(writeonly image2D to, float v) { imageStore(to, ivec2(0), vec4(v)); }""",
        "put(a[0], 1.3); put(a[1], 0.4); put(b, 1.3);",
    )
    a, b = [np.float32([[5, 5.5]]), np.uint8([[9, 9]])], np.float32([[5, 1e9]])
    with open_device(api="gl"):
        kernel.run(a=a, b=b, global_size=1)
    assert [a[0].tolist(), a[1].tolist()] == [[[1, 5.5]], [[102, 9]]]
    assert_same(b, np.float32([[np.float16(1.3), 1e9]]))


@pytest.mark.parametrize(
    ("declared", "value", "before", "after"),
    [
        ("rgba8_snorm) uniform image2D", "vec4(-2)", np.int8([-128, -128]), -127),
        ("rgba8ui) uniform uimage2D", "uvec4(300)", np.int64([300, 2**40]), 255),
        ("rgba16i) uniform iimage2D", "ivec4(-5)", np.int64([2**40, -70000]), -5),
    ],
)
def test_integers_that_the_format_lacks_stay(declared, value, before, after):
    dst = before[None].copy()
    kernel = drawing(f"layout({declared} dst;", f"imageStore(dst, at, {value});")
    kernel.run(dst=dst, global_size=1)
    assert dst.tolist() == [[after, before[1]]]


def test_images_are_never_filtered(open_device):
    src, dst = sample((3, 5, 4)), np.zeros((3, 5, 4), "float32")
    with open_device(limits="raspberry-pi-4"):
        mirror("rgba32f").run(src=src, dst=dst)
    assert_same(dst, src[:, ::-1])


def test_the_profile_counts_textures():
    src, dst = gb.zeros((16, 8, 4), "uint8"), gb.empty((16, 8, 4), "uint8")
    with gb.profile() as profile:
        mirror("rgba8", check=False).run(src=src, dst=dst)
    assert [d.nbytes for d in profile.dispatches if d.shader == "<string>"] == [2 * 16 * 8 * 4]


@pytest.mark.parametrize("mode", ["P", "PA", "CMYK", "RGB"])
@pytest.mark.parametrize("wrap", [lambda picture: picture, gb.Texture])
def test_a_pillow_image_gives_its_colours(mode, wrap):
    picture = Image.frombytes("P", (2, 1), bytes([1, 0]))
    picture.putpalette([255, 0, 0, 0, 255, 255])
    copy = gb.Kernel.from_source("""uniform sampler2D src;
        layout(rgba8) writeonly uniform image2D dst;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID.xy);
            imageStore(dst, at, texelFetch(src, at, 0));
        }""")
    dst = np.zeros((1, 2, 4), np.uint8)
    copy.run(src=wrap(picture.convert(mode)), dst=dst)
    assert dst.tolist() == [[[0, 255, 255, 255], [255, 0, 0, 255]]]
