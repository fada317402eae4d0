"""Functions to export. Each maker gives one, and a function from a seed to its arguments."""

import numpy as np
from onnx import numpy_helper
from onnx.parser import parse_model

import gles_backend as gb
from tests.support import sample


def operators():
    """Live weights, state, indices, numbers in several encodings, and results that are views."""
    weight, table = gb.asarray(sample((8, 12))), gb.asarray(sample(10, seed=3))
    total = gb.zeros(12)

    def function(x, gain, index, step):
        y = gb.maximum(x @ weight * gain, 0)
        rows = table[index]
        total[...] += y.max(0)
        return y.astype("float16") * gain, total, rows, x.T, index.astype("int8") + step, rows

    return function, lambda seed: {
        "x": sample((5, 8), seed=seed),
        "gain": 0.5 + seed / 3,
        "index": np.int32([1, -2, 9]) - 3 * seed,
        "step": 3 - 10 * seed,
    }


def model():
    proto = parse_model("""<ir_version: 10, opset_import: ["": 17]>
        g (float[1, 3, 12, 12] x) => (float[1, 7] y) {
            a = Conv<pads = [1, 1, 1, 1]>(x, w, b)
            r = Relu(a)
            d = Conv<group = 8, strides = [2, 2]>(r, depthwise)
            p = GlobalAveragePool(d)
            f = Flatten(p)
            m = MatMul(f, dense)
            y = Softmax(m)
        }""")
    shapes = {"w": (8, 3, 3, 3), "b": (8,), "depthwise": (8, 1, 3, 3), "dense": (8, 7)}
    for seed, (name, shape) in enumerate(shapes.items()):
        proto.graph.initializer.append(numpy_helper.from_array(sample(shape, seed=seed) / 9, name))
    return proto


def network():
    session = gb.onnx.Session(model())

    def function(x):
        (y,) = session.run_on_device(None, {"x": x})
        return y, y.argmax()

    return function, lambda seed: {"x": sample((1, 3, 12, 12), seed=seed)}


SHADE = """
struct Light { vec3 colour; float gains[2]; };
uniform sampler2D picture, tiles;
uniform highp sampler2DShadow depths;
uniform highp usampler3D volume;
uniform Settings { mat2 turn; float weights[3]; float bias; };
uniform Light light;
uniform mat2x3 mixing;
uniform int count;
layout(rgba8) writeonly uniform image2D shaded;
buffer Sums { float sums[]; };
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    vec2 place = (vec2(at) + 0.5) / vec2(8.0, 4.0);
    vec4 own = texelFetch(picture, ivec2(7 - at.x, at.y), 0);
    float sum = textureLod(tiles, place + 1.0, 1.0).x + texture(depths, vec3(place, 0.3));
    for (int n = 0; n < count; ++n) sum += weights[n % 3] * (turn * own.xy)[n % 2];
    sum += float(texelFetch(volume, ivec3(at % 2, 1), 0).x) + dot(mixing * own.zw, light.colour);
    printf("%f\\n", sum);
    sums[8 * at.y + at.x] = sum * light.gains[1] + bias;
    imageStore(shaded, at, own.bgra);
}"""


def textures():
    """Blocks with no standard layout, every kind of uniform, samplers, an image and a printf."""
    shade = gb.Kernel.from_source(SHADE, name="shade.cs")
    tiles = gb.Texture(
        np.float16(np.arange(32).reshape(4, 8)), filter="nearest", wrap="repeat", mipmaps=True
    )
    depths = gb.Texture(np.float32(np.arange(32).reshape(4, 8) / 32), filter="nearest")
    fixed = {
        "turn": [[1, 2], [3, 4]],
        "weights": [0.5, 0.25, 2],
        "mixing": [[1, 2], [3, 4], [5, 6]],
        "light": {"colour": [1, 2, 3], "gains": [7, 0.5]},
        "global_size": (8, 4),
    }

    def function(picture, volume, count, bias):
        first, second = gb.empty((2, 4, 8, 4), "uint8")[0], gb.empty((4, 8, 4), "uint8")
        sums = gb.zeros((2, 64))
        own = {"tiles": tiles, "depths": depths, "volume": volume, "bias": bias, **fixed}
        shade.run(picture=picture, shaded=first, sums=sums[0], count=count, **own)
        shade.run(picture=first, shaded=second, sums=sums[1], count=2, **own)
        return second, sums

    return function, lambda seed: {
        "picture": sample((4, 8, 4), "uint8", seed),
        "volume": sample((2, 2, 2), "uint8", seed),
        "count": 3 + seed,
        "bias": 0.25 * seed,
    }


def buffers():
    """Structs, counters, shared memory, an indirect dispatch, padding and writes to arguments."""
    select = gb.Kernel.from_source("""
        struct Body { vec3 at; int age; vec2 speed; };
        layout(std430) buffer World { Body bodies[]; };
        layout(binding = 0) uniform atomic_uint old;
        void main() {
            Body own = bodies[gl_GlobalInvocationID.x];
            bodies[gl_GlobalInvocationID.x].at.xy += own.speed;
            if (own.age > 0) atomicCounterIncrement(old);
        }""")
    mark = gb.Kernel.from_source("""
        layout(local_size_x = 2) in;
        layout(std430) buffer Marks { uint marks[]; };
        void main() { marks[gl_GlobalInvocationID.x] = gl_NumWorkGroups.x; }""")
    total = gb.Kernel.from_source("""
        layout(local_size_x = 16) in;
        layout(std430) buffer Words { uint words[]; };
        shared uint sums[16];
        void main() {
            uint own = gl_LocalInvocationIndex;
            sums[own] = words[own];
            for (uint step = 1u; step < 16u; step *= 2u) {
                barrier();
                uint other = own >= step ? sums[own - step] : 0u;
                barrier();
                sums[own] += other;
            }
            words[own] = sums[own] & 0xffu | own << 8;
        }""")

    def function(bodies, bordered, nothing):
        groups, marks = gb.asarray([0, 1, 1], "uint32"), gb.zeros(16, "uint32")
        select.run(bodies=bodies, old=groups[:1], global_size=7)
        mark.run(marks=marks, global_size=gb.Groups(groups))
        total.run(words=marks, global_size=16)
        bordered += 1
        return marks, bordered.padded.max(0), nothing * 2

    def arguments(seed):
        bodies = np.zeros(7, select.dtype("bodies"))
        bodies["age"], bodies["speed"] = np.arange(7) - 2 - seed, sample((7, 2), seed=seed)
        return {
            "bodies": gb.asarray(bodies),
            "bordered": gb.asarray(sample((3, 5), "int16", seed), padding=1),
            "nothing": gb.zeros((0, 3)),
        }

    return function, arguments


PIPELINES = [operators, network, textures, buffers]
