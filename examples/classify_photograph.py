"""Classify a photograph with timm's ResNet-18.

    pip install '.[onnx]' huggingface_hub matplotlib safetensors
    python examples/classify_photograph.py [PHOTOGRAPH] [--save resnet18.onnx]

The hub has this model's weights but no ONNX file, so `export` writes the graph out. Where PyTorch
and timm are installed, `torch.onnx.export` does the same.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from matplotlib import cbook
from onnx import TensorProto, helper, numpy_helper
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import gles_backend as gb


def export():
    weights, nodes = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")), []

    def add(op, *inputs, **attributes):
        nodes.append(helper.make_node(op, inputs, [f"{op}{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def conv(x, name, norm, stride=1):
        pad = weights[f"{name}.weight"].shape[-1] // 2
        x = add("Conv", x, f"{name}.weight", strides=[stride] * 2, pads=[pad] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return add("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    x = add("Relu", conv("image", "conv1", "bn1", 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{layer}.{index}" for layer in range(1, 5) for index in range(2)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        y = add("Relu", conv(x, f"{block}.conv1", f"{block}.bn1", stride))
        y = conv(y, f"{block}.conv2", f"{block}.bn2")
        if stride == 2:
            x = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = add("Relu", add("Add", y, x))
    add("Gemm", add("Flatten", add("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1)
    nodes[-1].output[0] = "logits"
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 224, 224])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 1000])],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)])


def prepare(path=None):
    """The middle of the photograph, or of Matplotlib's sample, as the model was trained to see."""
    image = Image.open(path or cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    image = ImageOps.fit(ImageOps.exif_transpose(image).convert("RGB"), (224, 224), bleed=0.025)
    pixels = (np.asarray(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return {"image": pixels.transpose(2, 0, 1)[None].astype("float32")}


def class_names():
    """timm's repository lacks ImageNet's names, so they come from another classifier's."""
    config = Path(hf_hub_download("microsoft/resnet-50", "config.json"))
    return json.loads(config.read_bytes())["id2label"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Classify a photograph with ResNet-18.")
    parser.add_argument("photograph", nargs="?", help="by default, Matplotlib's sample")
    parser.add_argument("--save", metavar="FILE", help="also write the model to an .onnx file")
    options = parser.parse_args()
    model, feeds, names = export(), prepare(options.photograph), class_names()
    if options.save:
        onnx.save(model, options.save)
    (logits,) = gb.onnx.Session(model).run(None, feeds)
    chances = gb.nn.softmax(logits[0], dim=0).numpy()
    for index in np.argsort(-chances)[:5]:
        print(f"ImageNet class {index}: {chances[index]:5.1%}  {names[str(index)]}")
