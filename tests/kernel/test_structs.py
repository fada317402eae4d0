"""Buffers of structs that stay on the device."""

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same, sample

PARTICLES = """
struct Particle { vec3 at; bool alive; vec3 speed; };
layout(std430) buffer World { HEADER Particle p[]; };
uniform float dt;
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (p[i].alive) p[i].at += dt * p[i].speed + float(p.length());
}"""


def particles(dtype):
    array = np.zeros(40, dtype)
    array["at"], array["alive"] = sample((40, 3), "int8"), sample(40, "bool")
    array["speed"] = sample((40, 3), "int8", seed=1)
    return array


def moved(array, dt):
    step = dt * array["speed"] + len(array)
    return np.float32(array["at"] + step * (array["alive"] != 0)[:, None])


@pytest.mark.parametrize("check", [False, True])
def test_its_own_dtype_binds_with_no_copy(each_api, check):
    kernel = gb.Kernel.from_source(PARTICLES, defines={"HEADER": " "}, check=check)
    dtype = kernel.dtype("p")
    assert (dtype.itemsize, [dtype.fields[name][1] for name in dtype.names]) == (32, [0, 12, 16])
    array = particles(dtype)
    p = gb.asarray(array)
    with gb.profile() as profile:
        for dt in (1.0, 2.0, 0.5):
            kernel.run(p=p, dt=dt)
            array["at"] = moved(array, dt)
    assert (len(profile.dispatches), profile.plans) == (3, 1)
    assert_same(p["at"], array["at"])
    for part in (slice(8, 19), slice(3, None, 2)):
        kernel.run(p=p[part], dt=1.0)
        array["at"][part] = moved(array[part], 1)
    assert_same(p["at"], array["at"])


@pytest.mark.slow
@pytest.mark.parametrize("header", [" ", "uint unused;"])
def test_any_other_layout_goes_by_field_name(header):
    kernel = gb.Kernel.from_source(PARTICLES, defines={"HEADER": header})
    array = particles([("speed", "f2", 3), ("extra", "u1"), ("alive", "?"), ("at", "f8", 3)])
    kernel.run(p=(p := gb.asarray(array)), dt=2.0)
    assert_same(p["at"], moved(array, 2))
    by_hand = np.ones(2, [("at", "f4", 4), ("speed", "f4", 4), ("alive", "i4")])
    kernel.run(p=by_hand, dt=2.0)
    assert by_hand["at"].tolist() == [[5, 5, 5, 1]] * 2
    with pytest.raises(gb.ArgumentError, match=r"p has nothing for p\[0\]\.alive"):
        kernel.run(p=gb.zeros(3, [("at", "f4", 3)]), dt=1.0)


@pytest.mark.slow
@pytest.mark.parametrize("packing", ["std430", "std140", "std140, row_major"])
def test_nested_structs_arrays_and_matrices(each_api, packing):
    kernel = gb.Kernel.from_source(f"""
        struct Joint {{ float w[2]; vec3 axis[2]; }};
        struct Rig {{ int id; mat2x3 m; mat4 square[2]; Joint joints[2]; ivec2 grid[2][3]; }};
        layout({packing}) buffer B {{ Rig rigs[]; }};
        struct Model {{ Joint joints[2]; mat4 square[2]; }};
        layout(std140) uniform U {{ Model models[2]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            rigs[i].m[1][2] = 1.0 + models[1].joints[1].axis[1].z + models[1].square[1][3][0];
            rigs[i].square[1][3][0] = 2.0;
            rigs[i].joints[1].axis[1].z = 3.0;
            rigs[i].joints[1].w[1] = 4.0;
            rigs[i].grid[1][2].y = 5;
        }}""")
    models = np.zeros(2, kernel.dtype("models"))
    squares = models["square"]  # NVIDIA stores these by rows too, if the other block is
    columns = squares["columns"] if squares.dtype.names else squares.swapaxes(2, 3)
    models["joints"]["axis"][1, 1, 1, 2], columns[1, 1, 3, 0] = 10, 100
    rigs = gb.zeros(3, kernel.dtype("rigs"))
    with gb.profile() as profile:
        kernel.run(rigs=rigs, models=models)
    assert len(profile.dispatches) == 1
    last = rigs.numpy()[2]
    is_by_rows = "row_major" in packing
    assert (last["m"][2, 1] if is_by_rows else last["m"]["columns"][1, 2]) == 111
    assert (last["square"][1, 0, 3] if is_by_rows else last["square"]["columns"][1, 3, 0]) == 2
    joint = last["joints"][1]
    assert (joint["axis"][1, 2], joint["w"][1].flat[0], last["grid"][1, 2, 1]) == (3, 4, 5)


def test_the_dtype_of_other_variables():
    kernel = gb.Kernel.from_source("""
        layout(std430) buffer B { uint n; vec3 p[]; };
        uniform float gain;
        void main() { p[n] *= gain; }""")
    assert kernel.dtype("n") == "uint32"
    assert gb.zeros(5, kernel.dtype("p")).shape == (5, 4)
    for name, cause in [("gain", "not in a block"), ("q", "choose from 'n', 'p', 'gain'")]:
        with pytest.raises(gb.ArgumentError, match=cause):
            kernel.dtype(name)
    with pytest.raises(gb.ArgumentError, match="was given structs"):
        kernel.run(n=0, gain=1.0, p=gb.zeros(2, "f4,f4"))
