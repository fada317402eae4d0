"""What one dispatch may ask of the kernel and the driver of a phone or board."""

import math
from dataclasses import replace

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.runtime.family import MALI, choose_family
from tests.support import assert_close, assert_same, sample

COUNT = """layout(local_size_x = 2) in;
    buffer B { uint ids[]; };
    shared uint room[5000];
    void main() {
        uvec3 id = gl_WorkGroupID, n = gl_NumWorkGroups;
        room[4999u - gl_LocalInvocationIndex] = id.x + n.x * (id.y + n.y * id.z);
        barrier();
        if (gl_LocalInvocationIndex == 0u) ids[room[4999]] += room[4998];
    }"""


def allocation(dispatch, cores):
    """As Panfrost computes it."""
    sizes = (max(dispatch.shared_bytes, 128), *dispatch.groups)
    return cores * math.prod(1 << (n - 1).bit_length() for n in sizes) * bool(dispatch.shared_bytes)


@pytest.mark.parametrize("groups", [(700, 1, 1), (5, 9, 17), (33, 3, 1)])
def test_a_user_s_shared_memory_stays_within_64_mib(groups, open_device):
    with open_device(limits="mali-g610"), gb.profile() as profile:
        ids = np.zeros(math.prod(groups), "uint32")
        gb.Kernel.from_source(COUNT).run(ids=ids, global_size=(2 * groups[0], *groups[1:]))
    assert_same(ids, np.arange(len(ids), dtype="uint32"))
    assert 0 < max(allocation(dispatch, 19) for dispatch in profile.dispatches) <= 64 << 20


def test_the_operators_shared_memory_stays_within_its_bound(open_device, monkeypatch):
    monkeypatch.setattr("gles_backend.runtime.launch.MAX_SHARED_ALLOCATION", 1 << 18)
    x = sample((300, 200))
    with open_device(limits="mali-g610"), gb.profile() as profile:
        assert_close(gb.max(x, 1), x.max(1))
        assert_close(gb.nn.softmax(x, 1), np.exp(x) / np.exp(x, dtype=float).sum(1, keepdims=True))
        assert_same(gb.transpose(x).copy(), x.T)
    assert 0 < max(allocation(dispatch, 32) for dispatch in profile.dispatches) <= 1 << 18


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        lambda x: gb.pixelwise_mul(x, x, 0.5),
        lambda x: gb.exp(x),
        lambda x: gb.sum(x, -1),
        lambda x: gb.normalization_layer(x),
        lambda x: gb.nn.layer_norm(x, 64),
        lambda x: gb.nn.max_pool2d(x, 3),
        lambda x: x.transpose(0, 2, 1).copy(),
    ],
)
def test_operators_give_the_same_in_dispatches_of_bounded_work(call):
    device, results = gb.Device(limits="mali-g610"), []
    x = gb.asarray(sample((16, 64, 64)), device=device)
    for work in (2**40, 100_000):
        choose_family(device, replace(MALI, work_per_dispatch=work))
        with gb.profile(device) as profile:
            results.append(call(x).numpy())
    device.close()
    assert_same(*results)
    assert len(profile.dispatches) >= 4 * x.size // 100_000 + 1


def corners_of_mipmaps(x):
    source = """uniform highp sampler2D s; buffer B { float seen[]; };
        void main() {
            int level = int(gl_GlobalInvocationID.x);
            seen[level] = texelFetch(s, textureSize(s, level) - 1, level).x;
        }"""
    texture = gb.Texture(x.reshape(100, -1).astype("float16"), mipmaps=True)
    gb.Kernel.from_source(source).run(s=texture, seen=(seen := gb.empty(8)), global_size=8)
    return seen


@pytest.mark.parametrize(
    ("shader", "least_work", "call"),
    [
        ("random.cs", 40, lambda x: gb.random.Generator(1).random(x.size)),
        ("range.cs", 16, lambda x: gb.arange(x.size)),
        ("search.cs", 100, lambda x: gb.searchsorted(x, x[::-1])),
        ("scatter.cs", 16, lambda x: gb.bincount(x, x)),
        ("image_copy.cs", 16, corners_of_mipmaps),
        ("image_mipmap.cs", 50, corners_of_mipmaps),
    ],
)
def test_work_without_multiplications_is_bounded_too(shader, least_work, call, open_device):
    with open_device(limits="mali-g610") as device:
        x = gb.asarray(np.arange(20_000))
        whole = call(x).numpy()
        choose_family(device, replace(MALI, work_per_dispatch=100_000))
        with gb.profile() as profile:
            assert_same(call(x), whole)
    count = sum(dispatch.shader == shader for dispatch in profile.dispatches)
    assert count >= least_work * x.size / 100_000
