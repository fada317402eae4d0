from pathlib import Path

import numpy as np
import pytest

from gles_backend.cli.values import path_of, read_value

# Two rows of four pixels. Y counts from 0, U from 100 and V from 200.
STORED = {
    "nv12": [*range(8), 100, 200, 101, 201],
    "nv21": [*range(8), 200, 100, 201, 101],
    "i420": [*range(8), 100, 101, 200, 201],
    "yv12": [*range(8), 200, 201, 100, 101],
    "yuyv": [0, 100, 1, 200, 2, 101, 3, 201, 4, 100, 5, 200, 6, 101, 7, 201],
    "uyvy": [100, 0, 200, 1, 101, 2, 201, 3, 100, 4, 200, 5, 101, 6, 201, 7],
}


@pytest.mark.parametrize("form", STORED)
def test_planes_of_the_first_frame(cli, form):
    Path("f.yuv").write_bytes(bytes(STORED[form]) + bytes(len(STORED[form])))

    def read(rest):
        return read_value("x", f"f.yuv:{form}:4x2{rest}", dtype="uint32")

    assert read("").ravel().tolist() == STORED[form] and read("").dtype == np.uint8
    assert read(":y").tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert read(":uv")[-1].tolist() == [[100, 200], [101, 201]]
    assert read(":u")[0].tolist() == [100, 101] and read(":v:int32")[0].tolist() == [200, 201]
    assert path_of(f"f.yuv:{form}:4x2:y:float16") == "f.yuv"


def test_floats_go_to_one_and_the_ending_names_the_format(cli):
    Path("f.gray16").write_bytes(bytes([0, 0, 255, 255, 0, 128]))
    assert cli("run first.cs src=f.gray16:3x1 gain=2 -o y.npy").status == 0
    np.testing.assert_allclose(np.load("y.npy"), [[0, 2, 65536 / 65535]], 1e-6)


@pytest.mark.parametrize(
    "value, words",
    [
        ("f.nv12", "no header"),
        ("f.nv12:4x4", "has 12 bytes, but a nv12 frame of 4x4 has 24"),
        ("f.nv12:3x2", "both even"),
        ("f.nv12:0x0", "both even"),
        ("f.nv12:nv13:4x2", "one of the formats"),
        ("f.nv12:4x2:w", "choose from"),
        ("f.nv12:900000x900000", "limit"),
        ("g.nv12:4x2", "No such file"),
    ],
)
def test_wrong_frames(cli, value, words):
    Path("f.nv12").write_bytes(bytes(12))
    assert cli(f"run first.cs src={value} gain=1").refused(words)
