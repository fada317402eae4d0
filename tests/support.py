"""Inputs and comparisons that tests share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import gles_backend as gb

ROOT = Path(__file__).resolve().parent.parent
FLOATS = ["float32", "float16"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32"]
DTYPES = [*FLOATS, *INTEGERS, "bool"]
WIDE = ["int64", "uint64", "complex64"]
HEADER = """
layout(local_size_x = LOCAL_SIZE_X, local_size_y = LOCAL_SIZE_Y, local_size_z = LOCAL_SIZE_Z) in;
#include "helpers_cs.h"
"""


def sample(shape, dtype="float32", seed=0):
    """Floats from -4 to 4, or integers from the whole range with many small ones and extremes."""
    generator, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return generator.uniform(-4, 4, shape).astype(dtype)
    if dtype.kind == "c":
        return np.asarray(generator.uniform(-4, 4, (*np.empty(shape).shape, 2)) @ [1, 1j], dtype)
    if dtype.kind == "b":
        return np.asarray(generator.random(shape) < 0.5)
    info = np.iinfo(dtype)
    small = np.array([0, 1, 2, 3, 7, -1, -2, -7]).astype(dtype)
    special = np.concatenate([np.array([info.min, info.max, info.max - 1], dtype), small])
    if dtype.itemsize == 8:  # where a word ends
        edges = [2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**32 + 1, -(2**31), -(2**32), 2**53 + 1]
        special = np.concatenate([special, np.int64(edges).astype(dtype)])
    anything = generator.integers(info.min, info.max, shape, dtype, endpoint=True)
    return np.where(generator.random(shape) < 0.5, anything, generator.choice(special, shape))


def narrowed(array):
    """A NumPy result in single precision."""
    array = np.asarray(array)
    with np.errstate(over="ignore"):
        return array.astype(
            {"float64": "f4", "complex128": "c8"}.get(array.dtype.name, array.dtype)
        )


def assert_same(actual, expected):
    """Equal values, shape and dtype. NaN equals NaN."""
    np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)


def assert_close(actual, expected, dtype=None, atol=0.0):
    """Against a float64 reference: 1e-5 relative in float32, one unit in the last place in float16.

    `atol` may be an array. Results below the smallest normal float32 may flush to zero.
    """
    actual, expected = np.asarray(actual), np.asarray(expected, np.float64)
    assert actual.shape == expected.shape
    assert actual.dtype == (dtype or actual.dtype)
    with np.errstate(all="ignore"):
        rounded = expected.astype(actual.dtype)
        unit = np.spacing(np.minimum(np.abs(rounded), 65000)).astype(np.float64)
        allowed = unit if actual.dtype == np.float16 else 1e-5 * np.abs(expected) + 2.0**-126
        is_near = np.abs(actual - expected) <= allowed + atol
    is_right = (is_near & np.isfinite(expected)) | (actual == rounded)
    is_right |= np.isnan(actual) & np.isnan(expected)
    wrong = [tuple(map(int, at)) for at in np.argwhere(~is_right)[:5]]
    assert is_right.all(), [(at, actual[at].item(), expected[at].item()) for at in wrong]


def dialect(body, **options):
    """A kernel from the text that follows the usual two opening lines."""
    return gb.Kernel.from_source(HEADER + body, **options)


def run_python(code, timeout=120, **environment):
    """Run a script in a new interpreter, with `np` and `gb` imported."""
    script = "import numpy as np\nimport gles_backend as gb\n" + textwrap.dedent(code)
    return subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, **environment},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
