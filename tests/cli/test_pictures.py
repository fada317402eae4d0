"""Which axes and levels of a picture the playground reads, writes and compares."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gles_backend.cli import files
from tests.support import assert_same, sample

BUFFERS = """readonly buffer A {{ {0} src[]; }}; writeonly buffer B {{ {0} dst[]; }};
    void main() {{ dst[gl_GlobalInvocationID.x] = src[gl_GlobalInvocationID.x]; }}"""
IMAGES = """layout({0}) uniform {1} src, dst;
    void main() {{ {2} p = {2}(gl_GlobalInvocationID); imageStore(dst, p, imageLoad(src, p)); }}"""


@pytest.mark.parametrize(
    ("shader", "shape", "channels"),
    [
        (IMAGES.format("rg8", "image2D", "ivec2"), (3, 8), 2),
        (IMAGES.format("rgba8", "image1D", "int"), (1, 8), 4),
        (IMAGES.format("rgba8", "image3D", "ivec3"), (3, 2), 4),
        (IMAGES.format("r32f", "image3D", "ivec3"), (3, 8), 1),
        (BUFFERS.format("vec4"), (3, 8), 4),
    ],
    ids=["two channels", "one row", "narrow slice", "grey slice", "three rows of vectors"],
)
def test_a_copied_picture_is_written_and_compared_as_it_was(cli, shader, shape, channels):
    Path("copy.cs").write_text(shader)
    pixels = sample((*shape, 4), "uint8")
    Image.fromarray(pixels).save("in.png")
    assert cli("run copy.cs src=in.png:rgba -o out.png --expect in.png:rgba --api gl").status == 0
    written = np.asarray(Image.open("out.png").convert("RGBA"))
    assert_same(written[..., :channels], pixels[..., :channels])


def test_the_width_of_a_volume_is_not_taken_for_channels(cli):
    Path("copy.cs").write_text(IMAGES.format("r32f", "image3D", "ivec3"))
    assert cli("run copy.cs src=random:2x5x3 -o out.png").refused("cannot write out.png")


def test_planes_in_a_buffer_of_vectors_make_a_gif(cli):
    Path("copy.cs").write_text(BUFFERS.format("vec4"))
    assert cli("run copy.cs src=ones:3x8x8 --repeat 2 -o out.gif").status == 0
    assert np.asarray(Image.open("out.gif").convert("RGB")).min() == 255


def test_a_dark_16_bit_reference_does_not_clip_at_255(cli):
    Path("copy.cs").write_text(BUFFERS.format("int"))
    Image.fromarray(np.uint16([[0, 255]])).save("dark.png")
    assert cli("run copy.cs src=0,255 --expect dark.png").status == 0
    assert cli("run copy.cs src=0,1000 --expect dark.png").status == 1


@pytest.mark.parametrize("pixels", [[[1000], [3]], [[1000, 2000, 3], [1, 2, 3]]])
def test_a_16_bit_png_with_a_transparent_colour(tmp_path, pixels):
    row = np.array(pixels, ">u2")
    header = struct.pack(">IIBBBBB", 2, 1, 16, row.shape[1] - 1, 0, 0, 0)
    chunks = [b"IHDR" + header, b"tRNS" + row[1].tobytes()]
    chunks += [b"IDAT" + zlib.compress(b"\0" + row.tobytes()), b"IEND"]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    (path := tmp_path / "keyed.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    levels = np.rint(files.read_image(str(path))[:, 0].T * 65535)
    assert levels.tolist() == [[*pixels[0], 65535], [*pixels[1], 0]]


@pytest.mark.parametrize(
    ("bits", "photometric", "data"), [(16, 0, b"\xff\xff\0\0"), (12, 1, b"\0\x0f\xff\0")]
)
def test_black_and_white_of_a_deep_tiff(tmp_path, bits, photometric, data):
    tags = {256: 2, 257: 1, 258: bits, 259: 1, 262: photometric, 273: 8, 278: 1, 279: 4}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    (path := tmp_path / "deep.tif").write_bytes(b"II*\0\x0c\0\0\0" + data + directory)
    assert files.read_image(str(path)).tolist() == [[[0, 1]]]
