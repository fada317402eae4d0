"""What the tests of `jit` share."""

import contextlib

import numpy as np

import gles_backend as gb
from gles_backend.gl.device import driver_of

X = np.float32([1, 2, 3, 4])
SCALE = gb.Kernel.from_source("""
    uniform float gain;
    buffer B { float x[]; };
    void main() { x[gl_GlobalInvocationID.x] *= gain; }""")


@contextlib.contextmanager
def no_new_plan():
    driver = driver_of(gb.default_device())
    before = driver.plans_made
    yield
    assert driver.plans_made == before
