"""Every kind of image and sampler, the state of samplers, and when a texture is copied."""

import dataclasses
import pickle

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_close, assert_same, sample

CUBE_ARRAYS = "#extension GL_EXT_texture_cube_map_array : require"
BUFFERS = "#extension GL_EXT_texture_buffer : require"


def sampled(declaration, lookup, points, check=False, **arguments):
    """The lookup's result at each point `p`."""
    kernel = gb.Kernel.from_source(
        f"""{declaration};
        layout(std430) readonly buffer P {{ vec4 points[]; }};
        layout(std430) writeonly buffer R {{ vec4 result[]; }};
        void main() {{
            vec4 p = points[gl_GlobalInvocationID.x];
            result[gl_GlobalInvocationID.x] = vec4({lookup});
        }}""",
        check=check,
    )
    padded = np.float32([[*np.atleast_1d(point), 0, 0, 0][:4] for point in points])
    result = np.zeros_like(padded)
    kernel.run(arguments, points=padded, result=result, global_size="points")
    return result


def mirrored(kind, shape, before="", check=False):
    at = {1: "int(id.x)", 2: "ivec2(id)", 3: "ivec3(id)"}[len(shape)]
    kernel = gb.Kernel.from_source(
        f"""{before}
        layout(rgba16f) readonly uniform image{kind} src;
        layout(rgba16f) writeonly uniform image{kind} dst;
        void main() {{
            uvec3 id = gl_GlobalInvocationID;
            id.x = {shape[-1] - 1}u - id.x;
            vec4 texel = imageLoad(src, {at});
            id = gl_GlobalInvocationID;
            imageStore(dst, {at}, texel);
        }}""",
        check=check,
    )
    src, dst = sample((*shape, 3), "float16"), gb.zeros((*shape, 3), "float16")
    kernel.run(src=src, dst=dst, global_size="dst" if len(shape) == 1 else None)
    assert_same(dst, src[..., ::-1, :])


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("3D", (3, 5, 7)),
        pytest.param("2DArray", (2, 3, 9), marks=pytest.mark.slow),
        pytest.param("Cube", (6, 5, 5), marks=pytest.mark.slow),
    ],
)
def test_images_with_three_coordinates(each_api, kind, shape):
    mirrored(kind, shape)


@pytest.mark.parametrize(
    ("api", "kind", "shape", "before"),
    [
        ("gl", "1D", (9,), ""),
        ("gl", "1DArray", (3, 9), ""),
        ("gl", "2DRect", (3, 9), ""),
        ("gl", "Buffer", (9,), BUFFERS),
        ("gl", "CubeArray", (12, 3, 3), CUBE_ARRAYS),
        ("gles", "Buffer", (9,), BUFFERS),
        ("gles", "CubeArray", (12, 3, 3), CUBE_ARRAYS),
    ],
)
@pytest.mark.slow
def test_images_beyond_es_3_1(open_device, api, kind, shape, before):
    with open_device(api=api, limits="native"):
        mirrored(kind, shape, before)


@pytest.mark.slow
def test_a_volume_larger_than_a_binding():
    with gb.Device() as device:
        device.limits = dataclasses.replace(device.limits, storage_block_bytes=2048)
        mirrored("3D", (2, 25, 33))
    device.close()


def test_a_shader_without_z_walks_the_layers_itself():
    kernel = gb.Kernel.from_source("""
        layout(r32i) uniform iimage2DArray a;
        void main() {
            for (int z = 0; z < imageSize(a).z; ++z) {
                ivec3 at = ivec3(gl_GlobalInvocationID.xy, z);
                imageStore(a, at, imageLoad(a, at) + z);
            }
        }""")
    kernel.run(a=(a := np.zeros((3, 2, 2), int)))
    assert a.reshape(3, 4).tolist() == [[0] * 4, [1] * 4, [2] * 4]


@pytest.mark.slow
def test_volumes_are_filtered_in_z_and_arrays_are_not(each_api):
    data = np.float16([0, 1]).reshape(2, 1, 1)
    volume = sampled("uniform sampler3D s", "texture(s, p.xyz)", [(0.5, 0.5, 0.375)], s=data)
    layers = sampled(
        "uniform sampler2DArray s", "texture(s, p.xyz)", [(0, 0, 0.375), (0, 0, 0.75)], s=data
    )
    np.testing.assert_allclose([*volume[:, 0], *layers[:, 0]], [0.25, 0, 1], atol=0.005)


@pytest.mark.slow
def test_the_faces_of_a_cube_and_their_seams(each_api):
    faces = np.float16(np.arange(6)).repeat(4).reshape(6, 2, 2)
    directions = [sign * axis for axis in np.eye(3) for sign in (1, -1)]
    found = sampled("uniform samplerCube s", "texture(s, p.xyz)", [*directions, (1, 1, 0)], s=faces)
    np.testing.assert_allclose(found[:, 0], [0, 1, 2, 3, 4, 5, 1], atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "shape", "lookup", "point"),
    [
        ("2D", (2, 2), "p.xyw", (0.75, 0.75, 0)),
        ("2DArray", (3, 2, 2), "p", (0.75, 0.75, 2)),
        ("Cube", (6, 1, 1), "p", (0, 0, -1)),
    ],
)
def test_shadow_samplers_compare(each_api, kind, shape, lookup, point):
    depths = np.full(shape, 0.1, "float32")
    depths.flat[-1] = 0.5
    points = [(*point, reference) for reference in (0.25, 0.5, 0.75)]
    for given in (depths, gb.asarray(depths.T, "float16").T):
        texture = gb.Texture(given, filter="nearest")
        found = sampled(
            f"uniform sampler{kind}Shadow s", f"texture(s, {lookup})", points, s=texture
        )
        assert found[:, 0].tolist() == [1, 1, 0]


@pytest.mark.slow
def test_arrays_and_structs_of_samplers(each_api):
    one = [np.float16([[value]]) for value in (1, 10, 100, 1000)]
    found = sampled(
        """struct Map { sampler2D texels; float gain; };
        uniform sampler2D a[3]; uniform Map m; uniform usampler3D last""",
        """texture(a[0], p.xy).x, texture(a[2], p.xy).x, m.gain * texture(m.texels, p.xy).x,
        texelFetch(last, ivec3(0), 0).x""",
        [0],
        a=[one[0], one[1], gb.Texture(gb.asarray(one[2]), wrap="repeat")],
        m={"texels": one[3], "gain": 2},
        last=np.array([[[2**31]]]),
    )
    assert found.tolist() == [[1, 100, 2000, 2**31]]


@pytest.mark.slow
def test_an_array_of_images(each_api):
    kernel = gb.Kernel.from_source("""
        layout(r32f) uniform image2D a[2];
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID);
            imageStore(a[1], at, imageLoad(a[0], at) + 1.0);
        }""")
    a = sample((2, 3, 4))
    expected = np.stack([a[0], a[0] + 1])
    kernel.run(a=a)
    assert_same(a, expected)
    for wrong, cause in [([a[0]], "takes 2 items, not 1"), (1.0, "an array takes a list")]:
        with pytest.raises(gb.ArgumentError, match=cause):
            kernel.run(a=wrong)


def test_a_camera_frame(each_api):
    declaration = """#version 310 es
        #extension GL_OES_EGL_image_external_essl3 : require
        precision mediump samplerExternalOES;
        vec4 look(samplerExternalOES s, vec2 at) { return texture(s, at); }
        uniform samplerExternalOES camera"""
    frame = np.uint8([[[0, 255, 0], [255, 255, 0]]])
    found = sampled(declaration, "look(camera, p.xy)", [(0.5, 0.5)], camera=frame)
    np.testing.assert_allclose(found, [[0.5, 1, 0, 1]], atol=0.005)
    with pytest.raises(gb.ArgumentError, match="camera is a samplerExternalOES, which takes only"):
        sampled(declaration, "look(camera, p.xy)", [0], camera=gb.Texture(frame, wrap="repeat"))


@pytest.mark.slow
def test_the_samples_of_a_multisample_texture(each_api):
    samples = sample((4, 2, 3), "int16")
    lookup = "texelFetch(s, ivec2(p), int(p.z)).x, textureSize(s), 0"
    found = sampled("uniform highp isampler2DMS s", lookup, [(2, 1, 3)], s=samples)
    assert found.tolist() == [[samples[3, 1, 2], 3, 2, 0]]


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({}, [0, 0.25, 3, 3]),
        ({"filter": "nearest"}, [0, 0, 3, 3]),
        ({"wrap": "repeat"}, [3, 0.25, 0, 1]),
        ({"wrap": "mirror"}, [0, 0.25, 3, 2]),
    ],
)
def test_filter_and_wrap(each_api, state, expected):
    texture = pickle.loads(
        pickle.dumps(gb.Texture(np.float16(np.arange(4))[:, None, None], **state))
    )
    points = [(0, 0, texel / 4) for texel in (-0.5, 0.75, 4.5, 5.5)]
    found = sampled("uniform sampler3D s", "texture(s, p.xyz)", points, s=texture)
    np.testing.assert_allclose(found[:, 0], expected, atol=0.01)


def halved(data, axes):
    """By area: each length is stretched to a multiple of its half, and then averaged."""
    for axis in axes:
        half = max(data.shape[axis] // 2, 1)
        data = np.stack(
            [part.mean(axis) for part in np.split(data.repeat(half, axis), half, axis)], axis
        )
    return data


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "shape", "axes"),
    [("2D", (6, 13), (0, 1)), ("3D", (5, 2, 4), (0, 1, 2)), ("2DArray", (3, 5, 4), (1, 2))],
)
def test_generated_mipmaps(kind, shape, axes):
    level = sample(shape) + 5
    texture, points, expected = gb.Texture(level, mipmaps=True), [], []
    for number in range(max(shape[axis] for axis in axes).bit_length()):
        points += [(*(*at[::-1], 0)[:3], number) for at in np.ndindex(level.shape)]
        expected += level.ravel().tolist()
        level = halved(np.float64(level), axes)
    lookup = f"texelFetch(s, ivec{len(shape)}(p), int(p.w))"
    assert_close(sampled(f"uniform sampler{kind} s", lookup, points, s=texture)[:, 0], expected)


def test_given_mipmaps(each_api):
    chain = [np.full((4 >> level, 8 >> level), level, "float16") for level in range(3)]
    for levels in (chain[1:], chain):
        texture = gb.Texture(chain[0], mipmaps=levels)
        found = sampled(
            "uniform sampler2D s", "textureLod(s, p.yz, p.x)", [0, 1, 1.5, 2], s=texture
        )
        np.testing.assert_allclose(found[:, 0], [0, 1, 1.5, 2], atol=0.05)


def test_an_integer_sampler_takes_the_default_filter_as_nearest():
    texture = gb.Texture(np.uint8([[7, 9]]), wrap="repeat")
    assert sampled("uniform usampler2D s", "texture(s, p.xy)", [1.4], s=texture)[0, 0] == 7


FLAT = np.zeros((4, 4), "float16")


@pytest.mark.parametrize(
    ("declared", "given", "cause"),
    [
        ("sampler3D", FLAT, r"s has the shape \(4, 4\), but this sampler3D takes \(D, H, W\)"),
        ("samplerCube", np.zeros((5, 4, 4)), r"takes \(6, W, W\)"),
        ("samplerCube", np.zeros((6, 4, 3)), r"takes \(6, W, W\)"),
        ("sampler2DShadow", np.zeros((4, 4, 2)), "C up to 1"),
        ("sampler2DShadow", np.uint8(FLAT), "s is uint8, but this sampler2DShadow takes float32"),
        ("usampler2D", gb.Texture(np.uint8(FLAT), filter="linear"), 'only filter="nearest"'),
        ("usampler2D", gb.Texture(np.uint8(FLAT), mipmaps=True), "give mipmaps as a list"),
        ("sampler2D", gb.Texture(FLAT, mipmaps=[FLAT[:2]]), r"level 1 of s.*shape \(2, 2\)"),
        ("sampler2D", gb.Texture(FLAT, mipmaps=[np.zeros((2, 2))]), "takes float16"),
        ("sampler2D", gb.Texture([[1.0]], mipmaps=[[[1.0]]]), "takes at most 1"),
        ("sampler2D", gb.Texture(None), "s is a sampler2D: the dtype object"),
        ("image2D", gb.Texture(FLAT), "cannot take a Texture"),
    ],
)
def test_bad_textures(declared, given, cause):
    lookup = "imageSize(s).x" if "image" in declared else "textureSize(s, 0).x"
    with pytest.raises(gb.ArgumentError, match=cause):
        sampled(f"uniform {declared} s", lookup, [0], s=given)


@pytest.mark.parametrize("state", [{"filter": "cubic"}, {"wrap": "border"}, {"mipmaps": 3}])
def test_bad_states(state):
    with pytest.raises(gb.ArgumentError, match=f"^{next(iter(state))} is"):
        gb.Texture(FLAT, **state)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "limit"), [("3D", "image_size_3d"), ("2DArray", "image_layers")])
def test_limits(minimum_device, kind, limit):
    with pytest.raises(gb.LimitError, match=f"257, but the limit {limit} is 256"):
        sampled(f"uniform sampler{kind} s", "texture(s, p.xyz)", [0], s=np.zeros((257, 1, 1)))


@pytest.mark.parametrize("mipmaps", [False, True])
def test_a_texture_is_copied_only_after_a_change(mipmaps):
    kernel = gb.Kernel.from_source(f"""
        uniform sampler2D s;
        buffer B {{ float seen; }};
        void main() {{ seen = texelFetch(s, ivec2(0), {int(mipmaps)}).x; }}""")
    seen = gb.empty(())

    def run(texture):
        with gb.profile() as profile:
            kernel.run(s=texture, seen=seen, global_size=1)
        return seen.item(), len(profile.dispatches) > 1

    array, tensor = np.full((2, 2), 1.0), gb.full((2, 2), 2.0)
    on_host, on_device = (gb.Texture(data, mipmaps=mipmaps) for data in (array, tensor))
    assert [run(on_host), run(on_device)] == [(1, True), (2, True)]
    assert [run(on_host), run(on_device)] == [(1, False), (2, False)]
    assert run(gb.Texture(tensor, mipmaps=mipmaps)) == (2, False)
    array += 2
    tensor.T[...] += 2
    assert [run(on_host), run(on_device), run(on_device)] == [(3, True), (4, True), (4, False)]
    for value in range(5, 9):  # each upload is likely to get the buffer of the one before
        assert (
            run(gb.Texture(gb.asarray(np.full((2, 2), value, "float32")), mipmaps=mipmaps))[0]
            == value
        )


def test_two_declarations_of_one_image(each_api):
    kernel = gb.Kernel.from_source("""#version 310 es
        layout(rgba8ui, binding = 1) readonly uniform highp uimage2D old;
        layout(rgba8ui, binding = 1) writeonly uniform highp uimage2D new;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID);
            imageStore(new, at, imageLoad(old, at) + 1u);
        }""")
    x = gb.asarray([[1, 2]], "uint8")
    for _ in range(2):
        kernel.run(old=x, new=x)
    assert x.numpy().tolist() == [[3, 4]]
