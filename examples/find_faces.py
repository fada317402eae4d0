"""Find the faces in a photograph with MediaPipe's BlazeFace, draw their boxes, and export as C.

    pip install '.[tflite]' matplotlib
    python examples/find_faces.py [PHOTOGRAPH] [-o faces.png] [--model FILE.tflite]
    cd detector && cc -std=c99 -O2 *.c -lEGL -lGLESv2 -lm -o run && ./run

The model is face_detection_short_range.tflite, for faces within two metres of the camera. Without
`--model`, it is taken from MediaPipe's wheel, which pip downloads and does not install.
"""

import argparse
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from matplotlib import cbook
from PIL import Image, ImageDraw, ImageOps

import gles_backend as gb

SIDE = 128
# The model scores these places, and gives each one's box relative to it.
ANCHORS = np.float32(
    [
        ((x + 0.5) / cells, (y + 0.5) / cells)
        for cells, count in [(16, 2), (8, 6)]
        for y, x, _ in np.ndindex(cells, cells, count)
    ]
)


def download():
    wheel = "mediapipe==0.10.21 --no-deps --platform manylinux_2_28_x86_64 --python-version 3.11"
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder]
        subprocess.run([*pip, *wheel.split()], check=True)
        with zipfile.ZipFile(next(Path(folder).iterdir())) as files:
            return files.read("mediapipe/modules/face_detection/face_detection_short_range.tflite")


def detect(interpreter, pixels, anchors):
    """All on the device: each anchor's box, as corners from 0 to 1, and its chance of a face."""
    offsets, logits = interpreter.run_on_device(None, {"input": pixels[None] / 127.5 - 1})
    centres, halves = offsets[0, :, :2] / SIDE + anchors, offsets[0, :, 2:4] / (2 * SIDE)
    corners = gb.concat([centres - halves, centres + halves], axis=1)
    return corners, gb.activation(logits[0, :, 0], "logistic")


def merge(boxes, chances, least_chance=0.5, overlap=0.3):
    """Boxes that overlap show one face, and their weighted mean is steadier than the best one."""
    areas, left = (boxes[:, 2:] - boxes[:, :2]).prod(1), chances >= least_chance
    while left.any():
        best = (chances * left).argmax()
        sides = np.minimum(boxes[:, 2:], boxes[best, 2:]) - np.maximum(
            boxes[:, :2], boxes[best, :2]
        )
        shared = sides.clip(0).prod(1)
        group = left & (shared > overlap * (areas + areas[best] - shared))
        group[best] = True
        yield np.average(boxes[group], 0, chances[group]), chances[best]
        left &= ~group


def find_faces(interpreter, image):
    """A box in pixels and a chance for each face, and the Program that found them."""
    square = np.asarray(ImageOps.pad(image, (SIDE, SIDE), centering=(0, 0)))
    program = gb.record(lambda pixels: detect(interpreter, pixels, ANCHORS), square)
    found = merge(*map(np.asarray, program(square)))
    return [(box * max(image.size), chance) for box, chance in found], program


def read(path=None):
    image = Image.open(path or cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        image = image.point(lambda level: level / 257)
    return image.convert("RGB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Find faces with BlazeFace.")
    parser.add_argument("photograph", nargs="?", help="by default, Matplotlib's sample")
    parser.add_argument("-o", "--output", default="faces.png", help="the picture with its boxes")
    parser.add_argument("--model", type=Path, help="face_detection_short_range.tflite")
    parser.add_argument("--export", default="detector", help="the folder for the C")
    parser.add_argument("--chip", default="mali-g610", choices=gb.chips(), help="to export for")
    options = parser.parse_args()
    image = read(options.photograph)
    model = options.model.read_bytes() if options.model else download()
    with gb.Device(limits=options.chip):
        faces, program = find_faces(gb.tflite.Interpreter(model_content=model), image)
        program.export(options.export, "detector")
    pen = ImageDraw.Draw(image)
    for box, chance in faces:
        pen.rectangle(box.tolist(), outline="lime", width=1 + max(image.size) // 200)
        print(f"{chance:.0%} at {box.round().astype(int).tolist()}")
    image.save(options.output)
    print(f"{len(faces)} found; wrote {options.output}, and the C in {options.export}")
