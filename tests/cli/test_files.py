import os
import pickle
import signal
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gles_backend as gb
from gles_backend.cli import files
from tests.support import assert_same, run_python

RGB = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
GREY = RGB[..., 0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planes(pixels, white=255):
    return np.moveaxis(np.atleast_3d(pixels), -1, 0).astype(np.float32) / white


def with_palette():
    image = Image.fromarray(np.arange(35, dtype=np.uint8).reshape(5, 7))
    image.putpalette(RGB.tobytes())
    return image


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("rgb.png", Image.fromarray(RGB), planes(RGB)),
        ("a name.BMP", Image.fromarray(RGB), planes(RGB)),
        ("grey.png", Image.fromarray(GREY), planes(GREY)),
        ("bits.png", Image.fromarray(GREY > 99), planes(GREY > 99, 1)),
        ("palette.png", with_palette(), planes(RGB)),
        ("palette.gif", with_palette(), planes(RGB)),
        ("cmyk.tif", Image.fromarray(RGB).convert("CMYK"), planes(RGB)),
        ("opaque.png", Image.fromarray(RGB).convert("RGBA"), planes(RGB)),
        ("alpha.png", Image.fromarray(RGB[..., [0, 1, 2, 0]]), planes(RGB[..., [0, 1, 2, 0]])),
        ("grey alpha.png", Image.fromarray(RGB[..., :2]), planes(RGB[..., :2])),
        ("deep.png", Image.fromarray(GREY * np.uint16(251)), planes(GREY * 251.0, 65535)),
        ("deep.pgm", Image.fromarray(GREY * np.uint16(257)), planes(GREY)),
        ("big end.tif", Image.fromarray((GREY * np.uint16(257)).astype(">u2")), planes(GREY)),
        ("float.tif", Image.fromarray(GREY / np.float32(2)), planes(GREY, 2)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_images(name, image, expected):
    image.save(name)
    assert_same(files.read_image(name), expected)


@pytest.mark.parametrize("name", ["turned.png", "turned.tif"])
def test_exif_rotation(name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(name, exif=exif)
    assert_same(files.read_image(name), planes(RGB))


def test_damaged_images():
    Image.fromarray(RGB).save("whole.png")
    whole = Path("whole.png").read_bytes()
    for length in range(0, len(whole) - 30, 9):
        Path("cut.png").write_bytes(whole[:length])
        with pytest.raises(gb.ArgumentError, match=r"cannot read cut\.png"):
            files.read_image("cut.png")


@pytest.mark.parametrize("side", [8200, 100_000])
def test_huge_image_is_refused_by_its_header(side):
    Image.fromarray(RGB).save("huge.png")
    data = bytearray(Path("huge.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("huge.png").write_bytes(data)
    with pytest.raises(gb.Error, match=str(files.MAX_PIXELS)):
        files.read_image("huge.png")


@pytest.mark.parametrize(
    "array",
    [np.asfortranarray(RGB), RGB.astype(">f4"), np.asfortranarray(RGB, ">i8"), RGB[:0], RGB.max()],
)
def test_npy(array):
    np.save("a.npy", array)
    found = files.read_npy("a.npy")
    assert found.dtype.isnative and found.flags.c_contiguous and found.shape == array.shape
    assert (found == array).all()


def test_bad_npy():
    np.save("whole.npy", RGB)
    whole = Path("whole.npy").read_bytes()
    for length in (0, 4, 40, len(whole) - 1):
        Path("cut.npy").write_bytes(whole[:length])
        with pytest.raises(gb.ArgumentError, match="truncated"):
            files.read_npy("cut.npy")
    np.save("objects.npy", np.array([{}]))
    np.save("complex.npy", [1j])
    Path("pickle.npy").write_bytes(pickle.dumps(RGB))
    Path("header.npy").write_bytes(whole.replace(b"'shape': (", b"'shape': ["))
    np.lib.format.open_memmap("huge.npy", "w+", "u1", (files.MAX_ELEMENTS + 1,))
    os.mkdir("folder.npy")
    causes = {"objects": "pickled", "complex": "complex128", "pickle": "a pickle"}
    causes |= {"header": "header", "huge": "limit", "folder": "directory", "none": "No such"}
    for name, cause in causes.items():
        with pytest.raises(gb.Error, match=rf"{name}\.npy.*{cause}"):
            files.read_npy(f"{name}.npy")


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (planes(RGB), RGB),
        (planes(RGB)[None].astype(np.float16), RGB),
        (RGB, RGB),
        (GREY[None], GREY),
        (GREY * np.uint16(251), GREY * np.uint16(251)),
        (np.float32([[-1, np.nan, 0.5, 2, np.inf, 3e38]]), np.uint8([[0, 0, 128, 255, 255, 255]])),
        (np.int32([[-1, 7, 300]]), np.uint8([[0, 7, 255]])),
    ],
)
def test_writing_images(array, expected):
    files.write_array("out.png", array)
    with Image.open("out.png") as image:
        assert_same(image, expected)


def test_a_failed_write_keeps_the_old_file():
    Path("out.jpg").write_text("old")
    with pytest.raises(gb.ArgumentError, match="RGBA"):
        files.write_array("out.jpg", np.zeros((4, 5, 5)))
    assert os.listdir() == ["out.jpg"] and Path("out.jpg").read_text() == "old"


def test_writing_follows_links_and_spares_special_files():
    os.symlink("real.npy", "link.npy")
    files.write_array("link.npy", RGB)
    assert_same(np.load("real.npy"), RGB)
    os.mkfifo("pipe.npy")
    with pytest.raises(gb.ArgumentError, match="ordinary"):
        files.write_array("pipe.npy", RGB)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(mode):
    Path("out.npy").write_text("old")
    os.chmod("out.npy", mode)
    files.write_array("out.npy", RGB)
    assert os.stat("out.npy").st_mode & 0o777 == mode
    assert_same(np.load("out.npy"), RGB)


def test_sigterm_while_writing_leaves_nothing(tmp_path):
    done = run_python(f"""
        import os, signal
        from gles_backend.cli import files
        os.chdir({str(tmp_path)!r})
        with files.replacing("a.npy"), files.replacing("b.npy"):
            print(len(os.listdir()), flush=True)
            signal.raise_signal(signal.SIGTERM)
    """)
    assert (done.returncode, done.stdout, os.listdir()) == (-signal.SIGTERM, "2\n", [])


DEEP = np.random.default_rng(0).integers(0, 65536, (5, 7, 4), np.uint16)


@pytest.mark.parametrize(("channels", "colour_type"), [(2, 4), (3, 2), (4, 6)])
def test_a_png_of_16_bit_colour(channels, colour_type):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in DEEP[..., :channels])
    header = b"IHDR" + struct.pack(">2I5B", 7, 5, 16, colour_type, 0, 0, 0)
    chunks = map(chunk, [header, b"IDAT" + zlib.compress(rows), b"IEND"])
    Path("deep.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    assert_same(files.read_image("deep.png"), planes(DEEP[..., :channels], 65535))


@pytest.mark.parametrize(("order", "compression"), [("<", 1), (">", 1), ("<", 8), (">", 8)])
def test_a_tiff_of_16_bit_colour(order, compression):
    data = DEEP[..., :3].astype(f"{order}u2").tobytes()
    data = zlib.compress(data) if compression == 8 else data
    tags = {256: 7, 257: 5, 258: 16, 259: compression, 262: 2, 273: 110, 277: 3, 279: len(data)}
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    entries = (struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    Path("deep.tif").write_bytes(head + b"".join(entries) + bytes(4) + data)
    assert_same(files.read_image("deep.tif"), planes(DEEP[..., :3], 65535))
