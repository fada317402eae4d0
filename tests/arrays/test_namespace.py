"""The standard's names and protocols, and other libraries on our tensors."""

import ctypes
import inspect
import pickle
import runpy

import array_api_strict as strict
import numpy as np
import pytest

import gles_backend as gb
from tests.support import ROOT, assert_same, narrowed

LEFT_OUT = {"fft", "linalg"}
STANDARD = [
    name for name in strict.__all__ if "strict" not in name.lower() and name not in LEFT_OUT
]


def require_signature(ours, theirs):
    """Every call that the standard allows binds, by position or by name."""
    given = inspect.signature(theirs).parameters.values()
    names = list(inspect.signature(ours).parameters)
    for place, parameter in enumerate(given):
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            assert names[place] == parameter.name, ours
    by_place = [p for p in given if p.kind is not p.KEYWORD_ONLY]
    inspect.signature(ours).bind(*by_place, **{p.name: p for p in given if p not in by_place})


def test_every_name_of_the_standard():
    assert gb.__array_api_version__ == strict.__array_api_version__
    for name in STANDARD:
        ours, theirs = getattr(gb, name), getattr(strict, name)
        if inspect.isfunction(theirs):
            require_signature(ours, theirs)
    x, model = gb.zeros((1, 1)), strict.zeros((1, 1))
    own = {name for name in vars(type(model)) if name[0] != "_" or name.endswith("__")}
    assert {name for name in own if not hasattr(x, name)} <= {"__annotations__", "__buffer__"}
    for name in ("__array_namespace__", "__dlpack__", "to_device"):
        require_signature(getattr(x, name), getattr(model, name))
    assert x.__array_namespace__(api_version="2023.12") is gb
    with pytest.raises(ValueError, match="api_version"):
        x.__array_namespace__(api_version="1999.12")


def test_the_fft_extension():
    for name in strict.fft.__all__:
        require_signature(getattr(gb.fft, name), getattr(strict.fft, name))


def test_dtypes_answer_as_the_standard_s_do():
    info = gb.__array_namespace_info__()
    dtypes = info.dtypes()
    assert set(dtypes) == set(strict.__array_namespace_info__().dtypes()) - {
        "float64", "complex128"
    }  # fmt: skip
    assert gb.argmax([1]).dtype == info.default_dtypes()["indexing"]
    assert gb.arange(1).dtype == info.default_dtypes()["integral"] == gb.int64
    assert gb.isdtype(gb.float64, "real floating")
    assert not gb.isdtype(gb.float32, gb.float64)
    for name, dtype in dtypes.items():
        model = getattr(strict, name)
        assert gb.empty(1, dtype=getattr(gb, name), device=info.default_device()).dtype == dtype
        for kind in ("bool", "integral", "unsigned integer", "real floating", "numeric"):
            assert gb.isdtype(dtype, kind) == strict.isdtype(model, kind)
        for other in (other for other in dtypes if other[-4:-2] == name[-4:-2]):
            assert gb.can_cast(dtype, other) == strict.can_cast(model, getattr(strict, other))
        for other in dtypes:
            assert (
                gb.result_type(dtype, other)
                == narrowed(np.zeros(1, dtype) + np.zeros(1, other)).dtype
            )
        if name != "bool":
            ask = "finfo" if dtype.kind in "fc" else "iinfo"
            ours, theirs = vars(getattr(gb, ask)(dtype)), vars(getattr(strict, ask)(model))
            assert all(repr(ours[key]) == repr(theirs[key]) for key in theirs if key != "dtype")


def test_copy_arguments():
    x = gb.zeros((2, 3))
    for copy in (gb.asarray(x, copy=True), gb.array(x), gb.reshape(x, 6, copy=True), x.flatten()):
        copy[...] = 1
    gb.tile(x, 1)[...] = gb.repeat(x, 1, 0)[...] = gb.roll(x, 0)[...] = 1
    assert not x.any()
    assert gb.asarray(x, copy=False) is x is x.astype("float32", copy=False)
    for needs_one in (lambda: gb.asarray([1], copy=False), lambda: gb.reshape(x.T, 6, copy=False)):
        with pytest.raises(ValueError, match="copy is False"):
            needs_one()


def test_a_dlpack_capsule_says_that_it_is_a_copy():
    capsule = gb.ones(3).__dlpack__(max_version=(1, 0), dl_device=(1, 0))
    typed = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p)
    words = typed(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    assert words[3] == 2  # the flags, after a version and two pointers


def test_dlpack_asks_another_gpu_for_a_host_copy():
    class OnCuda:
        can_copy = True

        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, *, dl_device=None, **options):
            if dl_device != (1, 0) or not self.can_copy:
                raise BufferError("it stays on the GPU")
            return np.arange(3).__dlpack__(**options)

    assert gb.from_dlpack(OnCuda()).tolist() == gb.asarray(OnCuda()).tolist() == [0, 1, 2]
    OnCuda.can_copy = False
    with pytest.raises(BufferError, match="cannot reach the host: it stays"):
        gb.from_dlpack(OnCuda())


def test_dlpack_gives_a_host_copy_only_when_asked():
    x = gb.asarray([[1, 2], [3, 4]]).T
    assert_same(np.from_dlpack(x, device="cpu"), x.numpy())
    assert_same(np.from_dlpack(x, copy=True), x.numpy())
    for options in ({}, {"device": "cpu", "copy": False}):
        with pytest.raises(BufferError, match="copy on the host"):
            np.from_dlpack(x, **options)


def test_to_another_device(open_device):
    other = open_device(api="gles")
    assert (
        gb.ones(2).to_device(other).device is gb.astype([1], "int8", device=other).device is other
    )


PLAIN = """sum prod mean std var max min argmax argmin all any cumsum cumprod round trace ravel
    squeeze diagonal nonzero argsort""".split()
METHODS = {"clip": (1, 2), "swapaxes": (0, 1), "take": ([1],), "repeat": (2,), "dot": ([1, 2],)}
METHODS |= dict.fromkeys(PLAIN, ())


def test_numpy_s_functions_still_download():
    """They would call a tensor's method of their name, and so return tensors."""
    x = np.float32([[3, 1], [2, 4]])
    tensor = gb.asarray(x)
    with gb.profile() as profile:
        for name, arguments in METHODS.items():
            found, expected = (getattr(np, name)(each, *arguments) for each in (tensor, x))
            assert type(found) is type(expected)
            np.testing.assert_array_equal(found, expected)
    assert not profile.dispatches
    assert np.sum(gb.asarray([2**31 - 1] * 2)) == 2**32 - 2


@pytest.mark.slow
def test_methods():
    x = np.float32([[3, 1], [2, 4]])
    tensor = gb.asarray(x)
    for name, arguments in METHODS.items():
        found = getattr(tensor, name)(*arguments)
        assert isinstance(found[0] if name == "nonzero" else found, gb.Tensor)
        np.testing.assert_allclose(found, getattr(x, name)(*arguments), rtol=1e-6)
    tensor.mT.sort(), x.T.sort()
    assert (tensor.tolist(), tensor.nbytes, tensor.itemsize) == (x.tolist(), x.nbytes, x.itemsize)
    assert (1 << tensor.astype("int8") >> 1).tolist() == (1 << x.astype("int8") >> 1).tolist()


def test_functions_pickle_by_name():
    for function in (gb.sin, gb.add, gb.pad, gb.nn.pad, gb.random.randn):
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(
    "call",
    [
        lambda x: gb.squeeze(x, 0),
        lambda x: gb.expand_dims(x, 5),
        lambda x: gb.stack([x, x.T]),
        lambda x: gb.split(x, 2, 1),
        lambda x: gb.repeat(x, -1),
        lambda x: gb.repeat(x, [1, 2], 1),
        lambda x: gb.roll(x, (1, 2, 3), (0, 1)),
        lambda x: gb.roll(x, (), 0),
        lambda x: gb.pad(x, -1),
        lambda x: gb.pad(x, 1.5),
        lambda x: gb.pad(x, 1, "median"),
        lambda x: gb.cumulative_sum(x),
        lambda x: gb.diff(x, -1),
        lambda x: gb.var(x, ddof=1, correction=1),
        lambda x: gb.einsum("ij,jk", x),
        lambda x: gb.einsum("ijk", x),
        lambda x: gb.einsum("ij->k", x),
        lambda x: gb.einsum("ij,jk", x, x),
        lambda x: gb.tensordot(x, x, 1),
        lambda x: gb.take(x, [6]),
        lambda x: gb.take_along_axis(x, [0]),
        lambda x: gb.searchsorted(x, 1),
        lambda x: gb.delete(x, 0, (0, 1)),
        lambda x: gb.partition(x, 0, ()),
        lambda x: gb.random.default_rng(0).permutation(x, (1, 0)),
        lambda x: gb.arange(0, 1, 0),
        lambda x: gb.linspace(0, np.inf),
        lambda x: gb.finfo("int8"),
        lambda x: gb.from_dlpack([1]),
    ],
)
def test_wrong_calls(call):
    with pytest.raises(gb.ArgumentError):
        call(gb.empty((2, 3)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kmeans", "heat", "camera", "mel_spectrogram", "align_points"])
def test_an_example_gives_the_same_with_either_module(name):
    program = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]
    found = program(gb)
    assert isinstance(found, gb.Tensor)
    # A pixel may round the other way.
    np.testing.assert_allclose(found, program(np), rtol=1e-4, atol=1 if name == "camera" else 1e-4)
