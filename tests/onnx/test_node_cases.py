"""ONNX's own node tests. Each has to pass, or be refused under a name that is in its model."""

import importlib
import pkgutil
import re

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node
from onnx.backend.test.loader import load_model_tests

import gles_backend as gb
from gles_backend.onnx.graph import NEWEST_OPSET, type_name
from gles_backend.runtime import plan
from gles_backend.runtime.recordings import Recordings
from tests.onnx.support import runtime
from tests.support import ROOT

LIST = ROOT / "tests/data/onnx-node-cases.txt"
HEADING, *NAMES = LIST.read_text().splitlines()
PINNED = {f"test_{name}" for name in NAMES}
IS_PINNED_RELEASE = f"onnx {onnx.__version__} " in HEADING

# Before that release these expected a fractional output length, against ONNX's own definition.
CORRECTED_IN_1_24 = [
    f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("linear", "cubic")
]

# Where the result is exactly 0, these expect the rounding error of NumPy's float32 transform, which
# is above their own tolerance. So they are held to the transform in float64, within half a unit in
# the last place of its largest term.
EXPECT_ROUNDING_ERRORS = ["test_dft_inverse", "test_dft_inverse_opset19"]

# Operators that no other quick test runs, and one that is refused.
SAMPLED = """celu depthtospace dequantizelinear det expand gemm mod pad
    quantizelinear range reducelogsumexp shrink tile trilu unique where""".split()

pytestmark = pytest.mark.filterwarnings("ignore:::onnx")


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def names_in(model):
    """What a refusal may name: the operators, dtypes and kinds of value that a model has."""
    text = str(model)
    codes = re.findall(r"(?:elem_type|data_type|\bi): (\d+)", text)
    known = {int(code) for code in codes} & set(onnx.TensorProto.DataType.values())
    operators = re.findall(r'op_type: "(\w+)"', text)
    return {*operators, *map(type_name, known), *re.findall(r"(\w+)_type \{", text)}


def outcome(case):
    model, data_sets, atol = case.model, case.data_sets, case.atol
    if case.name in EXPECT_ROUNDING_ERRORS:
        ((inputs, _),) = data_sets
        exact = np.fft.ifft(as_array(inputs[0]).astype(float).view(complex), axis=1).view(float)
        data_sets, atol = [(inputs, [np.float32(exact)])], 2.0**-25 * abs(exact).max()
    if case.name in CORRECTED_IN_1_24 and onnx.__version__.startswith("1.23."):
        names = [port.name for port in model.graph.input]
        data_sets = [(x, runtime(model, dict(zip(names, x, strict=True)))) for x, _ in data_sets]
    try:
        prepared = gb.onnx.Backend.prepare(model)
        runs = [(prepared.run(map(as_array, inputs)), expected) for inputs, expected in data_sets]
    except gb.onnx.UnsupportedError as error:
        assert names_in(model) & set(re.findall(r"\w+", str(error))), error
        return "refused"
    assert runs
    if "bernoulli" in case.name:  # it expects the very numbers that NumPy's generator drew
        assert all(np.isin(outputs[0], (0, 1)).all() for outputs, _ in runs)
        return "random"
    for outputs, expected in runs:
        for actual, wanted in zip(outputs, map(as_array, expected), strict=True):
            if actual.dtype.kind == "f":
                np.testing.assert_allclose(actual, wanted, case.rtol, atol, strict=True)
            else:
                np.testing.assert_array_equal(actual, wanted, strict=True)
    return "passed"


def check(cases):
    """None is wrong, and those in the list pass.

    Another release of onnx adds, drops and renames cases, so only with the list's own does the set
    have to be exactly the list. Returns the names of those that passed.
    """
    passed, wrong = set(), {}
    for case in cases:
        try:
            if outcome(case) == "passed":
                passed.add(case.name)
        except (AssertionError, gb.Error) as error:
            wrong[case.name] = str(error)
    assert not wrong
    print(f"{len(passed)} of {len(cases)} passed, and the others were refused")
    # A later release may move a case to an opset that is refused until it has been read.
    known = {case.name for case in cases if opset(case.model) <= NEWEST_OPSET}
    assert not (PINNED & known) - passed, "these no longer pass"
    if IS_PINNED_RELEASE:
        assert not passed - PINNED, f"these pass now; add them to {LIST.name}"
    return passed


def opset(model):
    return max((entry.version for entry in model.opset_import if not entry.domain), default=0)


def test_a_sample():
    """Importing a module makes its cases. Making all of them would take longer than this test."""
    for module in pkgutil.iter_modules(node.__path__):
        if module.name.replace("_", "").removesuffix("op") in SAMPLED:
            importlib.import_module(f"{node.__name__}.{module.name}")
    plainest = {
        case.model.graph.node[0].op_type.lower(): case
        for case in sorted(node._NodeTestCases, key=lambda case: -len(case.name))
        if len(case.model.graph.node) == 1
    }
    assert len(check([plainest[name] for name in SAMPLED]) & PINNED) >= 12


@pytest.mark.slow
def test_all():
    passed = check(load_model_tests(kind="node"))
    assert passed == PINNED if IS_PINNED_RELEASE else len(passed & PINNED) > len(PINNED) // 2


@pytest.mark.slow
def test_symbols_for_every_size(monkeypatch):
    """As from a session's second shape on. No operator may fail on symbols: nothing hides that."""
    monkeypatch.setattr(plan, "Recordings", lambda first: Recordings(first and [-1] * len(first)))
    check(load_model_tests(kind="node"))
