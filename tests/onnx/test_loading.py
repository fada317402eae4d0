"""Models as tools really write them, and what is said of those that cannot run."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import gles_backend as gb
from tests.onnx.support import assert_near, build, parse, runtime
from tests.support import assert_same, run_python, sample

X = {"x": sample((2, 6))}


def test_nodes_in_any_order(rng):
    body = """a = Neg (x) b = Exp (a) n = Size (x) c = Greater (n, zero)
        d = If (c) <then_branch = t () => (float[2, 6] t) { t = Add (u, b) u = Abs (a) },
                    else_branch = e () => (float[2, 6] e) { e = Identity (x) }>
        y = Mul (d, a)"""
    model = build(body, X, zero=np.int64(0))
    nodes, expected = list(model.graph.node), (abs(X["x"]) + np.exp(-X["x"])) * -X["x"]
    for _ in range(4):
        del model.graph.node[:]
        model.graph.node.extend(nodes[at] for at in rng.permutation(len(nodes)))
        assert_near(gb.onnx.Session(model).run(None, X)[0], expected)
    with pytest.raises(gb.ArgumentError, match="'y' is used before anything produces it"):
        gb.onnx.Session(build("a = Add (x, y) y = Neg (a)", X))


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (11, "y = LayerNormalization <axis = -1, epsilon = 0.1> (x, s, s)"),
        (9, "y = ThresholdedRelu <alpha = 0.5> (x)"),
    ],
)
def test_an_operator_in_an_opset_from_before_its_time(opset, body):
    model = build(body, X, opset=opset, s=sample(6, seed=1))
    later = build(body, X, opset=17, s=sample(6, seed=1))
    assert_near(gb.onnx.Session(model).run(None, X)[0], runtime(later, X)[0])


UNKNOWN = """early = Neg (x) g = my.Gadget (early) h = my.Gadget (g) i = Identity (h)
    r = Resize <mode = "linear"> (i, "", scales) s = Cast <to = 7> (r) t = Reshape (r, s)
    y, a, b = DynamicQuantizeLinear (t)"""
REFUSAL = "does not support:\n  my.Gadget: nodes 'g', 'h'$"


def test_only_the_unknown_operator_is_listed_with_its_nodes():
    with pytest.raises(gb.onnx.UnsupportedError, match=REFUSAL):
        gb.onnx.Session(build(UNKNOWN, X, scales=np.float32([1, 2])))


def test_outputs_before_an_unsupported_node_work():
    model = build(UNKNOWN, X, "early y", scales=np.float32([1, 2]))
    session = gb.onnx.Session(model)
    assert_same(session.run(["early"], X)[0], -X["x"])
    for call in (lambda: session.run(None, X), lambda: gb.onnx.Backend.prepare(model)):
        with pytest.raises(gb.onnx.UnsupportedError, match=REFUSAL):
            call()


def test_onnx_runtimes_callers_work_unchanged():
    model = parse("(float[2, 6] x) => (float[2, 6] y) { y = Neg (x) }")
    model.producer_name, model.doc_string = "maker", "negates"
    helper.set_model_props(model, {"names": "cat"})
    data, cpu, options = (
        model.SerializeToString(),
        ["CPUExecutionProvider"],
        onnxruntime.SessionOptions(),
    )
    theirs = onnxruntime.InferenceSession(data, providers=cpu).get_modelmeta()
    for session in [
        gb.onnx.Session(data, options, cpu, [{}]),
        gb.onnx.Session(path_or_bytes=data, sess_options=options, providers=cpu),
        gb.onnx.Session(model=data, device=gb.default_device()),
    ]:
        for (y,) in [
            session.run(None, X, onnxruntime.RunOptions()),
            session.run(output_names=["y"], input_feed=X, run_options=None),
            session.run(None, feeds=X),
        ]:
            assert_same(y, -X["x"])
    for name, value in vars(session.get_modelmeta()).items():
        assert value == getattr(theirs, name)
    with pytest.raises(gb.ArgumentError, match="one of feeds and input_feed"):
        session.run(None, X, input_feed=X)


def test_large_weights_in_each_form_and_a_file_that_changes(tmp_path):
    w, path = sample((6, 3000)), tmp_path / "model.onnx"
    body = "a = MatMul (x, w) b = MatMul (x, listed) c = MatMul (x, k) y = Sum (a, b, c)"
    model = build(body, X, w=w)
    model.graph.initializer.append(helper.make_tensor("listed", 1, w.shape, 2 * w))
    model.graph.node.append(
        helper.make_node("Constant", [], ["k"], value=numpy_helper.from_array(4 * w))
    )
    onnx.save(model, path)
    data = path.read_bytes()
    sessions = gb.onnx.Session(path), gb.onnx.Session(data)
    path.write_bytes(data[:-30000])
    for session in sessions:
        assert_near(session.run(None, X)[0], 7 * X["x"] @ w)
    with pytest.raises(gb.ArgumentError, match="cut short"):
        gb.onnx.Session(path)


@pytest.mark.slow
@pytest.mark.parametrize("is_external", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_weights_are_never_held_twice(tmp_path, is_external):
    weights = {f"w{at}": np.full((1024, 1024), at / 9, "float32") for at in range(40)}
    body = " ".join(f"x{at + 1} = MatMul (x{at}, w{at})" for at in range(40))
    model = build(body, {"x0": sample((1, 1024))}, "x40", **weights)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=is_external)
    done = run_python(f"""
        import re
        def kilobytes(name):
            return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
        x = np.zeros((1, 1024), "float32")
        gb.onnx, (gb.asarray(x) @ gb.zeros((1024, 1024))).numpy()
        before = kilobytes("VmRSS")
        gb.onnx.Session({str(tmp_path / "model.onnx")!r}).run(None, dict(x0=x))
        print(kilobytes("VmHWM") - before)
    """)
    assert int(done.stdout) < 1.5 * 40 * 4096, done.stderr


def test_a_moving_view_is_no_new_plan():
    frames = sample((140, 1, 64))
    session = gb.onnx.Session(build("a = Neg (x) b = Identity (x)", {"x": frames[:1]}, "a b"))
    video = gb.asarray(frames)
    with gb.profile() as profile:
        results = [session.run(None, {"x": video[at : at + 1]}) for at in range(140)]
    assert profile.plans == 1
    assert_same(np.concatenate(results, 1), np.stack([-frames, frames]))


def test_integer_sums_wrap_without_a_warning(recwarn):
    model = build("y = ReduceSum (x)", feeds := {"x": np.int32([2**31 - 1, 2])})
    assert gb.onnx.Session(model).run(None, feeds)[0] == 1 - 2**31
    assert not recwarn


def save_apart(path, location):
    """A model that multiplies by the last 6 floats of a file."""
    model = build("y = Mul (x, w)", X, w=np.zeros(6, "float32"))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location, offset=4)
    model.graph.initializer[0].ClearField("raw_data")
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_external_weights_through_links(tmp_path, link):
    blobs, snapshot, w = tmp_path / "blobs", tmp_path / "snapshot", sample(7)
    blobs.mkdir(), snapshot.mkdir()
    w.tofile(blobs / "2")
    getattr(snapshot / "model.onnx", link)(save_apart(blobs / "1", "weights"))
    getattr(snapshot / "weights", link)(blobs / "2")
    (tmp_path / "latest.onnx").symlink_to(save_apart(blobs / "3", "./2"))
    for path in (snapshot / "model.onnx", tmp_path / "latest.onnx"):
        assert_same(gb.onnx.Session(path).run(None, X)[0], X["x"] * w[1:])


def test_external_weights_outside_the_folder_or_cut_short(tmp_path):
    (folder := tmp_path / "model").mkdir()
    sample(7).tofile(tmp_path / "w")
    (folder / "short").write_bytes(b"ab")
    for location, words in [
        *((name, "outside the model's folder") for name in ("../w", "a/../../w", f"{tmp_path}/w")),
        ("", "no such file"),
        ("short", "its 2 bytes do not include"),
    ]:
        with pytest.raises(gb.ArgumentError, match=words):
            gb.onnx.Session(save_apart(folder / "model.onnx", location))


@pytest.mark.parametrize("length", [6, 6000])
def test_doubles_as_the_torchscript_exporter_writes_them(length):
    feeds, grid = {"x": sample((2, length))}, np.arange(length) + 0.5
    body = """n = Shape (x) g = Expand (grid, n) f = Cast <to = 1> (g) on_host = Add (x, f)
        wide = Cast <to = 11> (x) a = Sub (g, wide) b = Mul (a, tenth) y = Cast <to = 1> (b)"""
    model = build(body, feeds, "on_host y", grid=grid, tenth=np.float64(0.1))
    model.graph.output.append(helper.make_tensor_value_info("b", onnx.TensorProto.DOUBLE, None))
    for pair in zip(gb.onnx.Session(model).run(None, feeds), runtime(model, feeds), strict=True):
        assert_near(*pair, 1e-6)


@pytest.mark.parametrize("w", [np.float64(2), np.arange(6) / 10])
def test_data_that_a_model_means_to_be_double_is_refused(w):
    with pytest.raises(gb.onnx.UnsupportedError, match="the dtype float64"):
        gb.onnx.Session(
            build("a = Cast <to = 11> (x) b = Mul (a, w) y = Cast <to = 1> (b)", X, w=w)
        )
