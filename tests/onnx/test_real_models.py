"""The scripts in examples/ and other models with real weights, against ONNX Runtime."""

import os
import runpy
import sys

import numpy as np
import onnx
import pytest
from matplotlib import cbook
from onnxruntime.quantization import QuantType

import gles_backend as gb
from gles_backend.cli.main import main
from gles_backend.onnx.diagnostics import plans_of
from tests.onnx.support import assert_near, quantize, runtime, runtime_session
from tests.support import ROOT

MILITARY_UNIFORM = 652  # what Grace Hopper wears in Matplotlib's photograph


def download(repository, name):
    from huggingface_hub import hf_hub_download

    return hf_hub_download(repository, name)


@pytest.fixture(
    params=[{"api": "gl"}, {"api": "gles"}, *({"limits": chip} for chip in gb.chips())],
    ids=["desktop", "embedded", *gb.chips()],
)
def example(request, open_device, monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")

    with open_device(**request.param):
        yield run


@pytest.mark.models
def test_resnet18(example, capsys, tmp_path):
    saved = str(tmp_path / "resnet18.onnx")
    names = example("classify_photograph.py", "--save", saved)
    (expected,) = runtime(names["model"], names["feeds"])
    lines = capsys.readouterr().out.splitlines()
    printed = [int(line.split()[2][:-1]) for line in lines]
    assert printed == np.argsort(-expected[0])[:5].tolist()
    assert MILITARY_UNIFORM in printed
    assert lines[printed.index(MILITARY_UNIFORM)].endswith("military uniform")
    assert_near(names["logits"], expected, 1e-4)

    photograph = str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    options = "--fit --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225".split()
    assert main(["onnx", saved, photograph, *options]) == 0
    assert f"largest at {printed[0]}, " in capsys.readouterr().out


@pytest.mark.models
def test_minilm(example):
    names = example("embed_sentences.py")
    (expected,) = runtime(names["model"], names["feeds"])
    assert not names["feeds"]["attention_mask"].all()
    np.testing.assert_allclose(names["tokens"].numpy(), expected, rtol=0, atol=1e-4, strict=True)
    cat, kitten, rates = names["embeddings"].numpy()
    assert cat @ kitten > 0.5 > 0.2 > cat @ rates


@pytest.mark.exhaustive
@pytest.mark.parametrize("flags", [[], ["--four-bits"]])
def test_distilgpt2(flags, example):
    names = example("generate_text.py", "--tokens", "8", *flags)
    theirs = names["generate"](runtime_session(names["model"]).run, names["prompt"], 8)
    assert names["made"] == list(theirs)


def agrees_as_well_as_the_runtime_with_itself(path, feeds, twin=None):
    """Quantization turns the last digit of a sum into a whole step, and later layers spread that.

    A static format is judged by its `twin` in QDQ, which the runtime's lowest level computes in
    floats and its others in integers. All levels run a dynamic model alike, and 1% is allowed.
    The weights on the device may take a quarter more than the file.
    """
    levels = ("DISABLE_ALL", "ENABLE_EXTENDED", "ENABLE_ALL")
    plain, *others = (runtime(path, feeds, level)[0] for level in levels)
    reference = runtime(twin, feeds)[0] if twin else plain
    before = gb.default_device().memory_in_use
    session = gb.onnx.Session(path)
    ours = session.run(None, feeds)[0]
    held = (gb.default_device().memory_in_use - before) / os.path.getsize(path)
    spread = max(abs(other - reference).mean() for other in others)
    distance = min(abs(ours - theirs).mean() for theirs in (plain, *others))
    dispatches = sum(len(plan.dispatches) for plan in plans_of(session))
    print(f"{distance=:.4f} {spread=:.4f} {held=:.2f} {dispatches=} {abs(plain).mean()=:.2f}")
    assert distance <= max(1.5 * spread, 0 if twin else 0.01 * abs(plain).mean())
    assert held <= 1.25


@pytest.mark.parametrize(
    "form",
    [
        pytest.param("QDQ", marks=pytest.mark.models),
        *(pytest.param(form, marks=pytest.mark.exhaustive) for form in ("QOperator", "dynamic")),
    ],
)
def test_quantized_resnet18(form, tmp_path):
    names = runpy.run_path(str(ROOT / "examples/classify_photograph.py"))
    feeds, folded = names["prepare"](), str(tmp_path / "folded.onnx")
    runtime_session(names["export"](), "ENABLE_BASIC", save=folded)
    options, twin = {"weight_type": QuantType.QUInt8}, None
    if form != "dynamic":
        options = {"activation_type": QuantType.QUInt8, "per_channel": True}
        twin = quantize(onnx.load(folded), "QDQ", feeds, tmp_path, **options)
    path = twin if form == "QDQ" else quantize(onnx.load(folded), form, feeds, tmp_path, **options)
    agrees_as_well_as_the_runtime_with_itself(path, feeds, twin)


def sentence():
    ids = np.int64([[101, 1037, 4937, 2003, 6680, 2006, 1996, 10682, 1012, 102, 0, 0]])
    return {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}


@pytest.mark.exhaustive
def test_quantized_minilm():
    path = download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    agrees_as_well_as_the_runtime_with_itself(path, sentence())


@pytest.mark.exhaustive
def test_optimized_minilm():
    from onnxruntime.transformers.optimizer import optimize_model

    path = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    model = optimize_model(path, "bert", num_heads=12, hidden_size=384).model
    assert {"Attention", "SkipLayerNormalization"} <= {node.op_type for node in model.graph.node}
    ours = gb.onnx.Session(model).run(None, sentence())[0]
    assert_near(ours, runtime(path, sentence())[0], 1e-4)


@pytest.mark.exhaustive
def test_piper_without_noise():
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    path, phonemes = (
        download("rhasspy/piper-voices", voice),
        [1, 0, 20, 0, 59, 0, 24, 0, 27, 0, 2],
    )
    feeds = {
        "input": np.int64([phonemes]),
        "input_lengths": np.int64([len(phonemes)]),
        "scales": np.float32([0, 1, 0]),
    }
    assert_near(gb.onnx.Session(path).run(None, feeds)[0], runtime(path, feeds)[0], 1e-3)


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore")  # the exporter has many
def test_ssdlite_with_its_post_processing(tmp_path):
    torch, torchvision = pytest.importorskip("torch"), pytest.importorskip("torchvision")
    torch.manual_seed(0)
    network = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
    # With its first statistics, the random network would give every box the same score.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network.head(list(network.backbone(torch.rand(4, 3, 320, 320) * 2 - 1).values()))
    path = str(tmp_path / "ssdlite.onnx")
    example = ([torch.rand(3, 240, 300)],)
    torch.onnx.export(network.eval(), example, path, dynamo=False, input_names=["image"])
    session = gb.onnx.Session(path)
    for seed in range(2):
        feeds = {"image": np.random.default_rng(seed).random((3, 240, 300), "float32")}
        ours, theirs = session.run(None, feeds), runtime(path, feeds)
        assert len(theirs[0]) == 300 and len(set(theirs[2])) > 10
        assert_near(ours[1], theirs[1], 1e-3)
        # Boxes whose scores differ by less than the rounding may change places, or miss the cut.
        is_sure = theirs[1] > theirs[1][-1] * 1.001
        apart = abs(theirs[0][is_sure, None] - ours[0]).max(2)
        apart[theirs[2][is_sure, None] != ours[2]] = np.inf
        assert is_sure.sum() > 290 and apart.min(1).max() < 0.05
        assert_near(ours[1][apart.argmin(1)], theirs[1][is_sure], 1e-3)
