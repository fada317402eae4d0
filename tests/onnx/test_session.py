import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.onnx import planner
from gles_backend.onnx.diagnostics import plans_of
from gles_backend.runtime.family import family_of
from tests.onnx.support import agree, assert_near, build, operators, parse, runtime
from tests.support import assert_same, run_python, sample

W = sample((64, 100))
LINEAR = parse("(float[n, 64] x) => (float[n, 100] y) { y = MatMul (x, w) }", w=W)
ADD = parse("(float[n, 2] a, int64[n, 2] b) => (float[n, 2] y, int64[n, 2] z) "
            "{ f = Cast <to = 1> (b) y = Add (a, f) z = Max (b, b) }")  # fmt: skip
FEEDS = {"a": np.float32([[1, 2]]), "b": np.int64([[3, -4]])}


def test_the_package_loads_on_first_use_and_names_its_extra():
    done = run_python("""
        import sys
        assert "onnx" not in sys.modules
        sys.modules["onnx"] = None
        from gles_backend.cli.main import main
        assert main(["onnx", "model.onnx"]) == 2
        try:
            gb.onnx
        except ImportError as error:
            print(isinstance(error, gb.Error), error)
    """)
    assert done.stdout.startswith("True")
    assert all("pip install onnx tqdm" in text for text in (done.stdout, done.stderr))


def test_a_path_bytes_and_external_weights_give_the_same(tmp_path):
    x, path = sample((3, 64)), tmp_path / "model.json"
    stored = onnx.ModelProto.FromString(LINEAR.SerializeToString())
    onnx.save(stored, path, "protobuf", save_as_external_data=True, location="weights")
    for model in (path, str(path), LINEAR.SerializeToString()):
        assert_near(gb.onnx.Session(model).run(None, {"x": x})[0], x @ W)
    with pytest.raises(gb.ArgumentError, match="give the model's path"):
        gb.onnx.Session(path.read_bytes())
    (tmp_path / "weights").unlink()
    with pytest.raises(gb.ArgumentError, match=r"cannot read .*weights"):
        gb.onnx.Session(path)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (b"", "not a whole ONNX model"),
        (LINEAR.SerializeToString()[:999], "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "not an ONNX model"),
        ("no such file.onnx", "cannot read no such file.onnx"),
        (7, "give a path"),
        (parse("(float x) => (float y) { y = Add (x, z) }"), "Add 'y': 'z' is used before"),
        (parse("(float x, int32 z) => (float y) { y = Add (x, z) }"), "not a valid.*Add 'y'"),
        (parse("(bool c) => (float y) { y = If (c) }"), "If 'y': it lacks .* a branch"),
        (parse("() => (float y) { y = Constant <value = 1> () }"), "not a valid.*Constant 'y'"),
        (parse("(float x) => (float y) { y = Relu <slope = 1> (x) }"), "Relu 'y'.*slope"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_model(model, words):
    with pytest.raises(gb.ArgumentError, match=words):
        gb.onnx.Session(model)


def test_a_damaged_file_raises_only_our_errors(rng):
    body = "c = Conv <pads = [1, 1]> (x, w) s = Shape (c) r = Reshape (c, s) y = Softmax (r)"
    feeds = {"x": sample((1, 2, 3))}
    whole = np.frombuffer(build(body, feeds, w=sample((1, 2, 1))).SerializeToString(), "uint8")
    refused = 0
    for _ in range(400):
        damaged = whole.copy()
        damaged[rng.integers(len(whole))] ^= 1 << rng.integers(8)
        try:
            gb.onnx.Session(damaged.tobytes()).run(None, feeds)
        except gb.Error:
            refused += 1
    assert refused > 200


def test_all_that_is_unsupported_is_listed_at_load():
    model = parse("""(double[2, 2] d, float[1, 1, 4, 4] x, int32[2, 2] i)
        => (double a, b, e, g) {
        a = my.Widget (d)  b = my.Gadget (x)
        e = MatMul (i, i)  g = EyeLike (i)  unused = my.Widget (x) }""")
    with pytest.raises(gb.onnx.UnsupportedError) as caught:
        gb.onnx.Session(model)
    assert [line.strip() for line in str(caught.value).splitlines()[1:-1]] == [
        "EyeLike of data: node 'g'",
        "MatMul of int32: node 'e'",
        "my.Gadget: node 'b'",
        "my.Widget: node 'a'",
        "the dtype float64",
    ]
    assert not gb.onnx.Backend.is_compatible(model) and gb.onnx.Backend.is_compatible(ADD)


def test_opsets_outside_the_known_range():
    with pytest.raises(gb.onnx.UnsupportedError, match=r"Add as of opset 6.*version_converter"):
        gb.onnx.Session(parse("(float x) => (float y) { y = Add (x, x) }", opset=6))
    with pytest.raises(gb.onnx.UnsupportedError, match="opset 99"):
        gb.onnx.Session(parse("(float x) => (float y) { y = Add (x, x) }", opset=99))


def test_a_few_bytes_cannot_ask_for_any_memory():
    vectors = "a = ConstantOfShape (n) b = Unsqueeze (a, one) y = Add (a, b)"
    with pytest.raises(gb.LimitError):
        gb.onnx.Session(build(vectors, {}, n=np.int64([10**6]), one=np.int64([1])))
    feeds = {"x": sample(2)}
    body = "s = Shape (x) m = Mul (s, n) y = ConstantOfShape (m)"
    with pytest.raises(gb.LimitError):
        gb.onnx.Session(build(body, feeds, n=np.int64([10**12]))).run(None, feeds)


@pytest.mark.parametrize(
    ("names", "feeds", "words"),
    [
        (None, {"a": FEEDS["a"], "c": 1}, "no input 'c', and the input 'b' is missing.*'a', 'b'"),
        (None, [1, 2], "give a dict"),
        (["f"], FEEDS, "no output 'f'; the model has 'y', 'z'"),
        ("y", FEEDS, "a list of output names"),
        (None, {**FEEDS, "a": np.zeros((1, 2))}, "'a' is float64, but the model takes float32"),
        (None, {**FEEDS, "b": [[0.5, 1]]}, "'b' is float64, but the model takes int64"),
        (None, {**FEEDS, "a": np.float32([1, 2])}, r"'a' has shape \(2,\).* takes \(n, 2\)"),
        (None, {**FEEDS, "a": sample((1, 3))}, r"'a' has shape \(1, 3\)"),
        (None, {"a": sample((2, 2)), "b": np.zeros((3, 2), int)}, r"Add 'y' .* \(2, 2\), \(3, 2\)"),
    ],
)
def test_a_wrong_call(names, feeds, words):
    with pytest.raises(gb.ArgumentError, match=words):
        gb.onnx.Session(ADD).run(names, feeds)


def test_an_input_with_an_initializer_is_a_weight():
    session = gb.onnx.Session(parse("(float x, float w = {2}) => (float y) { y = Sub (x, w) }"))
    assert [port.name for port in session.get_inputs()] == ["x"]
    assert session.run(None, {"x": 5}) == [3]
    with pytest.raises(gb.ArgumentError, match="'w' has an initializer"):
        session.run(None, {"x": 5, "w": 1})


def test_filling_in_a_shape_leaves_the_session_alone():
    session = gb.onnx.Session(ADD)
    for ports in (session.get_inputs, session.get_outputs):
        ports()[0].shape[0] = 7
        assert ports()[0].shape == ["n", 2]


def test_feeds_may_be_tensors_views_and_lists(device, open_device):
    session = gb.onnx.Session(ADD)
    a = gb.asarray([[1, 3], [2, 4]], "float32")
    z, y = session.run(["z", "y"], {"a": a.T, "b": [[10, 20], [30, 40]]})
    assert_same(y, np.float32([[11, 22], [33, 44]]))
    assert_same(z, np.int64([[10, 20], [30, 40]]))
    (z,) = session.run_on_device(["z"], {"a": a, "b": gb.asarray(z, "int32")})
    assert (z.device, z.dtype) == (device, "int64")
    with pytest.raises(gb.ArgumentError, match="the session is on"):
        session.run(None, {"a": gb.asarray(a, device=open_device()), "b": z})


def test_one_tensor_may_feed_two_inputs():
    session = gb.onnx.Session(parse("(float a, float b) => (float y) { y = Sub (a, b) }"))
    one, two = gb.asarray(1.0), gb.asarray(2.0)
    pairs = [(one, one), (one, two), (two, two)]
    assert [session.run(None, {"a": a, "b": b})[0] for a, b in pairs] == [0, -1, 0]


def test_outputs_share_no_memory():
    body = "a = Identity (x) b = Identity (w) c = Neg (x) d = Flatten (c)"
    session = gb.onnx.Session(build(body, {"x": np.float32([1])}, "a b c d", w=np.float32([2])))
    x = gb.asarray([1.0])
    for _ in range(2):
        for tensor, value in zip(
            session.run_on_device(None, {"x": x}), [1, 2, -1, -1], strict=True
        ):
            assert tensor.item() == value
            tensor[...] = 9


def test_weights_upload_once_plans_replay_and_all_is_freed(device):
    before = driver_of(device).plans_made
    padding = 4 * W[:, 0].nbytes if family_of(device).packs_operands else 0  # to 104 outputs
    session = gb.onnx.Session(LINEAR)
    for seed, batch in enumerate([3, 0, 3, 2, 3]):
        x = sample((batch, 64), seed=seed)
        assert_near(session.run(None, {"x": x})[0], x @ W)
        assert device.memory_in_use == W.nbytes + padding
    assert driver_of(device).plans_made - before == 3
    assert not session._planner.graph.constants  # the host keeps no copy
    del session
    gc.collect()
    assert device.memory_in_use == 0


def test_shape_arithmetic_takes_no_dispatch():
    body = """s = Shape (x) n = Gather (s, zero) m = Mul (n, two) u = Unsqueeze (m, zeros)
        t = Concat <axis = 0> (u, rest) r = Reshape (x, t) y = Neg (r)"""
    numbers = {"zero": 0, "two": 2, "zeros": [0], "rest": [-1]}
    session = agree(body, {"x": sample((3, 8))}, **{k: np.int64(v) for k, v in numbers.items()})
    (plan,) = plans_of(session)
    assert len(plan.dispatches) == 1


def test_fed_data_is_never_folded(monkeypatch):
    monkeypatch.setattr(planner, "compute", None)
    session = agree("a = Add (x, x) y = ReduceMax (a)", {"x": np.int64([1, 2])})
    assert operators(session) == ["Add", "ReduceMax"]


def test_a_fed_shape_is_part_of_the_key():
    feeds = {"x": sample(12), "s": np.int64([3, 4])}
    session = agree("y = Reshape (x, s)", feeds)
    feeds["s"][:] = 2, 6
    assert_same(session.run(None, feeds)[0], feeds["x"].reshape(2, 6))


def test_only_the_branch_that_a_shape_picks_runs():
    model = parse(
        """(float[n, 2] x) => (float[?, ?] y) {
            n = Size (x)  c = Equal (n, two)
            y = If (c) <
                then_branch = a () => (float[?, ?] t) { s = Reshape (x, column) t = Neg (s) },
                else_branch = b () => (float[?, ?] t) { s = Add (x, x) t = Relu (s) }> }""",
        two=np.int64(2),
        column=np.int64([2, 1]),
    )
    session = gb.onnx.Session(model)
    for feeds in ({"x": sample((1, 2))}, {"x": sample((3, 2))}):
        assert_near(session.run(None, feeds)[0], runtime(model, feeds)[0])


def test_a_models_own_functions():
    def model(body):
        return onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21, "my": 1]>
            g (float[2] x) => (float[2] y) {{ h = my.F <a = 0.5> (x) y = my.F (h) }}
            <domain: "my", opset_import: ["": 21, "my": 1]>
            F <a: float = 0.25> (p) => (q) {body}""")

    session = gb.onnx.Session(model("{ q = LeakyRelu <alpha: float = @a> (p) }"))
    assert_same(session.run(None, {"x": [-8, 3]})[0], np.float32([-1, 3]))
    with pytest.raises(gb.Error, match="nesting"):
        gb.onnx.Session(model("{ q = my.F (p) }"))


def test_threads_share_a_session():
    session, inputs = gb.onnx.Session(LINEAR), [sample((2 + n % 2, 64), seed=n) for n in range(24)]
    with ThreadPoolExecutor(4) as pool:
        for x, (y,) in zip(
            inputs, pool.map(lambda x: session.run(None, {"x": x}), inputs), strict=True
        ):
            assert_near(y, x @ W)
