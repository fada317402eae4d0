"""Exports, run through plain moderngl from their description alone, and judged by glslang."""

import json
import pickle
import subprocess

import pytest

import gles_backend as gb
from gles_backend.cli.playground.request import example_names
from gles_backend.gl.device import driver_of
from tests.kernel.test_vulkan import SAMPLE
from tests.support import assert_close, assert_same, run_python, sample

# It runs in a process of its own, whose context shares nothing with the library.
APP = """
import moderngl, pickle, sys
from glcontext import egl

def pack(block, values, size):
    raw = np.zeros(size, "u1")
    for member in block["members"]:
        value = np.asarray(values.get(member["name"], 0), dtype_of(member))
        strides = [member[key] for key in ("outer_stride", "stride") if key in member]
        strides += [4] * (value.ndim - len(strides))
        place = member["offset"], strides[: value.ndim]
        np.ndarray(value.shape, value.dtype, raw, *place)[...] = value
    return raw

def dtype_of(member):
    return {"u": "u4", "i": "i4", "b": "u4"}.get(member["type"][0], "f4")

def run(source, interface, values, nbytes, extent):
    program = context.compute_shader(source)
    buffers = {}
    for block in interface["buffers"]:
        name = block["members"][-1]["name"]
        buffers[name] = context.buffer(pack(block, values, nbytes))
        buffers[name].bind_to_storage_buffer(block["binding"])
    for block in interface["uniform_blocks"]:
        context.buffer(pack(block, values, block["size"])).bind_to_uniform_block(block["binding"])
    for uniform in interface["uniforms"]:
        assert program[uniform["name"]].location == uniform["location"]
        value = values.get(uniform["name"], uniform.get("default"))
        program[uniform["name"]].write(np.asarray(value, dtype_of(uniform)).tobytes())
    for sampler in interface["samplers"]:
        data = values[sampler["name"]]
        context.texture(data.shape[::-1], 1, data, dtype="f4").use(sampler["binding"])
    if "guard" in values:
        program[interface["guard"]["name"]].value = values["guard"]
    program.run(*(-(-n // size) for n, size in zip(extent, interface["local_size"])))
    context.memory_barrier()
    return {name: np.frombuffer(buffer.read(), "f4") for name, buffer in buffers.items()}

EGL = "libEGL.so.1"
native = egl.create_context(libgl=EGL, libegl=EGL, glversion=430, device_index=INDEX)
context = moderngl.create_context(standalone=True, require=430, context=native)
jobs = pickle.load(open(PATH, "rb"))
pickle.dump([run(*job) for job in jobs], open(PATH, "wb"))
"""
PLAIN = """
struct Point { vec3 at; float mass; };
buffer Points { Point points[]; };
buffer Result { float result[]; };
uniform sampler2D unused, table;
uniform mat2 turn = mat2(1.0, 2.0, 3.0, 4.0);
uniform float bias;
void main() {
    uint i = gl_GlobalInvocationID.x, calls = 0u;
    printf("%d", calls++);
    float looked_up = texelFetch(table, ivec2(1, 0), 0).x;
    result[i] = GAIN * points[i].mass * points[i].at.z + turn[0].y * looked_up + bias;
    result[i] += float(calls);
}"""
VULKAN = {"FIRST_FREE": 2, "GROUP": 2, "SCALE": 3.0}


@pytest.mark.slow
@pytest.mark.parametrize("api", ["gl", "gles"])
def test_an_app_runs_it_from_the_description(api, tmp_path, open_device):
    def job(kernel, values, nbytes, extent):
        exported = kernel.export(api)
        assert exported.source.startswith("#version 310 es" if api == "gles" else "#version 4")
        assert not any(word in exported.source for word in ("gb_", "#include", "#define"))
        return exported.source, json.loads(json.dumps(exported.interface)), values, nbytes, extent

    x, at = sample(128), sample((5, 3))
    attributes = {f"{t}_attrs.{key}": 4 for t in ("src", "dst") for key in ("stride_x", "step_x")}
    first = {"src_ptr": x, "gain": 2, **attributes}
    plain = {"points[0].at": at, "points[0].mass": x[:5], "table": x[None], "bias": 0.5}
    jobs = [
        job(gb.Kernel("first.cs"), first, 512, (128, 1, 1)),
        job(
            gb.Kernel.from_source(PLAIN, defines={"GAIN": 3.0}),
            plain | {"guard": (5, 1, 1)},
            96,
            (5, 1, 1),
        ),
        job(
            gb.Kernel.from_source(SAMPLE, defines=VULKAN),
            {"a": x[:8], "taps": [0, 2]},
            64,
            (8, 1, 1),
        ),
    ]
    path, index = tmp_path / "jobs.pickle", driver_of(open_device(api="gl")).context.index
    path.write_bytes(pickle.dumps(jobs))
    result = run_python(APP.replace("PATH", repr(str(path))).replace("INDEX", str(index)))
    assert not result.returncode, result.stderr
    first, plain, vulkan = pickle.loads(path.read_bytes())
    assert_same(first["dst_ptr"], 2 * x)
    assert_close(plain["result"][:6], [*(3 * x[:5] * at[:, 2] + 2 * x[1] + 1.5), 0], atol=1e-5)
    assert_close(vulkan["b"][::2], -6 * x[:8].reshape(4, 2).sum(1).repeat(2))


def test_what_only_an_app_can_bind_stays():
    exported = gb.Kernel.from_source("""#version 310 es
        #extension GL_OES_EGL_image_external_essl3 : require
        layout(local_size_x = 8, local_size_y = 8) in;
        uniform samplerExternalOES camera;
        layout(rgba8) uniform image3D dst[2];
        layout(binding = 0, offset = 8) uniform atomic_uint count;
        void main() {
            imageStore(dst[1], ivec3(atomicCounterIncrement(count)), texture(camera, vec2(0.5)));
        }""").export()
    interface = exported.interface
    assert "GL_OES_EGL_image_external_essl3" in exported.source and interface["guard"] is None
    assert interface["samplers"] == [{"name": "camera", "type": "samplerExternalOES", "binding": 0}]
    image = {
        "name": "dst[1]",
        "type": "image3D",
        "binding": 1,
        "format": "rgba8",
        "access": "write",
    }
    assert interface["images"][-1] == image
    assert interface["atomic_counters"][0]["members"] == [
        {"name": "count", "type": "uint", "offset": 8}
    ]
    with pytest.raises(gb.ArgumentError, match="api is 'vulkan'"):
        gb.Kernel("first.cs").export("vulkan")


def require_valid(kernel, folder):
    for api in ("gl", "gles"):
        (path := folder / f"{api}.comp").write_text(kernel.export(api).source)
        result = subprocess.run(["glslangValidator", "-l", path], capture_output=True, text=True)
        assert not result.returncode, result.stdout + path.read_text()


@pytest.mark.glslang
@pytest.mark.parametrize("name", [*example_names(), "plain", "vulkan"])
def test_glslang_takes_it(name, tmp_path):
    texts = {"plain": (PLAIN, {"GAIN": 3.0}), "vulkan": (SAMPLE, VULKAN)}
    if name in texts:
        require_valid(gb.Kernel.from_source(texts[name][0], defines=texts[name][1]), tmp_path)
    else:
        require_valid(gb.Kernel(name), tmp_path)


BRANCHES = """#version 310 es
    #ifdef GL_EXT_gpu_shader5
    #extension GL_EXT_gpu_shader5 : require
    #define MAD(a, b, c) fma(a, b, c) + 100.0
    #else
    #define MAD(a, b, c) (a * b + c) * spare
    #endif
    layout(local_size_x = 1) in;
    buffer B { float x[]; };
    uniform float spare;
    void main() {
        x[0] = MAD(x[0], 2.0, 1.0);
    #if defined(GL_XYZ_unheard_of) && GL_EXT_gpu_shader5
        x[0] = unheardOf(x[0]);
    #endif
    }"""


@pytest.mark.parametrize("exporter", ["native", "raspberry-pi-4"])
def test_the_phone_chooses_the_branch_for_its_extensions(open_device, exporter):
    with open_device(api="gles", limits=exporter):
        exported = gb.Kernel.from_source(BRANCHES).export()
    assert "unheardOf" in exported.source and exported.source.count("void main") == 1
    assert [uniform["name"] for uniform in exported.interface["uniforms"]] == ["spare"]
    for chip, expected in [("mali-g52", 107), ("raspberry-pi-4", 70)]:
        with open_device(api="gles", limits=chip):
            gb.Kernel.from_source(exported.source).run(x=(x := gb.asarray([3.0])), spare=10)
            assert x.item() == expected


def test_an_error_for_a_missing_extension_is_exported(open_device):
    text = "#ifndef GL_EXT_gpu_shader5\n#error needs fma\n#endif\nvoid main() {}"
    with open_device(api="gles", limits="mali-g52"):
        exported = gb.Kernel.from_source(text).export()
    assert "#ifndef GL_EXT_gpu_shader5\n#error needs fma\n#endif\n" in exported.source


def test_branches_with_other_bindings_are_refused():
    text = BRANCHES.replace("#else", "#else\nuniform int more;")
    with pytest.raises(gb.ArgumentError, match="depend on GL_EXT_gpu_shader5"):
        gb.Kernel.from_source(text).export()
