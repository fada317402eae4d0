import numpy as np
import pytest
from PIL import Image

import gles_backend as gb
from gles_backend.cli.values import read_value, split_assignments
from tests.support import assert_same


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5", np.float32(1.5)),
        ("-1e-3f", np.float32(-1e-3)),
        ("(1, 2.5, inf)", np.float32([1, 2.5, np.inf])),
        ("0xff,7u,4294967295:uint32", np.uint32([255, 7, 2**32 - 1])),
        ("True,false:bool", np.array([True, False])),
        ("zeros:2x0", np.zeros((2, 0), np.float32)),
        ("ones:3:float16", np.ones(3, np.float16)),
        ("arange:2x3:int64", np.arange(6).reshape(2, 3)),
        ("arange:300:uint8", np.arange(300).astype(np.uint8)),
    ],
)
def test_values(text, expected):
    assert_same(read_value("x", text), expected)


def test_random_depends_on_the_name_only():
    first = read_value("a", "random:3x55x55")
    assert 0 <= first.min() < 0.01 and 0.99 < first.max() < 1
    assert_same(read_value("a", "random:3x55x55"), first)
    assert (read_value("b", "random:3x55x55") != first).mean() > 0.99
    assert len(np.unique(read_value("a", "random:9999:uint8"))) == 256


def test_files_and_suffixes(tmp_path):
    grey, path = np.uint8([[0, 1, 128, 255]]), tmp_path / "at 12:30.png"
    Image.fromarray(grey).save(path)
    assert_same(read_value("x", f"{path}"), grey[None] / np.float32(255))
    assert_same(read_value("x", f"{path}:uint8"), grey[None])
    assert_same(read_value("x", f"{path}:uint16"), grey[None] * np.uint16(257))
    assert_same(read_value("x", f"{path}:uint8", rgba=True)[0, 2], np.uint8([128, 128, 128, 255]))
    np.save(tmp_path / "a.npy", grey)
    assert_same(read_value("x", f"{tmp_path}/a.npy"), grey)
    assert_same(read_value("x", f"{tmp_path}/a.npy:float16"), grey.astype(np.float16))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("random", "random:3x55x55"),
        ("random:3,4", "no shape"),
        ("zeros:-1", "no shape"),
        ("rand:3x4", "generator"),
        ("zeros:3:half", "no dtype"),
        ("zeros:99999x99999", "limit"),
        ("zeros:0x999999999999x999999999999", "limit"),
        ("ones:1x1x1x1x1x1x1x1x1", "rank"),
        ("1.5:int32", "whole"),
        ("nan:int32", "whole"),
        ("256:uint8", "does not fit"),
        ("-1:uint32", "does not fit"),
        ("photo.jpg", "No such file"),
    ],
)
def test_bad_values(text, cause):
    with pytest.raises(gb.Error, match=cause):
        read_value("x", text)


def test_assignments(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    assert split_assignments(["a=b=c", "d=~/e"]) == {"a": "b=c", "d": "/home/me/e"}
    for words in (["a"], ["a="], ["=b"], ["a=1", "a=2"]):
        with pytest.raises(gb.ArgumentError):
            split_assignments(words)
