"""What the playground chooses by itself: the channels of an output, and the dispatch."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

GREEN = """layout(rgba8) readonly uniform image2D src;
    layout(rgba8) writeonly uniform image2D dst;
    void main() {
        ivec2 at = ivec2(gl_GlobalInvocationID.xy);
        imageStore(dst, at, vec4(0.0 * imageLoad(src, at).x, 1, 0, 1));
    }"""

SCAN = """layout(local_size_x = 128) in;
    buffer B { uint bins[]; };
    void main() {
        uint lane = gl_LocalInvocationID.x;
        bins[2u * lane + 1u] += bins[2u * lane];
    }"""


@pytest.mark.parametrize("shape", ["8x8", "8x8x3"])
def test_an_output_has_the_channels_of_its_format(cli, shape):
    Path("green.cs").write_text(GREEN)
    status, out, _ = cli(f"run green.cs src=random:{shape} -o out.png --expect zeros:8x8")
    assert status == 0 and "matches zeros:8x8 in 1 of its channels" in out
    assert (np.asarray(Image.open("out.png")) == [0, 255, 0, 255]).all()


def test_a_finding_says_that_the_dispatch_was_a_guess(cli):
    Path("scan.cs").write_text(SCAN)
    status, out, err = cli("run scan.cs bins=ones:256")
    assert status == 1 and "dispatch: 2,1,1 groups of 128,1,1, for 256,1,1 invocations" in out
    assert "race" in err and "is a guess" in err and "--groups" in err
    status, out, err = cli("run scan.cs bins=ones:256 --groups 1")
    assert status == 0 and "dispatch: 1,1,1 groups of 128,1,1" in out
    status, _, err = cli("run scan.cs bins=ones:256 --groups 2")
    assert status == 1 and "guess" not in err


@pytest.mark.parametrize("fault", ["x[i] = sqrt(-x[i]);", "tile[0] = x[i]; x[i] = tile[0];"])
def test_a_finding_that_no_dispatch_cures_gets_no_hint(cli, fault):
    Path("a.cs").write_text(f"""layout(local_size_x = 4) in;
        buffer B {{ float x[]; }}; shared float tile[1];
        void main() {{ uint i = gl_GlobalInvocationID.x; {fault} }}""")
    status, _, err = cli("run a.cs x=ones:4 --strict")
    assert status == 1 and "guess" not in err


def test_a_misspelt_define_gets_a_warning(cli):
    Path("a.cs").write_text("""#ifndef GAIN
        #define GAIN 1.0
        #endif
        buffer B { float x[]; }; void main() { x[0] *= GAIN; }""")
    assert "warning: -D GIAN has no effect" in cli("run a.cs x=ones:1 -D GIAN=2.0").err
    assert cli("run a.cs x=ones:1 -D TWO=2.0 -D GAIN=TWO --chip mali-g610")[::2] == (0, "")


@pytest.mark.parametrize("value", ["in.png:rgba", "in.png:rgba:float32", "in.bin:rgba:3x5"])
def test_interleaved_pixels_in_a_buffer(cli, rng, value):
    pixels = rng.integers(0, 256, (5, 3, 4), np.uint8)
    Image.fromarray(pixels).save("in.png")
    Image.fromarray(pixels[..., [2, 1, 0, 3]]).save("bgra.png")
    pixels.tofile("in.bin")
    Path("a.cs").write_text("""buffer B { vec4 pixels[]; };
        void main() { uint i = gl_GlobalInvocationID.x; pixels[i] = pixels[i].bgra; }""")
    assert cli(f"run a.cs pixels={value} --expect bgra.png:rgba -o out.png").status == 0
    np.testing.assert_array_equal(Image.open("out.png"), pixels[..., [2, 1, 0, 3]])


@pytest.mark.parametrize(
    "table, lookup, shape",
    [
        ("uniform sampler3D table;", "texture(table, colour.rgb)", "5x5x5x3"),
        ("readonly buffer T { float table[]; };", "vec4(table[int(colour.r * 15.0)])", "16"),
    ],
)
def test_an_output_image_is_not_shaped_like_a_lookup_table(cli, table, lookup, shape):
    Path("a.cs").write_text(f"""{table} uniform sampler2D src; writeonly uniform image2D dst;
        void main() {{
            ivec2 at = ivec2(gl_GlobalInvocationID.xy);
            vec4 colour = texelFetch(src, at, 0);
            imageStore(dst, at, {lookup});
        }}""")
    assert cli(f"run a.cs table=random:{shape} src=random:6x7x3 -o y.npy").status == 0
    assert np.load("y.npy").shape == (6, 7, 4)


def test_integers_keep_the_levels_of_a_16_bit_image(cli):
    raw = np.uint16([[0, 1, 871], [1023, 4095, 65535]])
    Image.fromarray(raw).save("raw.png")
    Path("a.cs").write_text("""uniform usampler2D raw; layout(r32ui) uniform uimage2D dst;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID.xy);
            imageStore(dst, at, texelFetch(raw, at, 0));
        }""")
    assert cli("run a.cs raw=raw.png --expect raw.png -o y.npy").status == 0
    np.testing.assert_array_equal(np.load("y.npy").squeeze(), raw)
