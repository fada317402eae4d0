import functools
import io
import pickle

import numpy as np
import pytest

import gles_backend as gb
from tests.support import DTYPES, ROOT, assert_same, sample


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 5)])
def test_tensors(dtype, shape):
    x = sample(shape, dtype)
    assert_same(round_trip(gb.asarray(x).T), x.T)


def test_a_kernel_takes_its_includes_along(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.h").write_text('#include "b.h"\n#include "helpers_cs.h"')
    (tmp_path / "sub/b.h").write_text("const float offset = 3.0;")
    (tmp_path / "main.cs").write_text("""#include "sub/a.h"
        TENSOR_DECLARATION(0, B, float, x_ptr, x_shift, 2, restrict);
        void main() { x_ptr[gl_LocalInvocationID.x] += offset * GAIN; }""")
    stored = pickle.dumps(gb.Kernel(tmp_path / "main.cs", defines={"GAIN": 0.5}, local_size=2))
    for path in tmp_path.rglob("*.*"):
        path.unlink()
    x = np.zeros(2, np.float32)
    round_trip(pickle.loads(stored)).run(x=x)
    assert x.tolist() == [1.5, 1.5]


def test_errors_cross_processes():
    error = round_trip(gb.CompileError("message", "a.cs", 3, "log"))
    assert (str(error), error.file, error.line, error.log) == ("message", "a.cs", 3, "log")


def test_format_1_still_opens():
    stored = pickle.loads((ROOT / "tests/data/format-1.pickle").read_bytes())
    assert_same(stored["halves"], np.float16([[1.5, -2], [0.25, 65504]]))
    assert_same(stored["padded"].padded, np.int8([[0, 0, 0], [-1, 2, 9]]))
    assert (stored["padded"].shape, stored["padded"].quant) == ((1, 2), gb.Quant(0.5, -3))
    assert (stored["quant"], stored["activation"]) == (gb.Quant(0.25, 1), gb.Activation("elu", 2))
    x = np.float32([1, 2])
    stored["kernel"].run(x=x)
    assert x.tolist() == [3.5, 4.0]


def test_format_2_still_opens():
    stored = pickle.loads((ROOT / "tests/data/format-2.pickle").read_bytes())
    structs = stored["structs"].numpy()
    assert_same(structs["at"], np.float32([[1, 2, 3], [4, 5, 6]]))
    assert_same(structs["id"], np.uint32([7, 2**32 - 1]))
    assert structs["light"].tolist() == [[(0.5, 1), (1.5, 0)], [(2.5, 0), (3.5, -1)]]
    assert_same(stored["flags"], np.array([True, False]))
    assert_same(stored["padded"], np.int8([[-1, 2]]))
    assert (stored["padded"].padded.shape, stored["padded"].quant) == ((3, 4), gb.Quant(0.5, -3))
    assert (stored["quant"], stored["activation"]) == (gb.Quant(0.25, 1), gb.Activation("elu", 2))
    texture = stored["texture"]
    assert (texture.filter, texture.wrap, texture.mipmaps) == ("nearest", "repeat", True)
    assert_same(texture.data, np.float16([[2, 4]]))
    x = np.float32([1, 2])
    stored["kernel"].run(x=x, bias=3)
    assert x.tolist() == [3.5, 4.0]


def test_a_newer_format_is_refused():
    restore, (version, state) = gb.zeros(1).__reduce__()
    with pytest.raises(gb.ArgumentError, match="upgrade"):
        restore(version + 1, state)


@pytest.mark.parametrize(
    ("module", "name", "error"),
    [
        ("gles_backend.ops.functions", "no_such_function", ModuleNotFoundError),
        ("gles_backend.errors", "NoSuchError", AttributeError),
        ("gles_backend_of_another_project", "add", ModuleNotFoundError),
        ("math", "add", AttributeError),
    ],
)
def test_load_finds_only_our_own_public_names(module, name, error):
    with pytest.raises(error):
        gb.pickling.load(io.BytesIO(f"c{module}\n{name}\n.".encode()))


def test_objects_whose_modules_have_moved_still_open():
    with open(ROOT / "tests/data/format-1-objects.pickle", "rb") as file:
        stored = gb.pickling.load(file)
    for name, value in stored["names"].items():
        assert value is functools.reduce(getattr, name.split(".")[1:], gb), name
    np.testing.assert_allclose(stored["partial"]([3.0, 4.0]), [0.6, 0.8], 1e-5)
    arg = stored["arg"]
    assert (arg.tensor.tolist(), arg.step, arg.origin, arg.loop) == ([1, 2], 2, (1, 0, 0), False)
    block = np.zeros((2, 2, 3, 5, 7), "uint8")
    assert stored["attributes"] == [type(one).of(block) for one in stored["attributes"]]
    assert stored["limits"] == type(gb.default_device().limits)()
    assert (stored["device"].apis, stored["port"].shape) == (("gl", "gles"), ["n"])
    assert all(isinstance(error, gb.Error) and str(error) for error in stored["errors"])
    compiling, checking = stored["errors"][5:7]
    assert (compiling.file, compiling.line) == ("my.cs", 2)
    assert [(f.kind, f.index) for f in checking.findings] == [("out-of-bounds-write", 4)]
