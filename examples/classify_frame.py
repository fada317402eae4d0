"""From a camera's NV12 frame to MobileNetV2's five best classes, and then the same as C.

    pip install . huggingface_hub matplotlib safetensors
    python examples/classify_frame.py [PHOTOGRAPH] [--chip mali-g610] [-o classifier]
    cd classifier && cc -std=c99 -O2 *.c -lEGL -lGLESv2 -lm -o run && ./run

The photograph stands in for the camera. In an app, the two planes can be the app's own textures.
"""

import argparse
import functools
import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from matplotlib import cbook
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import gles_backend as gb

FRAME, SIDE = (640, 480), 224
BLOCKS = [(1, 1), (2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)]  # count and stride

PREPARE = gb.Kernel.from_source(
    """
    // The middle of the frame, as the normalized planes of RGB that the model was trained on.
    uniform sampler2D luma, chroma;
    uniform float zoom;
    layout(std430) writeonly buffer Planes { float planes[3][SIDE][SIDE]; };

    void main()
    {
        ivec2 at = ivec2(gl_GlobalInvocationID.xy);
        vec2 size = vec2(textureSize(luma, 0));
        vec2 pixel = min(size.x, size.y) / (zoom * float(SIDE) * size);
        vec2 place = 0.5 + (vec2(at) + 0.5 - 0.5 * float(SIDE)) * pixel;

        // Four bilinear taps, since a pixel of the model's covers several of the camera's.
        float y = 0.0;
        for (int tap = 0; tap < 4; ++tap)
            y += textureLod(luma, place + (vec2(tap % 2, tap / 2) - 0.5) * pixel / 2.0, 0.0).r;
        vec2 uv = textureLod(chroma, place, 0.0).rg - 128.0 / 255.0;

        vec3 rgb = y / 4.0 + vec3(1.402 * uv.y, -0.344136 * uv.x - 0.714136 * uv.y, 1.772 * uv.x);
        rgb = (clamp(rgb, 0.0, 1.0) - vec3(0.485, 0.456, 0.406)) / vec3(0.229, 0.224, 0.225);
        for (int c = 0; c < 3; ++c) planes[c][at.y][at.x] = rgb[c];
    }""",
    name="prepare.cs",
    defines={"SIDE": SIDE},
)


@functools.cache
def weights():
    return load_file(hf_hub_download("timm/mobilenetv2_100.ra_in1k", "model.safetensors"))


def layer(x, conv, norm, stride=1, is_linear=False):
    """A convolution with its batch norm folded in."""
    filters = weights()[f"{conv}.weight"]
    gain, bias, mean, variance = (
        weights()[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
    )
    scale, groups = gain / np.sqrt(variance + 1e-5), x.shape[1] // filters.shape[1]
    filters, bias = filters * scale[:, None, None, None], bias - mean * scale
    x = gb.nn.conv2d(x, filters, bias, stride, filters.shape[-1] // 2, groups=groups)
    return x if is_linear else x.clip(0, 6)


def mobilenet_v2(x):
    x = layer(x, "conv_stem", "bn1", 2)
    x = layer(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1")
    x = layer(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2", is_linear=True)
    for stage, (count, stride) in enumerate(BLOCKS[1:], 1):
        for index in range(count):
            block = f"blocks.{stage}.{index}"
            y = layer(x, f"{block}.conv_pw", f"{block}.bn1")
            y = layer(y, f"{block}.conv_dw", f"{block}.bn2", 1 if index else stride)
            y = layer(y, f"{block}.conv_pwl", f"{block}.bn3", is_linear=True)
            x = x + y if index else y
    features = layer(x, "conv_head", "bn2").mean((2, 3))
    return gb.nn.linear(features, weights()["classifier.weight"], weights()["classifier.bias"])


def classify(luma, chroma, zoom=1.0):
    """The five likeliest of ImageNet's classes, and their chances."""
    planes = gb.empty((3, SIDE, SIDE))
    PREPARE.run(luma=luma, chroma=chroma, zoom=zoom, planes=planes, global_size=(SIDE, SIDE))
    chances = gb.nn.softmax(mobilenet_v2(planes[None])[0], dim=0)
    chances, best = gb.topk(chances, 5)
    return best, chances


def as_nv12(path=None):
    """The two planes, in JPEG's full range: (480, 640) and (240, 320, 2) bytes."""
    image = Image.open(path or cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        image = image.point(lambda level: level / 257)
    image = ImageOps.pad(image.convert("RGB"), FRAME).convert("YCbCr")
    return np.asarray(image)[..., 0], np.asarray(image.reduce(2))[..., 1:]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Classify an NV12 frame, and export that as C.")
    parser.add_argument("photograph", nargs="?", help="by default, Matplotlib's sample")
    parser.add_argument("--chip", default="mali-g610", choices=gb.chips(), help="to export for")
    parser.add_argument("-o", "--output", default="classifier", help="the folder for the C")
    options = parser.parse_args()
    frame = as_nv12(options.photograph)
    with gb.Device(limits=options.chip):
        program = gb.record(classify, *frame, 1.0)
        best, chances = program(*frame, 1.0)
        program.export(options.output, "classifier")
    # timm's repository lacks ImageNet's names, so they come from another classifier's.
    names = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_bytes())
    for index, chance in zip(best.tolist(), chances.tolist(), strict=True):
        print(f"ImageNet class {index}: {chance:5.1%}  {names['id2label'][str(index)]}")
    print(f"wrote {options.output}/classifier.h and the rest")
